"""All that was seen of one trial, with nothing shortened. See docs/report-format.md."""

from typing import Any, Literal

from msgspec import field

from eval_core.model.model_call import ModelCall
from eval_core.model.value import Value
from eval_core.portable.calls import Gaps, ToolCall, Usage
from eval_core.portable.failure import Failure


class TurnTrace(Value, frozen=True):
    """`tool_calls` is None when they cannot be seen, which is not the same as no calls. An absent file is None.

    Calls of the `tracked_tools` were seen whatever the result shows. With `tracker_only`, the result shows no calls,
    so no others could be but of the `offered_tools`, each with its parameters, which a model was seen to be offered,
    and of the banned `watched_tools`, which are a framework's. A turn that is not `finished` was cut off, and holds
    what was seen until then.

    `spotted_calls` are of banned tools that are not tracked. They may repeat `tool_calls`, so only bans look at them.

    `model_calls` were seen first-hand if they have an `api`. `unobserved` says why there may have been others.

    In a turn that expects one, an `error` that the agent raised stands in for its answer.
    """

    prompt: Any
    answer: Any = None
    answer_is_data: bool = True
    tool_calls: tuple[ToolCall, ...] | None = None
    spotted_calls: tuple[ToolCall, ...] = ()
    tracked_tools: tuple[str, ...] | None = None
    tracker_only: bool = False
    offered_tools: dict[str, tuple[str, ...] | None] | None = None
    watched_tools: tuple[str, ...] = ()
    gaps: Gaps | None = None
    model_calls: tuple[ModelCall, ...] = ()
    unobserved: str = ""
    usage: Usage | None = None
    seconds: float = 0.0
    files: dict[str, str | None] = field(default_factory=dict)
    finished: bool = True
    error: Failure | None = None


class Ruling(Value, frozen=True):
    """What a validator or the judge said of the checks at `place` in `Case.all_checks`.

    `question` is a digest of who was asked what, to tell whether the ruling still stands once the suite has changed.
    Of several rubrics, the judge was asked about the one at `index`.
    """

    check: Literal["validator", "judge"]
    place: int
    question: str
    value: Any = None
    reason: str = ""
    failure: Failure | None = None
    index: int = 0


class Trace(Value, frozen=True):
    """With a `failure`, the trial broke off: in its last turn or, with no turns, before the agent was asked.

    `left_running` says that work of the agent's outlasted the wait for it. `other_calls` are the model calls outside
    the turns: made while the agent was loaded, by validators, and by the judge.

    `history` and `input` are what the case handed to the agent beside its prompts.
    """

    turns: tuple[TurnTrace, ...] = ()
    failure: Failure | None = None
    rulings: tuple[Ruling, ...] = ()
    log: str = ""
    left_running: bool = False
    other_calls: tuple[ModelCall, ...] = ()
    history: tuple[dict[str, Any], ...] = ()
    input: dict[str, Any] | None = None

    @property
    def seconds(self) -> float:
        return sum([turn.seconds for turn in self.turns])

    @property
    def seen_calls(self) -> list[ToolCall]:
        """Of the turns whose calls could be seen."""
        return [call for turn in self.turns for call in turn.tool_calls or ()]
