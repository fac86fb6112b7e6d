"""A run: all that the gate needs to plan trials and to decide."""

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, field

from eval_core.model.bill import Bill
from eval_core.model.case import Quarantine, Severity, Triage
from eval_core.model.policy import Accept, Policy
from eval_core.model.spending import Spending
from eval_core.model.tally import Audit, Control, Record, Tally
from eval_core.model.trial import FailureReason, Trial
from eval_core.model.value import Value

Mode = Literal["check", "record", "release"]
CaseStatus = Literal["passed", "failed", "flaky", "error", "skipped"]
Moment = Annotated[datetime, Meta(tz=True)]


class Cost(Value, frozen=True):
    """Of one trial of a case, or of one round of a suite."""

    seconds: float = 0.0
    tool_calls: float = 0.0
    tokens: float = 0.0


class Replay(Value, frozen=True):
    """How a case stands to its recordings, of so many `trials`. In a recording run, those that it keeps.

    `why_live` is what kept them from standing in for it, in a phrase, and `lines` show that as a diff. In a recording
    run, that is what varies from one trial to the next. The difference `is_late` if some of a recording had been used.
    `unmeasured` are checks that a replay cannot make.
    """

    trials: int = 0
    why_live: str = ""
    lines: str = ""
    is_late: bool = False
    unmeasured: tuple[str, ...] = ()


class Showing(Value, frozen=True, kw_only=True):
    """How a case did in the baseline's own run, which is what it keeps if it is the same as main.

    `differs` says in a phrase how the case is no longer the one that was recorded. `message` is why it failed.
    """

    replay: Replay
    status: CaseStatus
    differs: str = ""
    was_quarantined: bool = False
    failure_is_confirmed: bool = False
    failure_reason: FailureReason | None = None
    message: str = ""
    tools: tuple[str, ...] = ()


class Prior(Value, frozen=True):
    """What the baseline knows of a case. It is `pending` if the baseline is a base commit that is run on the spot,
    and then only its trials show whether the case uses the `other_mocks` that this change gives it.

    A case that regressed on the branch keeps its `last_good` record, which is empty if it never had one. `fails_by`
    says how an unreliable case fails there, and `tools` are those that it has called. `bills` are of its last trials.
    It has a `showing` only if the baseline tried to keep recordings of it.
    """

    name: str
    record: Record
    edited: bool = False
    pending: bool = False
    cost: Cost | None = None
    example: Trial | None = None
    last_good: Record | None = None
    fails_by: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    bills: tuple[Bill, ...] = ()
    showing: Showing | None = None
    other_mocks: tuple[str, ...] = ()


class Regrading(Value, frozen=True):
    """How a case did as it was saved, and how many of those trials today's checks grade otherwise.

    With `needs_run`, the reason why its saved traces say nothing about the case as it is today.
    It is `accepted` by an entry that the saved run's suite did not have.
    """

    saved: Tally = Tally()
    changed_trials: int = 0
    needs_run: str = ""
    accepted: bool = False


class EarlierMessage(Value, frozen=True):
    """A message of a case's `history`."""

    role: str
    text: str


class CaseRun(Value, frozen=True, kw_only=True):
    """`fingerprint` changes with anything that decides whether a trial passes, and `definition` says what that is.

    `forbidden` are the names that it bans, and `fixtures` the files that a critical case rests on.
    `prompt` joins those of its `turns`, if it has several. `history` is the end of one with `history_length` messages.
    """

    name: str
    severity: Severity
    fingerprint: str
    first_fingerprint: str | None = None
    definition: str = ""
    forbidden: tuple[str, ...] = ()
    fixtures: tuple[str, ...] = ()
    capability: str | None = None
    tags: tuple[str, ...] = ()
    description: str = ""
    prompt: str = ""
    turns: tuple[str, ...] = ()
    input: str = ""
    history: tuple[EarlierMessage, ...] = ()
    history_length: int = 0
    file: str = ""
    line: int = 0
    position: int = 0
    min_trials: int = 1
    strict: bool = False
    skip: str | None = None
    quarantine: Quarantine | None = None
    triage: Triage | None = None
    metadata: dict[str, Any] | None = None
    before: Prior | None = None
    control: Control | None = None
    audit: Audit | None = None
    regrading: Regrading | None = None
    replay: Replay | None = None
    attempts: tuple[Trial, ...] = ()

    @property
    def base_can_run(self) -> bool:
        """Until it has said otherwise."""
        return (self.audit is None or self.audit.can_run) and (self.control is None or self.control.trials > 0)


class Edit(Value, frozen=True):
    """A difference between the suite and the baseline's. A `guarded` one blocks unless `what` is accepted.

    `earlier` is the baseline's name for a case that the edit takes out of the gate. An edit `is_this_changes`
    once the base commit has been seen not to have it. One that `awaits_base` is guarded if the base commit, run on
    the spot, passes the case or, if the edit is of `mocks`, calls one of them.
    """

    what: str
    text: str
    guarded: bool = False
    earlier: str | None = None
    is_this_changes: bool = False
    awaits_base: bool = False
    mocks: tuple[str, ...] = ()
    control: Control | None = None


# The names of the tools that a model was offered in one request.
Menu = tuple[str, ...]
MOST_MENUS = 500


class KnownTools(Value, frozen=True):
    """The names in `agent.tools`, those that cases expect, and those that recorded runs called or were offered."""

    tracked: tuple[str, ...] = ()
    expected: tuple[str, ...] = ()
    called: tuple[str, ...] = ()
    menus: tuple[Menu, ...] = ()


class Pricing(Value, frozen=True):
    """The suite's `capture`, as far as it decides what a trial costs. `is_gated` if a rule or a check rests on that."""

    is_captured: bool = True
    prices: dict[str, tuple[float, float]] = field(default_factory=dict)
    is_gated: bool = False


class Point(Value, frozen=True):
    """One recorded run in the trend. It `restarts` if every record began afresh with it.

    `tokens` and `dollars` are what one trial of every case took.
    """

    created: Moment
    rate: float
    commit: str | None = None
    restarts: bool = False
    routes: tuple[str, ...] = ()
    tokens: float | None = None
    dollars: float | None = None


class OpenRegression(Value, frozen=True):
    """A regression of a case, or of the whole suite, that was recorded and is neither fixed nor accepted."""

    what: str
    rate_before: float
    commit: str | None = None


class Origin(Value, frozen=True):
    """Where a baseline came from. `commits_behind` counts the unrecorded commits between it and the base."""

    label: str = "the baseline"
    commits_behind: int = 0
    is_live: bool = False


class Baseline(Value, frozen=True, kw_only=True):
    """What the baseline knows of the suite as a whole. Changes that it has not recorded added the `accepted_since`."""

    origin: Origin
    created: Moment
    commit: str | None = None
    accepted: tuple[Accept, ...] = ()
    accepted_since: tuple[Accept, ...] = ()
    tools: KnownTools | None = None
    trend: tuple[Point, ...] = ()
    open_regressions: tuple[OpenRegression, ...] = ()
    pricing: Pricing | None = None
    recordings: str | None = None
    models: tuple[str, ...] = ()


class Shard(Value, frozen=True):
    index: int
    count: int


class Obstacle(Value, frozen=True):
    """Why a run could not judge its cases."""

    reason: str
    detail: str = ""
    in_agent: bool = False


class Run(Value, frozen=True, kw_only=True):
    """`cases` are the selected ones, of `suite_size` in all. `harness` changes with the agent's `settings`.

    `files` has a digest of each file that trials use, and `fixtures` are those that every critical case rests on.
    A shard's `sources` change with the suite and with uncommitted code. A recording run's `routes` are digests of the
    endpoints, models and settings that its agent used. `models` answered this change's agent, the busiest first.
    `menus` are kept only for a suite that forbids tools.

    A run stays `sharded` once its shards are merged, though it is no longer one `shard`, and has a `shard_count`.
    A report cannot ask the base commit, but says whether its run `had_base`.
    """

    suite: str
    created: Moment
    mode: Mode
    suite_size: int
    suite_name: str | None = None
    commit: str | None = None
    harness: str = ""
    settings: str = ""
    files: dict[str, str] = field(default_factory=dict)
    fixtures: tuple[str, ...] = ()
    tools: KnownTools | None = None
    menus: tuple[Menu, ...] = ()
    sources: str = ""
    routes: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    seconds: float = 0.0
    least_trials: int = 1
    partial: bool = False
    shard: Shard | None = None
    sharded: bool = False
    shard_count: int = 1
    introduces_suite: bool = False
    regraded: bool = False
    policy: Policy = Policy()
    accept: tuple[Accept, ...] = ()
    baseline: Baseline | None = None
    edits: tuple[Edit, ...] = ()
    obstacles: tuple[Obstacle, ...] = ()
    base_calls: int = 0
    waves: int = 0
    pricing: Pricing | None = None
    spending: Spending | None = None
    can_ask_base: bool = False
    had_base: bool = False
    cases: tuple[CaseRun, ...]

    @property
    def has_base(self) -> bool:
        return self.can_ask_base or self.had_base

    @property
    def records(self) -> bool:
        return self.mode != "check" and not self.regraded

    def is_quarantined(self, case: CaseRun) -> bool:
        return case.quarantine is not None and self.created.date() <= case.quarantine.until

    def is_same(self, case: CaseRun) -> bool:
        """Main's recordings stood in for the case, so it has no trials."""
        if (replay := case.replay) is None or case.attempts or case.skip or self.mode != "check":
            return False
        return replay.trials > 0 and not replay.why_live and bool(case.before and case.before.showing)

    @property
    def models_that_ran(self) -> tuple[str, ...]:
        """With those whose recorded answers were replayed."""
        replayed = self.baseline.models if self.baseline and any(map(self.is_same, self.cases)) else ()
        return tuple(dict.fromkeys([*self.models, *replayed]))

    @property
    def live_accepts(self) -> tuple[Accept, ...]:
        """Those that this change adds."""
        if self.baseline is None:
            return ()
        spent = {*self.baseline.accepted, *self.baseline.accepted_since}
        return tuple(entry for entry in self.accept if entry not in spent)

    @property
    def inherited_accepts(self) -> tuple[Accept, ...]:
        return self.baseline.accepted_since if self.baseline else ()

    @property
    def is_ahead_of_baseline(self) -> bool:
        """The base commit is newer than the baseline, so a difference from that may not be this change's."""
        return self.baseline is not None and bool(self.baseline.origin.commits_behind or self.baseline.accepted_since)

    @property
    def record_may_blame_others(self) -> bool:
        """The branch answers for its unrecorded commits, but a pull request does not."""
        return self.mode == "check" and self.is_ahead_of_baseline

    @property
    def is_repriced(self) -> bool:
        before = self.baseline and self.baseline.pricing
        return bool(before and self.pricing and before.prices != self.pricing.prices)

    @property
    def unaccepted_edits(self) -> tuple[Edit, ...]:
        """Those that block. A release is judged on what its branch has already accepted."""
        accepted = {entry.what for entry in self.live_accepts}
        guarded = tuple(edit for edit in self.edits if edit.guarded and edit.what not in accepted)
        return () if self.mode == "release" else guarded
