"""A new connection to the proxy: whether it is tunnelled untouched, or opened."""

import asyncio
import contextlib
import re
import socket
import ssl
from urllib.parse import urlsplit

import h11

from eval_core.capture.exchange import Address
from eval_core.capture.forwarder import Forwarder
from eval_core.capture.peer import BROKEN, Peer
from eval_core.capture.pipe import Pipe, adopt, splice
from eval_core.capture.proxy import Inlet
from eval_core.log import log
from eval_core.model.text import quote

_ESTABLISHED = b"HTTP/1.1 200 Connection established\r\n\r\n"
_LOGIN_REQUIRED = (
    b"HTTP/1.1 407 Proxy Authentication Required\r\n"
    b'Proxy-Authenticate: Basic realm="goldgate"\r\nContent-Length: 0\r\nConnection: close\r\n\r\n'
)
_TLS_HANDSHAKE = b"\x16\x03"
_HTTP_1 = re.compile(rb"[A-Z]+ \S+ HTTP/1\.")
# A ClientHello whose ALPN extension lists HTTP/2 alone, as gRPC's does.
_ONLY_HTTP_2 = re.compile(rb"\x00\x10\x00(\x05\x00\x03|\x0e\x00\x0c\x08grpc-exp)\x02h2")
# Under the 5 s that clients allow for connecting. A provider that takes longer is tried again for the request.
_FIRST_CONTACT_SECONDS = 4


async def serve(connection: socket.socket, inlet: Inlet) -> None:
    pipe = await adopt(connection)
    try:
        with pipe.closed_on_error(), contextlib.closing(pipe):
            client = Peer(pipe, h11.SERVER)
            request = await client.next()
            if isinstance(request, h11.Request) and not inlet.proxy.admits(request.headers):
                await pipe.write(_LOGIN_REQUIRED)
            elif isinstance(request, h11.Request) and request.method == b"CONNECT":
                url = urlsplit(f"//{request.target.decode()}")
                await _connect(pipe, Address(url.hostname or "", url.port or 443), client.http.trailing_data[0], inlet)
            else:
                await Forwarder(client, inlet).serve(request)
    except (*BROKEN, ValueError) as error:
        log.info("The proxy dropped a connection: %r", error)
    except Exception as error:  # a fault of ours must not pass for the agent's
        inlet.tap.interference = f"goldgate's proxy broke, with {quote(repr(error))}; try `capture: false`"


async def _connect(pipe: Pipe, address: Address, early: bytes, inlet: Inlet) -> None:
    """`early` is what the client sent without waiting for our answer."""
    proxy = inlet.proxy
    if not proxy.destinations.has_model_at(address):
        proxy.note_tunnel(address)
        return await _tunnel(pipe, address, early, inlet)
    if early:
        proxy.leave_alone(address, "the agent's client does not wait for its proxy's answer")
    if address in proxy.left_alone:
        return await _tunnel(pipe, address, early, inlet, missed=proxy.left_alone[address])

    pipe.transport.pause_reading()
    await pipe.write(_ESTABLISHED)
    opening = await pipe.peek()
    if _HTTP_1.match(opening):  # Node tunnels plain HTTP too
        pipe.transport.resume_reading()
        return await Forwarder(Peer(pipe, h11.SERVER), inlet, address).serve()
    if not opening:
        return None
    if opening.startswith(_TLS_HANDSHAKE) and not _ONLY_HTTP_2.search(opening):
        await _first_contact(address, inlet)
        if address not in proxy.left_alone:
            return await _open(pipe, address, inlet)
    missed = proxy.left_alone.get(
        address, f"the agent speaks HTTP/2 or gRPC to `{address}`, which goldgate cannot read"
    )
    pipe.transport.resume_reading()
    await splice(pipe, await proxy.network.to(address, "https"), lambda: inlet.miss(missed))
    return None


async def _tunnel(pipe: Pipe, address: Address, early: bytes, inlet: Inlet, missed: str = "") -> None:
    try:
        far = await inlet.proxy.network.to(address, "https")
    finally:
        # Even if it failed: clients take a broken handshake for a failure to connect, and a refusal for the proxy's.
        pipe.writer.write(_ESTABLISHED)
    far.writer.write(early)
    await splice(pipe, far, lambda: inlet.miss(missed) if missed else None)


async def _first_contact(address: Address, inlet: Inlet) -> None:
    """Before the agent's handshake, so that a certificate which we cannot verify is still the agent's to judge."""
    if inlet.tap.player:
        return
    network = inlet.proxy.network
    try:
        async with asyncio.timeout(_FIRST_CONTACT_SECONDS):
            network.spares.keep(address, await network.securely_to(address))
    except ssl.SSLError as error:
        cause = getattr(error, "verify_message", None) or error.reason
        inlet.proxy.leave_alone(address, f"goldgate could not verify it ({cause})")
    except OSError:
        pass  # the request will fail in its turn, and be known as an outage


async def _open(pipe: Pipe, address: Address, inlet: Inlet) -> None:
    tap = inlet.tap
    try:
        secure = await pipe.secured(inlet.proxy.authority.context_for(address.host), None)
        client = Peer(secure, h11.SERVER)
        request = await client.next()
    except ssl.SSLCertVerificationError:
        _step_aside(address, inlet, "the agent has a certificate of its own, which goldgate cannot show for it")
        return
    except ssl.SSLError:
        inlet.proxy.note_refusal(address, inlet)
        return
    except ConnectionError:
        request = None
    if not isinstance(request, h11.Request):
        tap.silent.add(address)
        return
    inlet.proxy.trusted_at.add(address)
    if request.method == b"PRI":  # some clients offer HTTP/1.1 as well, and then do not speak it
        _step_aside(address, inlet, "the agent's client speaks only HTTP/2, which goldgate cannot read")
        return
    await Forwarder(client, inlet, address, is_secure=True).serve(request)
    secure.close()
    await secure.writer.wait_closed()


def _step_aside(address: Address, inlet: Inlet, why: str) -> None:
    """Too late for this connection, so its trial is run again."""
    inlet.proxy.leave_alone(address, why)
    inlet.tap.interference = f"goldgate could not stand in for the agent at {quote(str(address))}"
