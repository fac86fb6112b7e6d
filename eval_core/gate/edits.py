"""Every edit made to the suite since the baseline, and which of them must be accepted."""

from collections import defaultdict
from collections.abc import Iterator
from operator import lt
from typing import NamedTuple

from eval_core.gate.differences import Difference, differences
from eval_core.gate.reference import is_reliable
from eval_core.gate.tool_names import disarmed_bans
from eval_core.gate.weighing import default_budget
from eval_core.model.case import SEVERITIES
from eval_core.model.definition import MOCK_PREFIX
from eval_core.model.policy import GATE, WHOLE_SUITE, Policy
from eval_core.model.report import CaseResult, Report
from eval_core.model.run import CaseRun, Edit, Run
from eval_core.model.text import counted, listed, percent, quote

_MOST_NAMED = 3
_UNKNOWN = Difference("", None, None)


class Counterparts(NamedTuple):
    case: CaseRun
    old: CaseResult | None
    changes: list[Difference]


def mocks_among(changes: list[Difference]) -> tuple[str, ...]:
    return tuple(change.key.removeprefix(MOCK_PREFIX) for change in changes if change.key.startswith(MOCK_PREFIX))


def changes_in(case: CaseRun, old: CaseResult | None) -> list[Difference]:
    if old is None or old.fingerprint == case.fingerprint:
        return []
    if not old.definition:  # the first version stored only a fingerprint, and took a validator's in another way
        return [] if old.fingerprint == case.first_fingerprint else [_UNKNOWN]
    called = {*old.tools, *(name for trial in old.attempts for name in trial.tools)}
    return differences(old.definition, case.definition, called) if case.definition else [_UNKNOWN]


def edits_since(
    baseline: Report, run: Run, pairings: list[Counterparts], removed: list[CaseResult]
) -> tuple[Edit, ...]:
    edits = [
        *(edit for pairing in pairings for edit in _case_edits(*pairing)),
        *_shared_edits(pairings),
        *(_taken_out(old.name, old, "was removed") for old in removed),
        *disarmed_bans(run, baseline.tools),
        *_file_edits(baseline, run, pairings),
        *_policy_edits(baseline.policy, run.policy),
        *_budget_edits(baseline.policy, run),
        *_pricing_edits(baseline, run),
        *_settings_edits(baseline, run),
    ]
    return tuple(sorted(edits, key=lambda edit: not edit.guarded))


def _taken_out(name: str, old: CaseResult, how: str, guarded: bool = False) -> Edit:
    passed = old.status == "passed" or (old.record is not None and is_reliable(old.record.tally))
    matters = passed or old.severity == "critical" or old.last_good is not None
    guarded = guarded or (matters and not old.skip)
    return Edit(name, f"{quote(name)} {how}", guarded, old.name, awaits_base=not (guarded or old.attempts or old.skip))


def _weakening(old: CaseResult, changes: list[Difference]) -> list[Difference]:
    return [change for change in changes if change.may_weaken] if old.severity == "critical" else []


def _case_edits(case: CaseRun, old: CaseResult | None, changes: list[Difference]) -> Iterator[Edit]:
    def edit(text: str, guarded: bool = False) -> Edit:
        return Edit(case.name, f"{quote(case.name)} {text}", guarded)

    if old is None:
        yield edit("was added")
        return
    was_critical = old.severity == "critical"
    if case.name != old.name:
        yield edit(f"was renamed from {quote(old.name)}")
    if weakening := _weakening(old, changes):
        how = "; ".join(f"{change.subject} {change.change}" for change in weakening[:_MOST_NAMED] if change.key)
        yield edit(f"is critical and was edited: {how}".removesuffix(": "), guarded=True)
    elif _UNKNOWN in changes:
        yield edit("was edited")
    elif was_critical and not old.attempts and (mocks := mocks_among(changes)):
        text = f"{quote(case.name)} is critical and has other mocks: {listed(list(mocks))}"
        yield Edit(case.name, text, earlier=old.name, awaits_base=not old.skip, mocks=mocks)
    if case.strict != old.strict and "critical" in (case.severity, old.severity):
        yield edit("is now strict" if case.strict else "is no longer strict", was_critical and old.strict)
    if case.severity != old.severity:
        direction = "downgraded" if SEVERITIES.index(case.severity) > SEVERITIES.index(old.severity) else "upgraded"
        yield edit(f"was {direction} from {old.severity} to {case.severity}", was_critical)
    if case.min_trials != old.min_trials:
        is_fewer = case.min_trials < old.min_trials
        yield edit(f"went from {old.min_trials} to {case.min_trials} trials", was_critical and is_fewer)
    if (case.capability, case.tags) != (old.capability, old.tags):
        yield edit("has another capability or other tags")
    if bool(case.skip) != bool(old.skip):
        yield _taken_out(case.name, old, f"is now skipped: {quote(case.skip)}") if case.skip else edit("is run again")
    if case.quarantine and (not old.quarantine or case.quarantine.until > old.quarantine.until):
        how = f"is quarantined until {case.quarantine.until}: {quote(case.quarantine.reason)}"
        yield _taken_out(case.name, old, how, guarded=old.quarantine is not None)
    elif old.quarantine and not case.quarantine:
        yield edit("is out of quarantine")


def _shared_edits(pairings: list[Counterparts]) -> Iterator[Edit]:
    """One notice for each change, however many cases it touches, as one in `defaults` does."""
    touched = defaultdict(list)
    for case, old, changes in pairings:
        for change in changes:
            if old and change.key and change not in _weakening(old, changes):
                touched[f"{change.subject} {change.change}"].append(case.name)
    for text, names in touched.items():
        where = listed(names) if len(names) <= _MOST_NAMED else counted(len(names), "case")
        yield Edit(names[0] if len(names) == 1 else WHOLE_SUITE, f"{text} in {where}")


def _file_edits(baseline: Report, run: Run, pairings: list[Counterparts]) -> Iterator[Edit]:
    """A fixture is part of the exam. Other files of the workspace may be the agent's own, such as its prompts."""
    changed = [name for name, digest in baseline.files.items() if run.files.get(name) != digest]
    if baseline.settings and (added := [name for name in run.fixtures if name not in baseline.files]):
        yield Edit(WHOLE_SUITE, f"fixtures were added: {listed(added)}")
    if not changed:
        return
    critical = [(case.name, set(old.fixtures)) for case, old, _ in pairings if old and old.severity == "critical"]
    shared, others = set(baseline.fixtures), []
    for name in changed:
        if cases := [case for case, fixtures in critical if name in fixtures or name in shared]:
            how = "changed" if name in run.files else "is gone"
            yield Edit(name, f"{quote(name)} {how}, and critical cases rest on it: {listed(cases)}", guarded=True)
        else:
            others.append(name)
    if others:
        yield Edit(WHOLE_SUITE, f"files that trials use were changed or removed: {listed(others)}")


def _settings_edits(baseline: Report, run: Run) -> Iterator[Edit]:
    if run.harness == baseline.harness:
        return
    if not (baseline.settings and run.settings):
        yield Edit(WHOLE_SUITE, "the `agent`, `workspace` or `judge` settings were edited")
        return
    for change in differences(baseline.settings, run.settings):
        yield Edit(WHOLE_SUITE, f"{change.subject} {change.change}")


def _pricing_edits(baseline: Report, run: Run) -> Iterator[Edit]:
    """Where cost is gated, whatever makes the same calls look cheaper loosens the gate."""
    if (old := baseline.pricing) is None or (new := run.pricing) is None:
        return
    if old.is_captured != new.is_captured:
        yield Edit(GATE, f"`capture` was turned {'on' if new.is_captured else 'off'}", old.is_gated and old.is_captured)
    had_no_price = baseline.spending.unpriced_models if baseline.spending else []
    for model in old.prices | new.prices:
        before, after = old.prices.get(model), new.prices.get(model)
        if before == after:
            continue
        # Without an entry, the price is the table's, which may be higher or lower.
        looser = any(map(lt, after, before)) if before and after else model not in had_no_price
        was, now = (f"{price[0]:g} in and {price[1]:g} out" if price else "none" for price in (before, after))
        yield Edit(GATE, f"the price of {quote(model)} went from {was} to {now}", old.is_gated and looser)


def _budget_edits(old: Policy, run: Run) -> Iterator[Edit]:
    had, has = (policy.budget or default_budget(run.suite_size) for policy in (old, run.policy))
    if had != has:
        yield Edit(
            GATE, f"the gate was {'loosened' if has < had else 'tightened'}: `budget`, {had} to {has}", has < had
        )


def _policy_edits(old: Policy, new: Policy) -> Iterator[Edit]:
    def edit(setting: str, before: object, after: object, looser: bool) -> Edit:
        return Edit(
            GATE, f"the gate was {'loosened' if looser else 'tightened'}: {setting}, {before} to {after}", looser
        )

    for severity in SEVERITIES:
        allowed, allows = old.failure_limits.get(severity), new.failure_limits.get(severity)
        if allowed != allows:
            looser = allows is None or (allowed is not None and allows > allowed)
            before, now = ("no limit" if limit is None else str(limit) for limit in (allowed, allows))
            yield edit(f"`max_failures` of {severity} cases", before, now, looser)
    for scope in old.minimum_rates | new.minimum_rates:
        asked, asks = old.minimum_rates.get(scope, 0), new.minimum_rates.get(scope, 0)
        if asked != asks:
            before, now = (percent(rate) if rate else "no minimum" for rate in (asked, asks))
            yield edit(f"`min_pass_rate` of {quote(scope)}", before, now, asks < asked)
    old_share, new_share = old.max_cost_increase, new.max_cost_increase
    if old_share != new_share:
        before, now = ("no limit" if share is None else percent(share) for share in (old_share, new_share))
        looser = new_share is None or (old_share is not None and new_share > old_share)
        yield edit("`max_cost_increase`", before, now, looser)
    if old.new_failures != new.new_failures:
        yield edit("`new_failures`", old.new_failures, new.new_failures, new.new_failures == "allow")
