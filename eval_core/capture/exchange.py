"""One HTTP request and its response, as they crossed the wire."""

from typing import NamedTuple

from eval_core.model.model_call import ModelCall

MAX_BODY_BYTES = 32 << 20


class Address(NamedTuple):
    host: str
    port: int

    @property
    def authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def __str__(self) -> str:
        return self.host if self.port in (80, 443) else self.authority


class Sent(NamedTuple):
    """`target` is the path and the query. Header names are in lower case."""

    method: str
    address: Address
    target: str
    headers: dict[str, str]
    body: bytes


class Received(NamedTuple):
    """`body` is as it was sent, so maybe compressed. Unless it `is_whole`, one side hung up before its end.

    It `is_split` if some piece of it ended within a line. A replayed one is to take so many `seconds`.
    """

    status: int
    headers: dict[str, str]
    body: bytes
    is_whole: bool = True
    is_split: bool = False
    seconds: float = 0.0


class Landed(NamedTuple):
    """A request that was sent `at` that time of day, and how it ended. One that is no model call has no `call`."""

    sent: Sent
    received: Received | None
    call: ModelCall | None
    at: float
