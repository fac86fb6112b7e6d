"""What the proxy adds to a call over TLS, and to 128 streams at once: `make bench-proxy`. See docs/performance.md.

The client, the proxy and the provider each have a process. Calls with and without the proxy take turns.
"""

import asyncio
import json
import multiprocessing
import os
import ssl
import statistics
import tempfile
import time
from pathlib import Path

import trustme

from tests.providers import Script, on_the_wire
from tests.proxied import proxying

CALLS, STREAMS, BURSTS, CHUNKS, GAP_SECONDS = 500, 128, 5, 50, 0.04
CHAT = "/v1/chat/completions"
HISTORY = [{"role": role, "content": "word " * 194} for role in ("assistant", "user") * 10]
QUESTION = {"model": "gpt-4o", "messages": HISTORY}
ANSWER = on_the_wire(Script().serve(CHAT, QUESTION))[1][0]
*_, TEXT, STOP, DONE = on_the_wire(Script().serve(CHAT, QUESTION | {"stream": True}))[1]


def request(**more):
    body = json.dumps(QUESTION | more).encode()
    return b"POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s" % (CHAT.encode(), len(body), body)


WHOLE, STREAMED = request(), request(stream=True)
# What the client sends, and whether it keeps its connection. The proxy keeps its own unless it is told to close it.
WAYS = {
    "kept connection": (WHOLE, True),
    "new connection": (WHOLE, False),
    "new connection to the provider too": (WHOLE.replace(b"Host:", b"Connection: close\r\nHost:"), False),
}


async def body_of(reader):
    head = await reader.readuntil(b"\r\n\r\n")
    return await reader.readexactly(int(head.partition(b"Content-Length: ")[2].split()[0]))


async def answer(reader, writer):
    """Each chunk of a stream comes with the time at which it was sent."""
    try:
        while b'"stream"' not in await body_of(reader):
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(ANSWER), ANSWER))
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
        for _ in range(CHUNKS):
            writer.write(b": %f\n%s" % (time.monotonic(), TEXT))
            await asyncio.sleep(GAP_SECONDS)
        writer.write(STOP + DONE)
    except (EOFError, OSError):
        pass
    writer.close()


def provide(pem, parent):
    async def serve():
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(pem)
        server = await asyncio.start_server(answer, "127.0.0.1", 0, ssl=context, backlog=1024)
        parent.send(server.sockets[0].getsockname()[1])
        await server.serve_forever()

    asyncio.run(serve())


def stand_between(roots, parent):
    """Whenever it is asked, it says how many calls it has read since."""
    with proxying(roots, ["127.0.0.1"]) as proxied:
        parent.send((proxied.inlet.port, proxied.proxy.authority.certificate))
        while parent.recv():
            parent.send(sum(bool(call.reply) and not call.unread for call in proxied.seen()[0]))


class Client:
    def __init__(self, trust, port, proxy_port=None):
        self.trust, self.port, self.proxy_port = trust, port, proxy_port
        self.kept = None

    async def connect(self):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.proxy_port or self.port)
        if self.proxy_port:
            writer.write(b"CONNECT 127.0.0.1:%d HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n" % self.port)
            await reader.readuntil(b"\r\n\r\n")
        await writer.start_tls(self.trust, server_hostname="127.0.0.1")
        return reader, writer

    async def call(self, sent, is_kept):
        start = time.monotonic()
        reader, writer = self.kept = self.kept or await self.connect()
        writer.write(sent)
        assert await body_of(reader) == ANSWER
        seconds = time.monotonic() - start
        if not is_kept:
            self.kept = writer.close()
        return seconds

    async def stream(self):
        """The time to the first chunk, and how late each was."""
        start, arrivals = time.monotonic(), []
        reader, writer = await self.connect()
        writer.write(STREAMED)
        while b"[DONE]" not in (line := await reader.readuntil()):
            if line.startswith(b": "):
                arrivals.append((time.monotonic(), float(line[2:])))
        writer.close()
        assert len(arrivals) == CHUNKS
        return arrivals[0][0] - start, [arrived - sent for arrived, sent in arrivals]


def row(measure, direct, proxied):
    for name, percentile in (("median", 50), ("95th percentile", 95)):
        without, through = (1000 * statistics.quantiles(each, n=100)[percentile - 1] for each in (direct, proxied))
        print(f"| {measure}, {name} | {without:.2f} | {through:.2f} | {through - without:.2f} |", flush=True)


async def compare(clients, count_read):
    print("| Milliseconds | Direct | Through the proxy | Added |\n|---|---|---|---|")
    for measure, way in WAYS.items():
        times, read = ([], []), 0
        for number in range(1, CALLS + 1):
            for client, seconds in zip(clients, times, strict=True):
                seconds.append(await client.call(*way))
            read += count_read() if number % 10 == 0 else 0  # as a trial ends
        assert read == CALLS
        row(f"{len(WHOLE) // 1000} KB call, {measure}", *times)

    firsts, lags = ([], []), ([], [])
    for _ in range(BURSTS):
        for client, first, lag in zip(clients, firsts, lags, strict=True):
            for seconds, lateness in await asyncio.gather(*(client.stream() for _ in range(STREAMS))):
                first.append(seconds)
                lag += lateness
        assert count_read() == STREAMS
    row(f"{STREAMS} new streams at once, first chunk", *firsts)
    row(f"{STREAMS} streams of {1 / GAP_SECONDS:.0f} chunks a second, lateness", *lags)


def start(target, file):
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=target, args=(file, theirs), daemon=True).start()
    return ours


def main():
    authority, load = trustme.CA(), os.getloadavg()[0]
    with tempfile.TemporaryDirectory() as folder:
        authority.cert_pem.write_to_path(roots := Path(folder, "roots.pem"))
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem := Path(folder, "key.pem"))
        provider, proxy = start(provide, pem), start(stand_between, roots)
        port, (proxy_port, certificate) = provider.recv(), proxy.recv()
        trust = ssl.create_default_context(cadata=roots.read_text() + certificate)
        clients = Client(trust, port), Client(trust, port, proxy_port)
        asyncio.run(compare(clients, lambda: proxy.send(True) or proxy.recv()))
    print(f"\n{os.cpu_count()} cores, with a load average of {load:.1f} before and {os.getloadavg()[0]:.1f} after")


if __name__ == "__main__":
    main()
