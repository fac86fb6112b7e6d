"""Adds up what a run spends on models, as it goes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection

from eval_core.model.bill import billable, is_free, model_of, unseen_tokens
from eval_core.model.model_call import ModelCall
from eval_core.model.spending import ModelUse, Spending, total_spending
from eval_core.model.text import printable, shorten, shorten_spans
from eval_core.model.trace import Trace
from eval_core.portable.calls import Usage

# The agent chooses the names of models and hosts, and so how many there are.
MOST_NAMES = 20
LONGEST_NAME = 100
LONGEST_REASON = 400
OTHER_MODELS = "other models"
OTHER_REASONS = "there were other reasons too"


class Meter:
    def __init__(self) -> None:
        self.models: dict[str, ModelUse] = defaultdict(ModelUse)
        self.unobserved = Counter[str]()
        self._answers = Counter[str]()
        self.reported_tokens = 0
        self.trials = 0
        self.has_seen_the_agent = False
        self._unseen_trials = 0

    def add(self, call: ModelCall) -> None:
        """One that was refused, or not seen first-hand, adds nothing."""
        if not billable([call]):
            return
        usage = call.usage or Usage(0)
        self.models[_among(self.models, model_of(call), OTHER_MODELS)] += ModelUse(
            calls=1,
            tokens=usage.total_tokens,
            input_tokens=usage.input_tokens or 0,
            output_tokens=usage.output_tokens or 0,
            dollars=call.cost or 0.0,
            uncounted=int(call.usage is None and call.cost is None),
            unpriced=int(call.usage is not None and call.cost is None),
        )

    def add_trace(self, trace: Trace) -> None:
        """Of one attempt, whether or not it becomes a trial."""
        reasons, is_unseen = set(), False
        for turn in trace.turns:
            seen = [call for call in turn.model_calls if call.api]
            for call in seen:
                self.add(call)
            self.has_seen_the_agent |= bool(seen)
            is_unseen |= not (seen or is_free(turn))
            if turn.usage:
                self.reported_tokens += unseen_tokens(turn)
            if turn.unobserved:
                reasons.add(turn.unobserved)
        for call in trace.other_calls:
            self.add(call)
        for reason in reasons:
            self.unobserved[_among(self.unobserved, reason, OTHER_REASONS)] += 1
        self.trials += bool(trace.turns)
        self._unseen_trials += is_unseen

    def add_answers(self, trace: Trace) -> None:
        """Of a trial of this change. A reply names the model that ran, where a request may name only an alias."""
        for turn in trace.turns:
            for call in turn.model_calls:
                if (name := call.served_by or call.model) and (not call.api or billable([call])):
                    self._answers[_among(self._answers, name, OTHER_MODELS)] += 1

    def models_that_answered(self, redact: Callable[[str], str]) -> tuple[str, ...]:
        busiest_first = sorted(self._answers, key=lambda name: (-self._answers[name], name))
        return tuple(dict.fromkeys(_shown(name, redact) for name in busiest_first))

    def spending(self, redact: Callable[[str], str]) -> Spending:
        """Fit for a report. Names are redacted only now, since a later trial may show what is a secret."""
        parts = [Spending(reported_tokens=self.reported_tokens, unseen_trials=self._unseen_trials)]
        for name, use in self.models.items():
            parts.append(Spending({_shown(name, redact): use}))
        for reason, trials in self.unobserved.items():
            parts.append(
                Spending(unobserved={shorten(shorten_spans(printable(redact(reason))), LONGEST_REASON): trials})
            )
        return total_spending(parts) or Spending()


def _shown(name: str, redact: Callable[[str], str]) -> str:
    return " ".join(printable(redact(name)).split())[:LONGEST_NAME]


def _among(known: Collection[str], name: str, others: str) -> str:
    return name if name in known or len(known) < MOST_NAMES else others
