"""One wave: the trials that the gate asked for at once, of this change and of other commits."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import groupby, zip_longest
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from eval_core.gate.controls import with_controls, with_duels
from eval_core.gate.plan import with_trials
from eval_core.gate.requests import Request
from eval_core.log import log
from eval_core.model.case import Case
from eval_core.model.run import Run
from eval_core.model.text import counted, listed
from eval_core.model.trace import Trace
from eval_core.model.trial import Trial
from eval_core.pipeline.sides import Shared, Side
from eval_core.runner.pool import Slot
from eval_core.runner.scheduler import Assignment, Heat

if TYPE_CHECKING:
    from eval_core.pipeline.replaying import StandIn


class Opponent(NamedTuple):
    """Another commit's version of a case. `seen` is shown each trace, and gives the trial to be kept."""

    side: Side
    case: Case
    seen: Callable[[Trial, Trace], Trial]


class _Ours(NamedTuple):
    """`beside` gets the other trial of its pair, once that has been judged."""

    trial: Trial
    beside: list[Trial]


class Wave:
    """It keeps trials as they end, so that they outlast a run that is cut short.

    `theirs` are all the trials of other commits, each with this change's name for its case.
    """

    def __init__(self, head: Side, shared: Shared) -> None:
        self._head = head
        self._shared = shared
        self._requests: list[Request] = []
        self._heats: list[list[Heat]] = []
        self._ours: dict[str, list[_Ours]] = defaultdict(list)
        self.theirs: list[tuple[str, Trial]] = []
        self._unrunnable: list[str] = []
        self._controls: dict[str, list[Trial]] = {}

    def add(self, request: Request, opponent: Opponent | None = None, stand_in: "StandIn | None" = None) -> None:
        """A case with a `stand_in` is replayed first. Its trial follows at once, so replays fill the model's waits."""
        heats: list[Heat] = []
        if request.purpose == "control" and opponent:
            done = self._controls.setdefault(request.case, [])
            heats = [[self._their(request, opponent, done)] for _ in range(request.trials)]
        elif request.purpose == "control":
            self._unrunnable.append(request.case)
        elif opponent:
            heats = [self._pair(request, opponent, number) for number in range(request.trials)]
        else:
            heats = [[self._our(request, [], stand_in)] for _ in range(request.trials)]
        self._requests.append(request)
        self._heats.append(heats)

    async def run(self) -> None:
        # Round by round, so that a run that is cut short has seen as many cases as it could.
        heats = [heat for each_round in zip_longest(*self._heats) for heat in each_round if heat]
        for purpose, count in Counter(assignment.purpose for heat in heats for assignment in heat).items():
            names = [r.case for r in self._requests if r.purpose == purpose or (r.is_paired and purpose == "control")]
            log.info("Running %s of %s", counted(count, f"`{purpose}` trial"), listed(names))
        self._shared.count(planned=sum(map(len, heats)))
        await self._shared.scheduler.run(heats)

    def added_to(self, before: Run, is_fair: Callable[[str], bool] = lambda name: True) -> Run:
        """The other commit's errors are left out. Where it had no fair chance, only its passes say anything."""
        run = before
        for singles, pairs in self._in_order():
            run = with_duels(with_trials(run, singles), pairs)
        unfair = [name for name, trial in self.theirs if trial.outcome == "failed" and not is_fair(name)]
        controls = {name: done for name, done in self._controls.items() if done}
        run = with_controls(run, controls | {name: [] for name in (*self._unrunnable, *unfair)})
        return replace(run, waves=before.waves + 1, base_calls=before.base_calls + len(self.theirs))

    def _in_order(self) -> Iterator[tuple[dict[str, list[Trial]], dict[str, list[tuple[Trial, Trial]]]]]:
        """A case's trials must join the run in the order in which their traces were kept, paired or not."""
        spells = [[list(spell) for _, spell in groupby(done, lambda o: bool(o.beside))] for done in self._ours.values()]
        for layer in zip_longest(*spells):
            named = [(name, spell) for name, spell in zip(self._ours, layer, strict=True) if spell]
            yield (
                {name: [each.trial for each in spell] for name, spell in named if not spell[0].beside},
                {name: [(each.trial, each.beside[0]) for each in spell] for name, spell in named if spell[0].beside},
            )

    def _pair(self, request: Request, opponent: Opponent, number: int) -> Heat:
        beside: list[Trial] = []
        pair = [self._our(request, beside), self._their(request, opponent, beside)]
        # Going first may be an advantage, so the commits take turns.
        return pair[::-1] if (number + len(self._requests)) % 2 else pair

    def _our(self, request: Request, beside: list[Trial], stand_in: "StandIn | None" = None) -> Assignment:
        head, case = self._head, self._head.cases[request.case]

        async def is_spared(slot: Slot, case: Case) -> bool:
            is_same = stand_in is not None and await stand_in.is_same(slot, case)
            self._shared.count(done=is_same)
            return is_same

        def finished(slot: Slot, trial: Trial, trace: Trace) -> None:
            self._ours[case.name].append(_Ours(trial, beside))
            head.keep(slot, case, trial, trace)
            self._shared.count(done=1)

        return Assignment(head, case, request.purpose, finished, is_spared if stand_in else None)

    def _their(self, request: Request, opponent: Opponent, done: list[Trial]) -> Assignment:
        def finished(_: Slot, trial: Trial, trace: Trace) -> None:
            self.theirs.append((request.case, trial))
            if trial.outcome != "error":
                done.append(opponent.seen(trial, trace))
            self._shared.count(done=1)

        return Assignment(opponent.side, opponent.case, "control", finished)
