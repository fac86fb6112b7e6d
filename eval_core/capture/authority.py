"""The certificate authority of one run. It lives in memory, and only the agent's processes are told of it."""

import contextlib
import os
import ssl
from collections.abc import Iterator

_made_ahead: list[tuple[int, int]] = []


def make_ahead() -> None:
    """In a child, since importing the library takes a fifth of a small run. Only before any thread has started."""
    reading, writing = os.pipe()
    if child := os.fork():
        os.close(writing)
        _made_ahead.append((child, reading))
        return
    try:
        os.write(writing, _new_authority())
    finally:
        os._exit(0)


def _new_authority() -> bytes:
    """Its certificate and its key."""
    import trustme

    ca = trustme.CA(path_length=0, organization_name="goldgate, for one run")
    return b"\0".join([ca.cert_pem.bytes(), ca.private_key_pem.bytes()])


def _from_child(child: int, reading: int) -> bytes:
    with open(reading, "rb") as pipe:
        made = pipe.read()
    os.waitpid(child, 0)
    return made


class Authority:
    def __init__(self) -> None:
        made = (_made_ahead and _from_child(*_made_ahead.pop())) or _new_authority()
        self._certificate, _, self._key = made.partition(b"\0")
        self._contexts: dict[str, ssl.SSLContext] = {}
        self.certificate = self._certificate.decode()

    def context_for(self, host: str) -> ssl.SSLContext:
        if host not in self._contexts:
            import trustme

            leaf = trustme.CA.from_pem(self._certificate, self._key).issue_cert(host)
            context = self._contexts[host] = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.set_alpn_protocols(["http/1.1"])
            context.num_tickets = 0
            # With no roots to check it by, an agent's own certificate ends the handshake, and so we learn of it.
            context.verify_mode = ssl.CERT_OPTIONAL
            with _piped(leaf.cert_chain_pems[0].bytes()) as chain, _piped(leaf.private_key_pem.bytes()) as key:
                context.load_cert_chain(chain, key)
        return self._contexts[host]


@contextlib.contextmanager
def _piped(data: bytes) -> Iterator[str]:
    """`ssl` takes keys only from paths, and this one is not on any disk."""
    reading, writing = os.pipe()
    with open(writing, "wb") as pipe:
        pipe.write(data)
    with open(reading, "rb"):
        yield f"/dev/fd/{reading}"
