"""The certificate authority of one run. It lives in memory, and only the agent's processes are told of it."""

import contextlib
import os
import ssl
from collections.abc import Iterator

import trustme


class Authority:
    def __init__(self) -> None:
        self._ca = trustme.CA(path_length=0, organization_name="goldgate, for one run")
        self._contexts: dict[str, ssl.SSLContext] = {}
        self.certificate = self._ca.cert_pem.bytes().decode()

    def context_for(self, host: str) -> ssl.SSLContext:
        if host not in self._contexts:
            leaf = self._ca.issue_cert(host)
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
