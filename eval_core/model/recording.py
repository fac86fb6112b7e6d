"""A trial's model calls, kept so that a later run can answer the agent from them. See docs/replay.md."""

from msgspec import field

from eval_core.model.trace import Ruling
from eval_core.model.value import Value

MOST_RECORDINGS = 5


class Stamp(Value, frozen=True):
    """A date or time in a text that was the moment of its own trial, in any of these `spellings`."""

    offset: int
    text: str
    spellings: tuple[str, ...]


class Imprint(Value, frozen=True):
    """A text that a replay must produce again. Its `digest` decides that, and was taken before redaction.

    `shown` is only for saying what changed: it is redacted, and its `stamps` are masked.
    """

    digest: str
    shown: str
    stamps: tuple[Stamp, ...] = ()


class Entry(Value, frozen=True):
    """One request and the response to it, uncompressed. One that `is_optional` was no model call, and cost nothing.

    `began` and `ended` count from the trial's first request. A stream `is_split` if it was cut within its lines.
    """

    request: Imprint
    status: int
    headers: dict[str, str]
    body: bytes
    is_optional: bool = False
    is_split: bool = False
    began: float = 0.0
    ended: float = 0.0


class Recording(Value, frozen=True):
    """One live trial. Recordings with the same `path` had the same replies and the same end, so one stands for all.

    `places` are its directory and session id, as the responses may repeat them. `ending` has its calls, answers and
    files, and `checks` each check's outcome. `rulings` are the judge's.
    """

    path: str
    entries: tuple[Entry, ...]
    ending: dict[str, Imprint]
    checks: tuple[tuple[str, str], ...]
    rulings: tuple[Ruling, ...] = ()
    places: dict[str, str] = field(default_factory=dict)
    model_seconds: float = 0.0


class CaseRecordings(Value, frozen=True):
    """`paths` has that of each of the case's last trials, oldest first, and `recordings` one for each distinct path."""

    fingerprint: str
    paths: tuple[str, ...]
    recordings: tuple[Recording, ...]


class Surroundings(Value, frozen=True):
    """Digests of the agent's `variables`, and of configuration `files` if a model's server was local.

    A variable whose value holds a secret, or that the suite says varies, has an empty one.
    """

    variables: dict[str, str]
    files: dict[str, str] | None = None


class SuiteRecordings(Value, frozen=True):
    """What all cases share: the names of the variables that held model `keys`, and the calls made in `loading`.

    Requests carried the `used_keys`. The others may be needed to make a client.
    """

    keys: tuple[str, ...] = ()
    loading: tuple[Entry, ...] = ()
    used_keys: tuple[str, ...] = ()
    surroundings: Surroundings | None = None
