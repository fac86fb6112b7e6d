"""What a run may still spend."""

from eval_core.errors import CannotJudge
from eval_core.model.text import dollars, quote
from eval_core.runner.meter import Meter

# A few cases may need no model. After this many trials with no call seen, the calls are going elsewhere.
MOST_TRIALS_UNSEEN = 20


class Budget:
    """The agent calls that a run may still make, and the dollars that its `meter` may come to show.

    A shard may spend only its `share` of the dollars, since it cannot know what the others spend.
    """

    def __init__(self, most: int | None, most_dollars: float | None = None, share: float = 1) -> None:
        self.most = most
        self.spent = 0
        self.meter = Meter()
        self._most_dollars = most_dollars
        self._share = share
        self._refusal = ""

    def take(self) -> bool:
        if self.most is not None and self.spent >= self.most:
            self._refusal = f"the run reached its cap of {self.most:,} agent calls"
        elif self._most_dollars is not None and not self._refusal:
            self._refusal = self._why_unenforceable(MOST_TRIALS_UNSEEN) or self._reached(self._most_dollars)
        self.spent += not self._refusal
        return not self._refusal

    def exhausted(self) -> CannotJudge:
        """Why `take` refused."""
        return CannotJudge(self._refusal)

    def require_enforced(self) -> None:
        """Asked at the end too, since a small run starts all its trials before any has shown what it costs."""
        if self._most_dollars is not None and (reason := self._why_unenforceable(most_unseen=1)):
            raise CannotJudge(reason)

    def _reached(self, cap: float) -> str:
        # A call with no counts, as when a timeout cut it off, is taken to cost what the model's others did.
        spent = sum(use.dollars * use.calls / use.priced for use in self.meter.models.values())
        if spent < cap * self._share:
            return ""
        if self._share < 1:
            return f"a shard reached its {dollars(cap * self._share)} of the run's cap of {dollars(cap)}"
        return f"the run reached its cap of {dollars(cap)}"

    def _why_unenforceable(self, most_unseen: int) -> str:
        meter = self.meter
        if unpriced := [name for name, use in meter.models.items() if use.unpriced]:
            why = f"there is no price for {quote(unpriced[0])}; add it to `capture.prices`"
        elif uncounted := [name for name, use in meter.models.items() if not use.priced]:
            why = f"the replies of {quote(uncounted[0])} have no token counts; have the agent ask for them"
        elif meter.unobserved:
            why = next(iter(meter.unobserved))
        elif meter.trials >= most_unseen and not meter.has_seen_the_agent:
            why = "none of the agent's model calls were observed"
        elif meter.reported_tokens:
            why = "the agent reports tokens of model calls that were not observed"
        else:
            return ""
        return f"`limits.max_cost` cannot be enforced: {why}"
