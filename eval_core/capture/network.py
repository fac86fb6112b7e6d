"""How the agent would reach the world without us: its own proxy, and the roots that it trusts."""

import asyncio
import base64
import contextlib
import importlib.util
import os
import ssl
from collections.abc import Mapping
from functools import cached_property
from urllib.parse import SplitResult, unquote, urlsplit

from eval_core.capture.destinations import exempts
from eval_core.capture.exchange import Address
from eval_core.capture.pipe import Pipe, connect
from eval_core.capture.spares import Spares
from eval_core.portable.trust import BUNDLE_VARIABLES

PROXY_VARIABLES = ("https_proxy", "http_proxy", "all_proxy")


def variable(variables: Mapping[str, str], name: str) -> str:
    """Lower case wins, as it does in curl and Python."""
    return variables.get(name, variables.get(name.upper(), "")).strip()


class Network:
    """`bundles` are files of roots that the agent may name for itself, as from a `.env` file."""

    def __init__(self, variables: Mapping[str, str], bundles: list[str]) -> None:
        self._variables = variables
        self.bundles = bundles
        self.spares = Spares()
        self.exemptions = variable(variables, "no_proxy").replace(",", " ").split()

    def proxy_of(self, scheme: str) -> SplitResult | None:
        url = variable(self._variables, f"{scheme}_proxy") or variable(self._variables, "all_proxy")
        return urlsplit(url if "://" in url else f"http://{url}") if url else None

    @property
    def can_be_followed(self) -> bool:
        """Not through SOCKS, or a proxy whose address makes no sense."""
        try:
            proxies = [self.proxy_of(scheme) for scheme in ("http", "https")]
            return all(p.scheme in ("http", "https") and p.hostname and p.port != 0 for p in proxies if p)
        except ValueError:
            return False

    @property
    def has_login(self) -> bool:
        return any(proxy and proxy.username for proxy in map(self.proxy_of, ("http", "https")))

    def is_proxy(self, address: Address) -> bool:
        proxies = filter(None, map(self.proxy_of, ("http", "https")))
        return any(proxy.hostname == address.host and proxy.port in (None, address.port) for proxy in proxies)

    def proxy_for(self, address: Address, scheme: str) -> SplitResult | None:
        return None if any(exempts(entry, address) for entry in self.exemptions) else self.proxy_of(scheme)

    @cached_property
    def public_roots(self) -> list[str]:
        """What clients trust when no variable says otherwise: the system's roots, or certifi's."""
        system = ssl.get_default_verify_paths().openssl_cafile
        certifi = importlib.util.find_spec("certifi")
        return [system, os.path.join(os.path.dirname((certifi and certifi.origin) or ""), "cacert.pem")]

    @cached_property
    def _trust(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.set_alpn_protocols(["http/1.1"])
        named = [self._variables[name] for name in BUNDLE_VARIABLES if self._variables.get(name)]
        public = [] if self._variables.get("SSL_CERT_FILE") else self.public_roots
        for path in dict.fromkeys([*named, *self.bundles, *public, self._variables.get("SSL_CERT_DIR", "")]):
            # With fewer roots we only open less: what we cannot verify is left to the agent.
            with contextlib.suppress(OSError):
                context.load_verify_locations(**{"capath" if os.path.isdir(path) else "cafile": path})
        return context

    async def to_proxy(self, proxy: SplitResult) -> Pipe:
        is_secure = proxy.scheme == "https"
        pipe = await connect(Address(proxy.hostname or "", proxy.port or (443 if is_secure else 80)))
        return await pipe.secured(self._trust, proxy.hostname) if is_secure else pipe

    async def to(self, address: Address, scheme: str) -> Pipe:
        """A bare connection, through the agent's own proxy if it has one."""
        if (proxy := self.proxy_for(address, scheme)) is None:
            return await connect(address)
        pipe = await self.to_proxy(proxy)
        with pipe.closed_on_error():
            head = f"CONNECT {address.authority} HTTP/1.1\r\nHost: {address.authority}\r\n".encode()
            await pipe.write(head + b"".join(b"%s: %s\r\n" % header for header in credentials_for(proxy)) + b"\r\n")
            try:
                status = (await pipe.readuntil(b"\r\n\r\n")).split(maxsplit=2)[1:2]
            except (EOFError, asyncio.LimitOverrunError):
                status = []
            if status != [b"200"]:
                raise ConnectionRefusedError("the proxy did not open a tunnel")
        return pipe

    async def securely_to(self, address: Address) -> Pipe:
        return self.spares.take(address) or await (await self.to(address, "https")).secured(self._trust, address.host)


def credentials_for(proxy: SplitResult) -> list[tuple[bytes, bytes]]:
    login = f"{unquote(proxy.username or '')}:{unquote(proxy.password or '')}"
    return [(b"Proxy-Authorization", b"Basic " + base64.b64encode(login.encode()))] if proxy.username else []
