"""Leading the project's code to goldgate's proxy, and noticing where it goes round."""

from __future__ import annotations

import contextlib
import functools
import glob
import os
import re
import socket
import subprocess
import sys
from importlib.util import find_spec
from typing import Any

from eval_core.portable import wire
from eval_core.portable.trust import BUNDLE_VARIABLES, REQUESTS_BUNDLE
from eval_core.worker import late_roots
from eval_core.worker.channel import Channel

_CERTIFICATE = re.compile(r"-----BEGIN (?:TRUSTED )?CERTIFICATE-----[^-]+-----END (?:TRUSTED )?CERTIFICATE-----")
_AWS_BUNDLE = re.compile(r"^\s*ca_bundle\s*=\s*(.*\S)", re.MULTILINE)


def enter(route: wire.Route, trust: wire.Trust, scratch: str) -> None:
    """In the server, before any library is preloaded. It is the project's user who reads the project's bundles."""
    variables = os.environ
    certifi = find_spec("certifi")
    usual = [*trust.public_roots, *([f"{os.path.dirname(certifi.origin or '')}/cacert.pem"] if certifi else [])]
    aws_settings = _text(variables.get("AWS_CONFIG_FILE", "~/.aws/config"))
    unnamed = {
        "SSL_CERT_FILE": [*usual, *_named("SSL_CERT_DIR")],
        "AWS_CA_BUNDLE": _AWS_BUNDLE.findall(aws_settings) or _named(REQUESTS_BUNDLE) or usual,
        "NODE_EXTRA_CA_CERTS": [],
    }
    written: dict[tuple[str, ...], str] = {}
    for name in BUNDLE_VARIABLES:
        if (roots := _named(name) or unnamed.get(name)) is None:
            continue
        if (sources := (*roots, *trust.bundles)) not in written:
            written[sources] = f"{scratch}/roots-{len(written)}.pem"
            certificates = dict.fromkeys(found for path in sources for found in _CERTIFICATE.findall(_text(path)))
            with open(written[sources], "w") as bundle:
                bundle.write("\n".join([*certificates, trust.authority]))
        variables[name] = written[sources]
    _follow(route)
    _pass_on_to_children([*BUNDLE_VARIABLES, *route.variables])


def _pass_on_to_children(names: list[str]) -> None:
    """MCP clients, among others, start their servers with few variables. Those may ask a model too."""
    start = subprocess.Popen.__init__
    names = [name for name in names if re.search("PROXY|CERT|BUNDLE", name.upper())]

    @functools.wraps(start)
    def start_with_proxy(*arguments: Any, **options: Any) -> None:
        given = options.get("env")
        if given is not None and not any(os.fsdecode(name).lower().endswith("_proxy") for name in given):
            options["env"] = {**{name: os.environ[name] for name in names if name in os.environ}, **given}
        start(*arguments, **options)

    subprocess.Popen.__init__ = start_with_proxy  # type: ignore[method-assign]


def _named(variable: str) -> list[str]:
    return [os.environ[variable]] if os.environ.get(variable) else []


def _text(path: str) -> str:
    if os.path.isdir(path):
        return "".join([_text(file) for file in glob.glob(f"{glob.escape(path)}/*.[0-9]")])
    with contextlib.suppress(OSError), open(os.path.expanduser(path), errors="replace") as file:
        return file.read()
    return ""


def _follow(route: wire.Route) -> None:
    needed = {REQUESTS_BUNDLE: os.environ.get("SSL_CERT_FILE", "")} if route.needs_requests_bundle else {}
    for name, value in {**route.variables, **needed}.items():
        if os.environ.get(name) != value:
            os.environ[name] = value


@functools.cache
def _trust_beside_certifi(authority: str) -> None:
    """requests takes certifi's roots, whatever SSL_CERT_FILE says. It loads them once it has connected."""
    context = sys.modules["ssl"].SSLContext
    load = context.load_verify_locations

    def load_with_ours(self: Any, cafile: Any = None, *arguments: Any, **options: Any) -> None:
        load(self, cafile, *arguments, **options)
        if cafile and cafile == sys.modules["certifi"].where():
            load(self, cadata=authority)

    context.load_verify_locations = load_with_ours


def take(route: wire.Route, shared_port: int, authority: str, channel: Channel) -> None:
    """In a host. A client that a preloaded library made still has the port that all hosts share."""
    _follow(route)
    # If a preloaded library needs it, and has not put in a class of its own, as truststore does.
    if (ssl := sys.modules.get("ssl")) and ssl.SSLContext.__module__ == "ssl":
        late_roots.defer(ssl.SSLContext, os.environ.get("SSL_CERT_FILE", ""))
    pid, look_up = os.getpid(), socket.getaddrinfo
    names: dict[Any, Any] = {}

    def getaddrinfo(host: Any, *arguments: Any, **options: Any) -> Any:
        found = look_up(host, *arguments, **options)
        for *_, address in found:
            if address[0] != host:
                names[address[0]] = host
        return found

    def watching(connect: Any) -> Any:
        def connecting(connection: socket.socket, address: Any, /) -> Any:
            if address in (("127.0.0.1", shared_port), ("127.0.0.1", route.port)):
                if "certifi" in sys.modules and "ssl" in sys.modules:
                    _trust_beside_certifi(authority)
                return connect(connection, ("127.0.0.1", route.port))
            if connection.family in (socket.AF_INET, socket.AF_INET6) and os.getpid() == pid:
                with contextlib.suppress(TypeError, ValueError, LookupError):  # `connect` will say what is wrong
                    channel.send(wire.Dialled(os.fsdecode(names.get(address[0], address[0])), int(address[1])))
            return connect(connection, address)

        return connecting

    socket.getaddrinfo = getaddrinfo
    for method in ("connect", "connect_ex"):
        setattr(socket.socket, method, watching(getattr(socket.socket, method)))
