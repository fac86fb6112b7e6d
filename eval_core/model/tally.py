"""How a case did: in this run, on the base commit, and on the recorded branch."""

from eval_core.model.value import Value


class Tally(Value, frozen=True):
    passes: int = 0
    trials: int = 0

    @property
    def failures(self) -> int:
        return self.trials - self.passes

    @property
    def rate(self) -> float:
        return self.passes / self.trials if self.trials else 0.0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.passes + other.passes, self.trials + other.trials)


class Control(Tally, frozen=True):
    """How the base commit did, during this run. It has no trials where it lacks the case."""

    timeouts: int = 0
    pairs: int = 0  # of its trials, those beside one of this change
    lost: int = 0  # pairs in which only the base commit passed
    won: int = 0  # pairs in which only this change passed
    tied: int = 0  # pairs in which both did

    def __bool__(self) -> bool:
        return self.trials > 0


class Audit(Value, frozen=True):
    """Whether the base commit `can_run` a case as the same case.

    `why_not_clear` is empty if it is shown to behave as when it was recorded. Otherwise it ends the sentence
    "The base commit could not show whether this is drift: ...".
    """

    can_run: bool = True
    why_not_clear: str = ""


class Record(Value, frozen=True):
    """A case's recent trials on the recorded branch.

    `history` has a word for each recorded run, oldest first, with a 1 or a 0 for each round. Trials that were chosen
    by outcome give no rate, and are a + or a -. Earlier releases kept those in `extra`, and wrote a single word.
    """

    history: str = ""
    extra: Tally = Tally()

    @property
    def pushes(self) -> int:
        return len(self.history.split())

    @property
    def unbiased(self) -> Tally:
        passes = self.history.count("1")
        return Tally(passes, passes + self.history.count("0"))

    @property
    def tally(self) -> Tally:
        history, extra = self.history, self.extra
        passes = history.count("1") + history.count("+") + extra.passes
        return Tally(passes, len(history) - history.count(" ") + extra.trials)
