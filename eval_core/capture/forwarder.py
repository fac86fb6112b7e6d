"""Passing the requests of one opened connection on, and their responses back as they arrive."""

import asyncio
import contextlib
import re
import ssl
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import urlsplit

import h11

from eval_core.capture import formats
from eval_core.capture.exchange import MAX_BODY_BYTES, Address, Received, Sent
from eval_core.capture.network import credentials_for
from eval_core.capture.peer import BROKEN, Peer, headers_of
from eval_core.capture.pipe import splice
from eval_core.capture.proxy import Inlet
from eval_core.capture.replay.chunks import chunks_of
from eval_core.capture.replay.keys import credentials_in, lack_of_key
from eval_core.capture.tap import UNREACHED, Flight, too_large
from eval_core.llm.pace import pace_for
from eval_core.model.text import quote
from eval_core.portable.failure import Failure
from eval_core.portable.refusals import is_throttle

_FOR_THE_PROXY = (b"proxy-connection", b"proxy-authorization")
_ORIGIN = re.compile(r"^https?://[^/?]*", re.IGNORECASE)
_MODEL = re.compile(rb'"model":\s*"([^"]*)"')
_LONGEST_REFUSAL = 1 << 20
_CHUNKS_APART, _SECONDS_APART = 12, 0.004
# No client retries a 400.
_NOT_RECORDED = Received(400, {"content-type": "application/json"}, b'{"error": {"message": "not in the recording"}}')
_NO_KEY = Received(401, {"content-type": "application/json"}, b'{"error": {"message": "this run has no key"}}')


class _Answer(NamedTuple):
    """A response's head, and as much of its body as has been read."""

    head: h11.Response | h11.InformationalResponse
    data: bytes = b""
    is_last: bool = False


class Forwarder:
    """With no `address`, each request names its own, as plain HTTP does to a proxy."""

    def __init__(self, client: Peer, inlet: Inlet, address: Address | None = None, is_secure: bool = False) -> None:
        self._client = client
        self._inlet = inlet
        self._proxy = inlet.proxy
        self._address = address
        self._is_secure = is_secure
        self._upstream: Peer | None = None
        self._upstream_address = address

    async def serve(self, request: object = None) -> None:
        try:
            request = request or await self._client.next()
            while isinstance(request, h11.Request):
                await self._pass_on(request)
                request = await self._client.next() if self._client.goes_on() else None
        finally:
            if self._is_secure and self._address and self._upstream and self._upstream.can_be_asked():
                self._proxy.network.spares.keep(self._address, self._upstream.pipe)
            elif self._upstream:
                self._upstream.pipe.abort()

    async def _pass_on(self, request: h11.Request) -> None:
        url = urlsplit(request.target.decode())
        address = self._address or Address(url.hostname or "", url.port or 80)
        target = _ORIGIN.sub("", request.target.decode())
        sent = Sent(
            request.method.decode(), address, target if target[:1] == "/" else f"/{target}", headers_of(request), b""
        )
        if self._client.http.they_are_waiting_for_100_continue:
            await self._client.send(h11.InformationalResponse(status_code=100, headers=[]))
        body, is_whole = bytearray(), False
        is_read = self._is_to_be_read(sent)
        while is_read and not is_whole and len(body) <= MAX_BODY_BYTES:
            pieces, is_whole = await self._client.pieces()
            body += b"".join(pieces)
        if is_read and is_whole and len(body) <= MAX_BODY_BYTES:
            with self._under_way():
                return await self._answer(request, sent._replace(body=bytes(body)))
        if is_read:
            self._inlet.miss(too_large("request to", address))
        if (player := self._inlet.tap.player) and player.divergence and self._proxy.destinations.has_model_at(address):
            return await self._reply_with(_NOT_RECORDED)
        upstream = await self._connected(address)
        await upstream.send(self._head_for(request, sent), [bytes(body)], is_whole)
        # A server may answer, and hang up, before it has read the whole body.
        with contextlib.suppress(ConnectionError):
            while not is_whole:
                pieces, is_whole = await self._client.pieces()
                await upstream.send(None, pieces, is_whole)
        return await self._give_back(await self._answer_of(upstream))

    def _is_to_be_read(self, sent: Sent) -> bool:
        """What may be a model call, but is not one that we can read and whose trial we know, is noted as missed."""
        tap, destinations, where = self._inlet.tap, self._proxy.destinations, quote(str(sent.address))
        if not destinations.has_model_at(sent.address):
            if formats.api_of(sent.method, sent.target) in (
                "chat",
                "gemini",
                "bedrock",
            ):  # the others' paths are common
                self._inlet.miss(f"the agent seems to ask a model at {where}, which is not in `capture.hosts`")
            return False
        is_under_api = destinations.is_under_api(sent.address, sent.target)
        if "upgrade" in sent.headers and sent.headers["upgrade"] != "h2c":
            missed = f"the agent speaks WebSocket to {where}, which goldgate cannot read" if is_under_api else ""
        elif not formats.api_of(sent.method, sent.target):
            if not is_under_api or formats.is_harmless(sent.method, sent.target):
                is_recorded = tap.tape is not None and not formats.is_telemetry(sent.method, sent.target)
                return is_under_api and (is_recorded or tap.player is not None)
            request = quote(f"{sent.method} {sent.target.partition('?')[0]}")
            missed = f"{request} at {where} is not an API that goldgate reads"
        elif self._inlet is self._proxy.shared:
            missed = f"a client that all trials share called {where}, so whose calls those were is unknown"
        else:
            return True
        if missed:
            self._inlet.miss(missed)
        return False

    @contextlib.contextmanager
    def _under_way(self) -> Iterator[None]:
        """A call that the agent gives up is given up with the provider too, or it would go on being paid for."""
        task = asyncio.current_task()
        assert task is not None
        self._inlet.busy.add(task)
        self._client.pipe.when_gone = task.cancel
        try:
            yield
        finally:
            self._client.pipe.when_gone = None
            self._inlet.busy.discard(task)

    async def _answer(self, request: h11.Request, sent: Sent) -> None:
        """From a recording, or else from the provider."""
        tap = self._inlet.tap
        if formats.is_telemetry(sent.method, sent.target):  # of a replay, which would mislead
            return await self._reply_with(Received(204, {}, b""))
        played = await tap.player.answer(sent) if tap.player else None
        if tap.player and tap.player.divergence:
            return await self._reply_with(_NOT_RECORDED)
        self._proxy.credentials |= credentials_in(sent)
        is_model_call = bool(formats.api_of(sent.method, sent.target))
        lack = None if played else lack_of_key(sent, self._proxy.stand_ins)
        # What was replayed to the probe is not paid for.
        flight = tap.depart(sent, is_model_call and not (played and tap.player and not tap.player.is_strict))
        if played:
            flight.begin_reply(played)
        flight.trouble = lack or flight.trouble
        if own := played or (lack and _NO_KEY):
            flight.land(is_whole=True)
            return await self._reply_with(own)
        return await self._ask_provider(request, sent, flight)

    async def _reply_with(self, received: Received) -> None:
        is_stream = "text/event-stream" in received.headers.get("content-type", "")
        length = [] if is_stream or received.status == 204 else [("content-length", str(len(received.body)))]
        head = h11.Response(status_code=received.status, headers=[*received.headers.items(), *length])
        chunks = chunks_of(received) if is_stream else [received.body]
        # A stream begins at once, and its chunks share the time. Anything else comes at the end of that.
        await asyncio.sleep(0 if is_stream else received.seconds)
        await self._client.send(head)
        apart = chunks[:_CHUNKS_APART] if is_stream and (received.is_split or received.seconds) else []
        for chunk in apart:  # Node joins those that come together
            await asyncio.sleep(max(received.seconds / len(apart), _SECONDS_APART))
            await self._client.send(None, [chunk])
        await self._client.send(None, chunks[len(apart) :], is_last=True)

    async def _ask_provider(self, request: h11.Request, sent: Sent, flight: Flight) -> None:
        tap = self._inlet.tap
        head = self._head_for(request, sent, is_read=True)

        async def attempt() -> _Answer:
            with tap.holding(-1):
                flight.trouble = UNREACHED
                upstream = await self._connected(sent.address)
                flight.trouble = None
                await upstream.send(head, [sent.body], is_last=True)
                return await self._answer_of(upstream, reads_refusals=True)

        def throttle_in(answer: _Answer) -> Failure | None:
            failure = formats.failure_in(_received(answer)) if answer.is_last else None
            flight.trouble = failure if failure and is_throttle(failure) else None
            return flight.trouble

        model = _MODEL.search(sent.body)  # each has limits of its own
        endpoint = sent.address, model[1].decode(errors="replace") if model else sent.target
        try:
            with tap.holding(+1):
                is_held = endpoint not in self._proxy.impatient_at
                answer = await (pace_for(*endpoint).send(attempt, throttle_in) if is_held else attempt())
            flight.begin_reply(_received(answer))
            await self._give_back(answer, flight)
        except ssl.SSLError as error:  # on a later connection than the first, or late, as TLS 1.3 refuses a client
            if "CERTIFICATE" in (error.reason or ""):
                self._proxy.leave_alone(sent.address, f"goldgate could not verify it, or be verified ({error.reason})")
                tap.interference = f"goldgate could not stand in for the agent at {quote(str(sent.address))}"
            flight.land(broke=True)
            raise
        except BROKEN:
            flight.land(broke=not self._client.pipe.is_gone)
            raise
        except asyncio.CancelledError:
            if self._client.pipe.is_gone and flight.call is None:
                if flight.trouble and is_throttle(flight.trouble):  # it may have a fallback, which it was kept from
                    self._proxy.impatient_at.add(endpoint)
                flight.give_up()
            raise
        finally:
            flight.land()

    def _head_for(self, request: h11.Request, sent: Sent, is_read: bool = False) -> h11.Request:
        headers = []
        for name, value in request.headers.raw_items():
            if is_read and name.lower() == b"accept-encoding":
                value = _readable(value)
            if self._address or name.lower() not in _FOR_THE_PROXY:
                headers.append((name, value))
        if "host" not in sent.headers:
            headers.append((b"Host", sent.address.authority.encode()))
        if not self._address and (proxy := self._proxy.network.proxy_for(sent.address, "http")):
            return h11.Request(method=request.method, target=request.target, headers=headers + credentials_for(proxy))
        return h11.Request(method=request.method, target=sent.target, headers=headers)

    async def _connected(self, address: Address) -> Peer:
        if self._upstream and self._upstream_address == address and self._upstream.can_be_asked():
            return self._upstream
        if self._upstream:
            self._upstream.pipe.abort()
        network = self._proxy.network
        if self._is_secure:
            pipe = await network.securely_to(address)
        elif not self._address and (proxy := network.proxy_for(address, "http")):
            pipe = await network.to_proxy(proxy)
        else:
            pipe = await network.to(address, "http")
        self._upstream, self._upstream_address = Peer(pipe, h11.CLIENT), address
        return self._upstream

    async def _answer_of(self, upstream: Peer, reads_refusals: bool = False) -> _Answer:
        head = await upstream.next()
        while isinstance(head, h11.InformationalResponse) and head.status_code != 101:
            head = await upstream.next()
        if not isinstance(head, h11.Response | h11.InformationalResponse):
            raise ConnectionResetError("the server hung up without answering")
        body, is_last = b"", False
        while reads_refusals and head.status_code >= 400 and not is_last and len(body) < _LONGEST_REFUSAL:
            pieces, is_last = await upstream.pieces()
            body += b"".join(pieces)
        return _Answer(head, body, is_last)

    async def _give_back(self, answer: _Answer, flight: Flight | None = None) -> None:
        client, upstream = self._client, self._upstream
        assert upstream is not None
        head, data, is_last = answer
        # We speak 1.1, whatever the server does.
        ours = type(head)(status_code=head.status_code, headers=head.headers.raw_items(), reason=head.reason)
        await client.send(ours, [data], is_last)
        if isinstance(head, h11.InformationalResponse):
            if flight:
                self._inlet.miss("the agent and its model changed to HTTP/2, which goldgate cannot read")
            client.pipe.writer.write(upstream.http.trailing_data[0])
            upstream.pipe.writer.write(client.http.trailing_data[0])
            return await splice(client.pipe, upstream.pipe)
        while not is_last:
            pieces, is_last = await upstream.pieces()
            if flight:
                flight.add(pieces)
            await client.send(None, pieces, is_last)
        return flight.land(is_whole=True) if flight else None


def _readable(accepted: bytes) -> bytes:
    """The one header that we ever change, and only if it offers an encoding that we could not undo."""
    offered = accepted.split(b",")
    kept = [each for each in offered if each.partition(b";")[0].strip().decode("latin-1") in formats.readable_encodings]
    return b",".join(kept).strip() or b"identity"


def _received(answer: _Answer) -> Received:
    return Received(answer.head.status_code, headers_of(answer.head), answer.data)  # type: ignore[arg-type]
