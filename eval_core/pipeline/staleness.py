"""Why a saved trace cannot stand in for a trial of the case as it is today."""

from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from os.path import basename

from eval_core.model.case import Case
from eval_core.model.policy import GATE
from eval_core.model.run import CaseRun, Edit, Run
from eval_core.model.suite import Suite
from eval_core.model.text import quote
from eval_core.portable.validator_facts import ValidatorFacts
from eval_core.store.traces import Given, SavedTrace

_INPUTS = {
    "prompts": "its prompt, input, history or turns changed",
    "mocks": "its mocks changed",
    "agent": "the `agent` settings changed",
    "workspace": "the files in `workspace` changed",
}


class NeedsRun(Exception):
    """Its text reads on from the case's name."""


def require_same_input(given: Given, saved: SavedTrace) -> None:
    for part, reason in _INPUTS.items():
        if getattr(given, part) != getattr(saved.given, part):
            raise NeedsRun(reason)
    failure = saved.trace.failure
    if failure and failure.kind == "timeout" and given.timeout_sec > saved.given.timeout_sec:
        raise NeedsRun("a trial timed out, and `timeout_sec` is longer now")
    if failure and failure.kind == "exception" and given.expects_error and not saved.given.expects_error:
        raise NeedsRun("a trial broke off at an error that was not expected then, so its end was not kept")


def require_same_prices(case: Case, saved: Run, today: Run) -> None:
    if _capture_changed(saved, today) and any(checks.max_cost for checks in case.all_checks):
        raise NeedsRun("`capture` changed, and its saved calls were priced as it was")


def _capture_changed(saved: Run, today: Run) -> bool:
    then, now = saved.pricing, today.pricing
    return bool(then and now and (then.is_captured, then.prices) != (now.is_captured, now.prices))


def is_as_replayed(case: CaseRun, earlier: CaseRun, saved: Run, today: Run) -> bool:
    """A case that was the same as main left no trace, so it stands only while nothing that grades it has changed."""
    then, now = (
        (one.fingerprint, one.severity, one.min_trials, run.is_quarantined(one), run.harness)
        for one, run in ((earlier, saved), (case, today))
    )
    # Without the agent, its setup function is not loaded.
    has_same_files = today.files.items() <= saved.files.items()
    return then == now and has_same_files and not _capture_changed(saved, today)


def require_evidence(case: Case, saved: SavedTrace) -> None:
    if saved.redacted:
        raise NeedsRun("a secret was redacted from its trace, so changed checks would not see what the agent did")
    wanted = [name for checks in case.all_checks for name in checks.expected_files or ()]
    for turn in saved.trace.turns if saved.trace.failure is None else ():
        if unread := [name for name in wanted if name not in turn.files]:
            raise NeedsRun(f"the file {quote(unread[0])} was not kept, since no check looked at it then")


def require_no_stragglers(case: CaseRun, earlier: CaseRun, saved: SavedTrace) -> None:
    """Work that outlasts a trial is searched only for the tools that were forbidden then."""
    if saved.trace.left_running and (new := [name for name in case.forbidden if name not in earlier.forbidden]):
        raise NeedsRun(f"the agent left work running that may have gone on to call {quote(new[0])}")


def link_to_trial(reference: str, facts: ValidatorFacts, suite: Suite, tools: Collection[str]) -> str | None:
    """Something that the validator uses, and by which it may call a tool or see what a trial left behind."""
    home, agent = reference.partition(":")[0], suite.agent
    shared = {name.partition(":")[0] for name in (agent.python, agent.tools, agent.setup) if name}
    links = [*({home} & shared), *(name for name in facts.functions if name in tools), *facts.reach]
    return links[0] if links else None


def changed_file(named: Iterable[str], texts: list[str], suite: Suite, saved: Run, today: Run) -> str | None:
    """Of the files `named` today, and of those that are gone but that validators with these `texts` would name."""
    unnamed = saved.files.keys() - today.files.keys() - {suite.agent.setup}
    gone = [name for name in unnamed if not (suite.root / name).exists()]
    missed = [name for name in gone if any(fnmatchcase(basename(name), basename(text)) for text in texts)]
    return min((name for name in (*named, *missed) if saved.files.get(name) != today.files.get(name)), default=None)


def overtaken_edits(saved: Run, today: Run) -> set[Edit]:
    """Those whose subject was edited again. Only the baseline could tell whether that undid them."""

    def cases_of(run: Run) -> dict[str, object]:
        return {c.name: (c.fingerprint, c.severity, c.min_trials, c.skip, c.quarantine) for c in run.cases}

    then, now = cases_of(saved), cases_of(today)
    removed = {edit.what for edit in saved.edits if edit.earlier}
    # A partial report says nothing of the cases that it left out.
    known = then.keys() | removed if saved.partial else then.keys() | now.keys()
    edited = {name for name in known if then.get(name) != now.get(name)}
    edited |= {name for name, digest in today.files.items() if saved.files.get(name) != digest}
    edited |= {GATE} if saved.policy != today.policy or _capture_changed(saved, today) else set()
    return {edit for edit in saved.edits if edit.what in edited}
