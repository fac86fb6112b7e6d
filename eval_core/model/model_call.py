"""One request to a model and its reply, in one form whatever the provider. See docs/report-format.md."""

from typing import Any, Literal

from msgspec import field

from eval_core.model.value import Value
from eval_core.portable.calls import Usage
from eval_core.portable.failure import Failure

Api = Literal["chat", "responses", "anthropic", "gemini", "bedrock", "embeddings"]
UNANSWERED = Failure("outage", "the provider did not answer in time")


class AskedCall(Value, frozen=True):
    """A tool call that a model asked for. The provider itself runs a `hosted` one, so its `result` comes with it."""

    name: str
    args: Any = None
    id: str = ""
    hosted: bool = False
    result: Any = None
    failed: bool = False


class Message(Value, frozen=True):
    """A `tool` message holds one result, of the call with that `call_id` or, where the API has no ids, that `name`."""

    role: Literal["system", "user", "assistant", "tool"]
    text: str = ""
    calls: tuple[AskedCall, ...] = ()
    call_id: str = ""
    name: str = ""
    result: Any = None
    failed: bool = False


class OfferedTool(Value, frozen=True):
    name: str
    description: str = ""
    parameters: Any = None


class ModelCall(Value, frozen=True):
    """With no `api`, it is known only from the agent's result, which shows at most the `model` and the `usage`.

    `model` is the one that was asked for, and `served_by` the one that the reply names. The request may make the model
    call a `forced_tool`. `usage` and `cost`, in dollars, are None where they are unknown.

    `unread` names what was not understood and could have held a tool call. `failure` is the provider's: a refusal, or
    a reply that broke off. A request that is itself at fault has only its `status`, and the provider's `complaint`.

    A failure was `mended` if the agent got a reply by sending the same request again, or by asking another model.

    So that a long conversation is kept once, a call that `continues` an earlier one of its turn leaves out the system
    prompt, the tools and the first `shared` messages, which are as in that one.
    """

    api: Api | None = None
    host: str = ""
    model: str | None = None
    served_by: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    system: str = ""
    tools: tuple[OfferedTool, ...] = ()
    forced_tool: str = ""
    messages: tuple[Message, ...] = ()
    continues: int | None = None
    shared: int = 0
    reply: Message | None = None
    usage: Usage | None = None
    cost: float | None = None
    status: int | None = None
    complaint: str = ""
    failure: Failure | None = None
    mended: Literal["retry", "fallback"] | None = None
    unread: str = ""
    started: float = 0.0
    seconds: float = 0.0
