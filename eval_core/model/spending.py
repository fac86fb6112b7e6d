"""What a run spent on models, over every attempt on either commit."""

from collections import Counter
from collections.abc import Iterable

from msgspec import field
from msgspec.structs import astuple

from eval_core.model.value import Value


class ModelUse(Value, frozen=True):
    """Of its `calls`, the `uncounted` came with no tokens, and the `unpriced` with tokens but no price."""

    calls: int = 0
    tokens: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    dollars: float = 0.0
    uncounted: int = 0
    unpriced: int = 0

    @property
    def priced(self) -> int:
        return self.calls - self.uncounted - self.unpriced

    def __add__(self, other: "ModelUse") -> "ModelUse":
        return ModelUse(*[ours + theirs for ours, theirs in zip(astuple(self), astuple(other), strict=True)])


class Spending(Value, frozen=True):
    """`models` holds the calls that were seen first-hand. The agent itself told of `reported_tokens` more.

    `unseen_trials` had a turn in which no call was seen. `unobserved` has the trials that each known reason touched.
    """

    models: dict[str, ModelUse] = field(default_factory=dict)
    reported_tokens: int = 0
    unseen_trials: int = 0
    unobserved: dict[str, int] = field(default_factory=dict)

    @property
    def total(self) -> ModelUse:
        return sum(self.models.values(), ModelUse())

    @property
    def unpriced_models(self) -> list[str]:
        return [name for name, use in self.models.items() if use.unpriced]

    @property
    def missed_calls(self) -> bool:
        return bool(self.reported_tokens or self.unseen_trials or self.unobserved)


def total_spending(parts: Iterable[Spending | None]) -> Spending | None:
    if not (known := [part for part in parts if part]):
        return None
    models: dict[str, ModelUse] = {}
    for name, use in (item for part in known for item in part.models.items()):
        models[name] = models.get(name, ModelUse()) + use
    return Spending(
        models,
        sum(part.reported_tokens for part in known),
        sum(part.unseen_trials for part in known),
        dict(sum((Counter(part.unobserved) for part in known), Counter[str]())),
    )
