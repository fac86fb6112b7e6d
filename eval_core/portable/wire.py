"""What goldgate and its workers say to each other. A message is one line: its type's name, then its fields as JSON."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple, Optional, Union

from eval_core.portable.calls import Gaps, ReportedReply, ToolCall, Usage
from eval_core.portable.failure import Failure
from eval_core.portable.layout import ProjectCopy
from eval_core.portable.tool_facts import ToolFacts
from eval_core.portable.validator_facts import ValidatorFacts

MAX_TRIAL_BYTES = 32 << 20
LINGER_SECONDS = 2

# Sent alone, with file descriptors: to the server, to preload or make a keeper; to a keeper, to start or end a host.
LAUNCH, KILL, PRELOAD = b"L", b"K", b"P"

# ("import", a module, its file), ("set", a variable, its value or None), or ("setup", a label, the variables it sets)
Step = tuple[Literal["import", "set", "setup"], str, Optional[str]]


class Trust(NamedTuple):
    """The proxy's `authority`, in PEM. `public_roots` and `bundles` are files of certificates."""

    authority: str
    public_roots: list[str]
    bundles: list[str]


class Route(NamedTuple):
    """The way to one port of the proxy. Where there is a proxy, this is the first message to each host."""

    port: int
    variables: dict[str, str]
    needs_requests_bundle: bool


class Briefing(NamedTuple):
    """What a worker is told of the suite, once. `moved` is a checkout, and the copy of another commit in its place.

    Under `goldgate try`, a debugger can borrow the `terminal` at that address.
    """

    agent: dict[str, Any]
    root: str
    moved: tuple[str, str] | None
    workspace: dict[str, str | None]
    modules: list[str]
    mocked: list[str]
    forbidden: list[str]
    startup_sec: float
    spawns: bool
    scratch: str = ""
    proxy: tuple[Route, Trust] | None = None
    terminal: str = ""
    project: ProjectCopy | None = None


# Requests to a host. Each is answered by the message after it, or by `Failed`.


class Probe(NamedTuple):
    """Load everything once, so that a problem is reported once and before any trial. With no `case`, not the agent."""

    case: str | None
    validators: list[str]


class Probed(NamedTuple):
    """`tools` are those in `agent.tools`."""

    validators: dict[str, ValidatorFacts]
    tools: dict[str, ToolFacts]


class Begin(NamedTuple):
    """Start a trial: a clean directory, the setup function, the agent loaded, and these mocks and bans.

    Where that takes no time it `is_instant`, and only a failure is answered. `history` and `input` are the case's.
    """

    case: str
    mocks: dict[str, list[dict[str, Any]]]
    forbidden: list[str]
    is_instant: bool
    session: str
    history: list[dict[str, Any]]
    input: dict[str, Any] | None


class Begun(NamedTuple):
    pass


class TakeTurn(NamedTuple):
    """Ask the agent, then read these files of the workspace. If it `may_raise`, its own error ends the turn as an
    answer would.
    """

    prompt: Any
    files: list[str]
    may_raise: bool = False


class TurnTaken(NamedTuple):
    """`reported_calls` are those in the agent's result. `answer_is_data` is false if JSON could only approximate it."""

    answer: Any
    answer_is_data: bool
    reported_calls: tuple[ToolCall, ...] | None
    tracked_tools: tuple[str, ...] | None
    watched_tools: tuple[str, ...]
    gaps: Gaps | None
    model_calls: tuple[ReportedReply, ...]
    usage: Usage | None
    seconds: float
    files: dict[str, str | None]
    error: Failure | None = None


class Validate(NamedTuple):
    """Within a trial, the validator gets that `turn`'s answer as the very object that the agent returned."""

    reference: str
    expected: Any
    trace: dict[str, Any]
    turn: int


class Validated(NamedTuple):
    value: Any


class NoteImports(NamedTuple):
    """From now on. It has no answer."""


class ListImports(NamedTuple):
    pass


class Imports(NamedTuple):
    steps: tuple[Step, ...]


class Failed(NamedTuple):
    failure: Failure


# A host sends these as they happen, so that a trial that is killed keeps them.


class Born(NamedTuple):
    pid: int
    directory: str


class CallBegan(NamedTuple):
    """`alias` is the function's own name, which a framework may report in place of the map's."""

    number: int
    call: ToolCall
    alias: str


class CallRenamed(NamedTuple):
    """The tool itself got the arguments under other names than its signature suggested."""

    number: int
    args: Any


class CallEnded(NamedTuple):
    """A generator sends one at its first item too, which a later one replaces."""

    number: int
    result: Any
    failed: bool
    seconds: float


class CallSpotted(NamedTuple):
    """The code of a banned tool that is not tracked began to run."""

    call: ToolCall


class Refused(NamedTuple):
    """The agent was stopped from running what could not be tracked or mocked, so the trial cannot be judged."""

    summary: str
    detail: str


class Lingering(NamedTuple):
    """The agent has answered but left work running, which gets `LINGER_SECONDS`. Or that work stays `for_good`."""

    for_good: bool


class LeftRunning(NamedTuple):
    """A turn left work running. That says nothing about its trial, but no later trial may share the host with it."""


class Dialled(NamedTuple):
    """The project's code made a connection that is not to the proxy."""

    host: str
    port: int


class VariableSet(NamedTuple):
    """It may be a secret."""

    name: str
    value: str


# With the server and the keepers.


class Ready(NamedTuple):
    pass


class Preload(NamedTuple):
    steps: list[Step]


class Preloaded(NamedTuple):
    """`unsafe` is the index of the step at which the server gave up, after which it must not be used."""

    unsafe: int | None = None
    why: str = ""


class HostEnded(NamedTuple):
    """`trouble` kept the keeper from starting it."""

    status: int
    trouble: str = ""


HostRequest = Union[Probe, Begin, TakeTurn, Validate, NoteImports, ListImports]
CallNews = Union[CallBegan, CallRenamed, CallEnded, CallSpotted]
Answer = Union[Probed, Begun, TurnTaken, Validated, Imports, Failed]
Happening = Union[CallNews, Refused, Lingering, LeftRunning, Dialled, VariableSet]
ToWorker = Union[Briefing, Route, Preload, HostRequest]
FromWorker = Union[Answer, Happening, Born, Ready, Preloaded, HostEnded]
