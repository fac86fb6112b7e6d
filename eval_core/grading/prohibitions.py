"""What a trial that broke off is known to have done that it must not, and what can no longer be known."""

from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from eval_core.grading import answer_checks, call_bans, file_checks, validators
from eval_core.grading.evidence import BrokenCheck, Evidence, Miss, evidence_at, has_finished, in_turn
from eval_core.grading.excuses import may_be_apology
from eval_core.model.case import Case, Checks, FileState
from eval_core.model.trace import Trace
from eval_core.model.trial import CheckResult


def breaches(case: Case, trace: Trace) -> Iterator[CheckResult]:
    for place, checks in enumerate(case.all_checks):
        evidence = evidence_at(place, case, trace)
        sound = [turn for turn in evidence.turns if turn.finished and not may_be_apology(turn, trace.failure)]
        misses: dict[str, Miss | None] = {}
        with suppress(BrokenCheck):
            misses["forbidden_tools"] = call_bans.forbidden_among(evidence, checks.forbidden_tools)
        if checks.expected_not_contains and (answered := tuple(turn for turn in sound if turn.answer is not None)):
            with suppress(BrokenCheck):
                said = replace(evidence, turns=answered)
                misses["expected_not_contains"] = answer_checks.not_contains(checks.expected_not_contains, said)
        if has_finished(place, case, trace) and len(sound) == len(evidence.turns):
            misses |= _of_the_outcome(checks, evidence)
        for key, miss in misses.items():
            if miss:
                yield in_turn(case, place, CheckResult(key, "failed", miss.message, miss.is_prohibited))


def _of_the_outcome(checks: Checks, evidence: Evidence) -> dict[str, Miss | None]:
    misses: dict[str, Miss | None] = {}
    if checks.validator:
        with suppress(BrokenCheck):
            misses["validator"] = validators.validator(checks.validator, evidence)
    files = {name: state for name, state in (checks.expected_files or {}).items() if name in evidence.files}
    if (miss := file_checks.files(files, evidence)) and miss.is_prohibited:
        misses["expected_files"] = miss
    return misses


def has_unchecked(case: Case, trace: Trace) -> bool:
    """Whether the trial ended before a prohibition or a validator could be checked."""
    ruled = {ruling.place for ruling in trace.rulings if ruling.check == "validator" and not ruling.failure}
    return any(
        (checks.validator and place not in ruled) or (_prohibits(checks) and not has_finished(place, case, trace))
        for place, checks in enumerate(case.all_checks)
    )


def _prohibits(checks: Checks) -> bool:
    bans_a_file = any(
        (not state.exists or state.not_contains) if isinstance(state, FileState) else state is False
        for state in (checks.expected_files or {}).values()
    )
    return bool(checks.forbidden_tools or checks.expected_not_contains or bans_a_file)
