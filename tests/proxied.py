"""The proxy in a thread of this process, with no agent."""

import asyncio
import http.client
import ssl
import threading
from contextlib import contextmanager

from eval_core.capture.destinations import Destinations
from eval_core.capture.network import Network
from eval_core.capture.proxy import Proxy
from eval_core.model.suite import Capture


class Proxied:
    """One trial's port. `roots` is the file by which the provider is trusted, and `hosts` are a model's."""

    def __init__(self, roots, hosts):
        self.proxy = Proxy(Capture(), Destinations(hosts), Network({"SSL_CERT_FILE": str(roots)}, []), {}, ())
        self.inlet = self.proxy.new_inlet()
        self.trust = ssl.create_default_context(cafile=roots)
        self.trust.load_verify_locations(cadata=self.proxy.authority.certificate)
        self.loop, self.is_over = asyncio.get_running_loop(), asyncio.Event()

    def connection(self, port, host="localhost"):
        connection = http.client.HTTPSConnection("127.0.0.1", self.inlet.port, timeout=60, context=self.trust)
        connection.set_tunnel(host, port)
        return connection

    def seen(self):
        """The calls since this was last asked, and why there may have been others."""

        async def take():
            return self.inlet.tap.take(0), self.inlet.tap.take_missed()

        return asyncio.run_coroutine_threadsafe(take(), self.loop).result()


@contextmanager
def proxying(roots, hosts=("localhost",)):
    made, is_ready = [], threading.Event()

    async def serve():
        try:
            made.append(proxied := Proxied(roots, hosts))
        finally:
            is_ready.set()
        await proxied.is_over.wait()
        proxied.proxy.close()

    (thread := threading.Thread(target=asyncio.run, args=(serve(),))).start()
    is_ready.wait()
    [proxied] = made
    try:
        yield proxied
    finally:
        proxied.loop.call_soon_threadsafe(proxied.is_over.set)
        thread.join()
