"""The proxy of one suite's agent. Each concurrent trial has a port of its own, which tells whose call is whose."""

import asyncio
import contextlib
import resource
import secrets
import socket
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from eval_core.capture.authority import Authority
from eval_core.capture.destinations import LOOPBACK, Destinations
from eval_core.capture.exchange import Address
from eval_core.capture.network import Network, credentials_for
from eval_core.capture.replay.keys import secrets_among, stand_ins
from eval_core.capture.tap import Tap
from eval_core.log import log
from eval_core.model.suite import Capture
from eval_core.model.text import quote
from eval_core.portable import wire

if TYPE_CHECKING:
    from eval_core.capture.replay.player import Player
    from eval_core.capture.replay.tape import Tape

# Each trial needs a few, and each of its connections two.
_ENOUGH_FILES = 10_240
_BACKLOG = 1024


class Proxy:
    """`left_alone` are the models' addresses that we tunnel all the same, each with the reason.

    Where the agent has proved `impatient_at` a rate limit, its requests are not held. `credentials` are those that
    its latest requests carried.

    `agents_variables` include those of its `.env` files. `keys` are the variables that held model keys on main.
    """

    def __init__(
        self,
        settings: Capture,
        destinations: Destinations,
        network: Network,
        agents_variables: Mapping[str, str],
        keys: Iterable[str],
    ) -> None:
        self.prices = settings.prices
        self.stand_ins = stand_ins(keys, agents_variables)
        self.secrets = secrets_among({**agents_variables, **self.stand_ins})
        self.destinations = destinations
        self.network = network
        self.authority = Authority()
        self.impatient_at: set[tuple[Address, str]] = set()
        self.credentials: dict[str, str] = {}
        self.left_alone: dict[Address, str] = {}
        self.trusted_at: set[Address] = set()
        self.inlets: list[Inlet] = []
        # Other users can reach our ports, and must not borrow the login of the agent's own proxy.
        self._login = f"goldgate:{secrets.token_hex(16)}@" if network.has_login else ""
        self._needs_requests_bundle = self._has_withdrawn_bundle = False
        self._tunnelled: set[Address] = set()
        self._routes: dict[int, wire.Route] = {}
        _allow_more_files()
        self.shared = Inlet(self)

    @property
    def trust(self) -> wire.Trust:
        return wire.Trust(self.authority.certificate, self.network.public_roots, self.network.bundles)

    def admits(self, headers: Iterable[tuple[bytes, bytes]]) -> bool:
        given = dict(headers).get(b"proxy-authorization", b"")
        wanted = credentials_for(urlsplit(f"//{self._login}"))
        return all(secrets.compare_digest(given, login) for _, login in wanted)

    def new_inlet(self) -> "Inlet":
        self.inlets.append(inlet := Inlet(self))
        return inlet

    def learn(self, variables: Mapping[str, str]) -> None:
        if self.destinations.learn(variables):
            self._routes.clear()

    def route_to(self, port: int) -> wire.Route:
        """It changes as we learn more, and a host keeps the one that it began with."""
        if port not in self._routes:
            self._routes[port] = wire.Route(port, self._variables(port) | self.stand_ins, self._needs_requests_bundle)
        return self._routes[port]

    def _variables(self, port: int) -> dict[str, str]:
        """Plain HTTP comes through us only if a model may be among it."""
        url, exemptions = f"http://{self._login}127.0.0.1:{port}", self.network.exemptions
        kept = [entry for entry in exemptions if not self.destinations.are_among(entry)]
        variables = {"https_proxy": url}
        if self.destinations.has_plain_http or kept != exemptions:
            if self.network.proxy_of("http") is None and not self.destinations.are_among("localhost"):
                kept += LOOPBACK[:2]
            variables |= {"http_proxy": url, "no_proxy": ",".join(kept)}
        return variables | {name.upper(): value for name, value in variables.items()} | {"NODE_USE_ENV_PROXY": "1"}

    def note_tunnel(self, address: Address) -> None:
        if address not in self._tunnelled:
            self._tunnelled.add(address)
            log.info("Tunnelling to %s unopened. If a model is there, add it to `capture.hosts`", address)

    def leave_alone(self, address: Address, why: str) -> None:
        if address not in self.left_alone:
            self.left_alone[address] = f"the traffic to {quote(str(address))} was left alone, since {why}"
            log.info("Not capturing at %s from now on: %s", address, why)

    def note_refusal(self, address: Address, inlet: "Inlet") -> None:
        """The agent's client did not trust us. One variable more may mend that."""
        if not inlet.route.needs_requests_bundle and address not in self.left_alone and not self._has_withdrawn_bundle:
            log.info("The agent refused our certificate for %s, so REQUESTS_CA_BUNDLE is set from now on", address)
            self._needs_requests_bundle = True
        else:
            self.leave_alone(address, "the agent's client refuses our certificate")
            self._needs_requests_bundle &= bool(self.trusted_at)
        self._routes.clear()
        inlet.tap.interference = f"the agent's client refused goldgate's certificate for {quote(str(address))}"

    def note_failure(self, said: str, inlet: "Inlet") -> None:
        """Of a trial. requests lets that variable override the roots that a session names for another host."""
        if inlet.route.needs_requests_bundle and "CERTIFICATE_VERIFY_FAILED" in said and not inlet.tap.interference:
            log.info("The agent cannot verify a host with REQUESTS_CA_BUNDLE set, so it is unset from now on")
            self._needs_requests_bundle, self._has_withdrawn_bundle = False, True
            self._routes.clear()
            inlet.tap.interference = "goldgate's REQUESTS_CA_BUNDLE displaced the agent's own roots"

    def close(self) -> None:
        for inlet in (self.shared, *self.inlets):
            inlet.close()
        self.network.spares.close()


class Inlet:
    """One port. `route` is the one that its host was given, and `busy` are the connections with a call under way."""

    def __init__(self, proxy: Proxy) -> None:
        self.proxy = proxy
        self.tap = Tap(proxy.prices)
        self.busy: set[asyncio.Task[None]] = set()
        self._connections: set[asyncio.Task[None]] = set()
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=_BACKLOG)
        self._listener.setblocking(False)
        self.port: int = self._listener.getsockname()[1]
        self.route = proxy.route_to(self.port)
        asyncio.get_running_loop().add_reader(self._listener, self._accept)

    @property
    def is_current(self) -> bool:
        return self.route == self.proxy.route_to(self.port)

    def connect_host(self) -> wire.Route:
        """Nothing that the last one left may reach the trials of the next."""
        for connection in self._connections:
            connection.cancel()
        self.route = self.proxy.route_to(self.port)
        return self.route

    def begin_trial(self, tape: "Tape | None", player: "Player | None") -> Tap:
        for connection in self.busy:
            connection.cancel()
        self.tap = Tap(self.proxy.prices, tape, player)
        return self.tap

    def settle(self) -> None:
        """Node, among others, checks a certificate after the handshake, and hangs up without saying why."""
        for address in self.tap.silent - self.proxy.trusted_at:
            self.proxy.note_refusal(address, self)
        self.tap.silent.clear()

    def miss(self, why: str) -> None:
        """What comes through the shared port may be any trial's."""
        for inlet in self.proxy.inlets if self is self.proxy.shared else [self]:
            inlet.tap.miss(why)

    def note_direct(self, address: Address) -> None:
        if self.proxy.network.is_proxy(address):
            self.miss("the agent names its own proxy in its code, so what it sent there was not seen")
        if self.proxy.destinations.has_model_at(address):
            self.miss(f"the agent connected to {quote(str(address))} directly, and not through its proxy variables")

    def _accept(self) -> None:
        from eval_core.capture.visit import serve

        with contextlib.suppress(BlockingIOError, ConnectionError):
            task = asyncio.create_task(serve(self._listener.accept()[0], self))
            self._connections.add(task)
            task.add_done_callback(self._connections.discard)

    def close(self) -> None:
        asyncio.get_running_loop().remove_reader(self._listener)
        self._listener.close()
        for connection in self._connections:
            connection.cancel()


def _allow_more_files() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _ENOUGH_FILES:
        resource.setrlimit(resource.RLIMIT_NOFILE, (_ENOUGH_FILES if hard < 0 else min(hard, _ENOUGH_FILES), hard))
