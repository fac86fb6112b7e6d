"""What the weighing is told, and what it answers."""

from typing import Literal, NamedTuple

from msgspec import Struct

from eval_core.model.tally import Tally

Stage = Literal["searching", "suspected", "duelling", "settled"]
Conclusion = Literal["nothing found", "worse", "cleared", "undecided"]
Story = Literal["cases", "capability", "everything"]

NO_TRIALS = Tally()
# A suite has collapsed once it keeps less than this share of its pass rate.
LEAST_SHARE_KEPT = 0.5


class Contender(Struct, frozen=True):
    """One compared case. The trials of the duel's pairs are counted in `proof` and `control` too."""

    record: Tally = NO_TRIALS
    capability: str | None = None
    search: Tally = NO_TRIALS  # this change, until it was suspected
    proof: Tally = NO_TRIALS  # this change, since then
    control: Tally = NO_TRIALS  # the base commit, during this run
    lost: int = 0  # pairs in which only the base passed
    won: int = 0  # pairs in which only this change passed
    base_can_run: bool = True
    base_may_clear: bool | None = None  # None until the base has run the case; after that, None means no
    is_edited: bool = False  # the record is of another version of the case, so only never passing counts

    @property
    def now(self) -> Tally:
        return self.search + self.proof if self.proof.trials else self.search

    @property
    def answers_to_record(self) -> bool:
        """Whether it is known that the base cannot excuse a fall from the record."""
        is_known = self.base_may_clear is not None or self.control.trials > 0
        return self.record.trials > 0 and (not self.base_can_run or (is_known and not self.base_may_clear))


class Terms(Struct, frozen=True):
    budget: int  # about what an innocent change costs, in calls
    calls: int = 0  # so far, on both commits, and on cases that are not contenders too
    waves: int = 0  # so far
    has_base: bool = False  # whether a base commit can be asked
    has_record: bool = True
    share: float = 1.0  # of the allowance of false blocks: 1 / N for one of N shards
    names_all: bool = False  # a recording run goes on after the first proof, until every culprit is named


class Ask(NamedTuple):
    """The next trials of one case. The three add up: a pair is not counted in `change` or `base`."""

    change: int = 0
    base: int = 0
    pairs: int = 0

    @property
    def calls(self) -> int:
        return self.change + self.base + 2 * self.pairs


Wave = dict[int, Ask]  # by index among the contenders


class Assessment(Struct, frozen=True):
    """It is "settled" exactly when it has a conclusion, and exactly when its wave is empty.

    A "suspected" change is being tried against the record alone, and a "duelling" one against the base too.
    "cleared" means that it was suspected and the base did no better. "undecided" means that the trials ran out on a
    strong suspicion, and must not pass.
    """

    stage: Stage
    odds: float  # of "worse" against "unchanged", by the record and the base's trials
    wave: Wave = {}
    conclusion: Conclusion | None = None
    duel_odds: float = 1.0  # what the bet against this change has made of a stake of 1
    leans_against: bool = False  # the record and the duel both point at the change, and the base has not fallen
    proved_by: Literal["duel", "record"] | None = None
    is_drift: bool = False  # cleared, and both commits are worse than the record; otherwise it was luck
    is_collapse: bool = False  # undecided, since both commits pass too little to be told apart
    rematch: Wave = {}  # when worse: the pairs with which the duel would have gone on
    story: Story | None = None  # when worse or undecided, as are the next two
    capability: str | None = None
    culprits: tuple[int, ...] = ()  # indices; a wider story may have some too, which are worse beyond doubt
