"""What hosts and keepers say to us."""

from typing import Any, Literal

import msgspec
from msgspec import Struct

from eval_core.checks.evidence import Reply, ToolCall

Step = tuple[str, str, str | None]


class Failure(Struct, frozen=True):
    """`summary` is in our words, and `detail` in the agent's. An `outage` is worth retrying; an `error` is not."""

    kind: Literal["exception", "timeout", "outage", "error", "usage"]
    summary: str
    detail: str = ""
    traceback: str = ""
    retry_after: float | None = None


class Validation(Struct, frozen=True):
    turn: int
    value: Any = None
    failure: Failure | None = None


class Message(Struct, frozen=True, tag=True, gc=False):
    pass


class Born(Message, frozen=True):
    pid: int


class Started(Message, frozen=True):
    pass


class Called(Message, frozen=True):
    """Sent when a call begins, and again with its result."""

    call: ToolCall


class Replied(Message, frozen=True):
    reply: Reply


class Validating(Message, frozen=True):
    pass


class Done(Message, frozen=True):
    """`variables` are those that the project's code has set, which may be secrets."""

    failure: Failure | None = None
    variables: dict[str, str] = {}
    validations: tuple[Validation, ...] = ()
    digests: dict[str, str] = {}
    steps: tuple[Step, ...] = ()


class Ended(Message, frozen=True):
    """From the keeper. `trouble` kept it from starting the host."""

    status: int
    trouble: str = ""


decode_message = msgspec.json.Decoder(Born | Started | Called | Replied | Validating | Done).decode
decode_ending = msgspec.json.Decoder(Ended).decode


def line(message: object) -> bytes:
    return msgspec.json.encode(message) + b"\n"
