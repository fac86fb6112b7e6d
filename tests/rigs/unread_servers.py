"""Echoes over gRPC and over WebSocket, under the certificate in the file that it is given. It prints the two ports."""

import ssl
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
from websockets.sync.server import serve

[pem] = sys.argv[1:]

server = grpc.server(ThreadPoolExecutor())
echo = {"Echo": grpc.unary_unary_rpc_method_handler(lambda request, _: request)}
server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("model", echo)])
port = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([(Path(pem).read_bytes(),) * 2]))
server.start()

context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(pem)
with serve(lambda socket: [socket.send(message) for message in socket], "127.0.0.1", 0, ssl=context) as sockets:
    print(port, sockets.socket.getsockname()[1], flush=True)
    sockets.serve_forever()
