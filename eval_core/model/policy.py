"""What a suite asks of the gate."""

from typing import Annotated, Literal

from msgspec import Meta

from eval_core.model.case import Count, Severity, Strict, Text

Rate = Annotated[float, Meta(ge=0, le=1)]

WHOLE_SUITE = "suite"
GATE = "gate"
RELEASE = "release"
# Not among the keywords, which no case may be named: a suite that does not gate cost may have such a case.
COST = "cost"
ACCEPT_KEYWORDS = (WHOLE_SUITE, GATE, RELEASE)
REASON_TO_FILL_IN = "YOUR REASON"


class Policy(Strict, frozen=True):
    """Thresholds. All but `max_cost_increase` hold whatever the baseline says."""

    min_pass_rate: Annotated[
        Rate | dict[str, Rate] | None, Meta(description="For the suite, or by capability (`suite` is all cases).")
    ] = None
    max_failures: dict[Severity, Count] | None = None
    new_failures: Literal["block", "allow"] = "block"
    max_cost_increase: Annotated[
        Annotated[float, Meta(ge=0, le=1000)] | None,
        Meta(description="Block when a round costs this much more than on the baseline: 0.5 is half as much again."),
    ] = None
    budget: Annotated[
        Annotated[int, Meta(ge=1, le=1_000_000)] | None,
        Meta(description="About how many calls of the agent an innocent change costs. More catch smaller regressions."),
    ] = None

    @property
    def failure_limits(self) -> dict[Severity, int]:
        return {"critical": 0, **(self.max_failures or {})}

    @property
    def minimum_rates(self) -> dict[str, float]:
        if self.min_pass_rate is None:
            return {}
        return self.min_pass_rate if isinstance(self.min_pass_rate, dict) else {WHOLE_SUITE: self.min_pass_rate}


class Accept(Strict, frozen=True):
    """An intended change. It counts only while the baseline does not hold this same entry."""

    what: Annotated[Text, Meta(description="A case's name, or gate, suite, cost or release.")]
    why: Text
