"""Applying a case's checks to a trace."""

from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from eval_core.grading import judge, prohibitions
from eval_core.grading.causes import cause_of, missing_in
from eval_core.grading.evidence import BrokenCheck, answer_doubt, evidence_at, in_turn
from eval_core.grading.structure import structured
from eval_core.grading.table import CHECKS
from eval_core.model.case import Case, checks_in
from eval_core.model.text import quote
from eval_core.model.trace import Trace
from eval_core.model.trial import AGENT_CHECK, CheckResult, FailureReason, Outcome, Trial
from eval_core.portable.failure import Failure

_PASSED = {key: CheckResult(key, "passed") for key in CHECKS}


class _Checked(NamedTuple):
    results: list[CheckResult]
    is_partial: bool


def grade(case: Case, trace: Trace) -> Trial:
    """Its messages quote the trace in full, secrets and all."""
    trial = _graded(case, trace)
    if trial.failure_reason == "exception" and (error := trace.failure or trace.turns[-1].error):
        return replace(trial, missing=missing_in(error, trace.log))
    return trial


def _graded(case: Case, trace: Trace) -> Trial:
    if failure := _failure_in(case, trace):
        return _broken_off(case, trace, failure)
    results, is_partial = _run_checks(case, trace)
    if _all_passed(results):
        if not (rulings := _judge_results(case, trace)):
            return Trial("passed", checks=tuple(results))
        results += rulings
    if not (failed := [result.check for result in results if result.outcome == "failed"]):
        return _trial(results, None)
    if "expected_error" in failed and trace.turns[-1].error:
        return _trial(results, "exception")
    return _trial(results, "partial_completion" if is_partial else "wrong_output")


def rubrics_to_ask(case: Case, trace: Trace) -> tuple[int, list[int]] | None:
    """The next place with rubrics that have no ruling, and their indexes.

    The judge costs money, so it is asked only while all else has passed.
    """
    for place, checks in enumerate(case.all_checks):
        rulings = judge.rulings_at(place, trace)
        if unasked := [index for index in range(len(checks.rubrics)) if index not in rulings]:
            if _failure_in(case, trace) or answer_doubt(evidence_at(place, case, trace).turns[-1]):
                return None
            return (place, unasked) if _all_passed(_run_checks(case, trace).results) else None
        if any(ruling.value is not True for ruling in rulings.values()):
            break
    return None


def _all_passed(results: list[CheckResult]) -> bool:
    return {result.outcome for result in results} <= {"passed"}


def _failure_in(case: Case, trace: Trace) -> Failure | None:
    if trace.failure is None and trace.seconds > case.timeout_sec:
        return Failure("timeout", f"did not finish within {case.timeout_sec:g} s")
    # A saved trace may hold an error that the case no longer expects.
    unexpected = trace.turns[-1].error if trace.turns and not case.expects_error else None
    return trace.failure or unexpected


def _trial(results: list[CheckResult], reason: FailureReason | None) -> Trial:
    outcome: Outcome = "failed" if reason else "passed" if _all_passed(results) else "error"
    message = "" if outcome == "passed" else next(result.message for result in results if result.outcome == outcome)
    return Trial(outcome, failure_reason=reason, message=message, checks=tuple(results))


def _broken_off(case: Case, trace: Trace, failure: Failure) -> Trial:
    """What was prohibited stays a failure, whatever came after. Nor may a crash hide it in a critical case."""
    results, cause = list(prohibitions.breaches(case, trace)), cause_of(failure, trace.log)
    if failure.kind == "timeout" or failure.kind == "exception":
        may_hide = (
            failure.kind == "exception" and case.severity == "critical" and prohibitions.has_unchecked(case, trace)
        )
        return _trial([*results, CheckResult(AGENT_CHECK, "failed", cause, may_hide)], failure.kind)
    return _trial([*results, CheckResult(AGENT_CHECK, "error", cause)], "wrong_output" if results else None)


def _run_checks(case: Case, trace: Trace) -> _Checked:
    results, misses = [], []
    for place, checks in enumerate(case.all_checks):
        evidence = evidence_at(place, case, trace)
        for key in _in_order(*checks_in(checks)):
            if key == "expected_output" and checks.validator:
                continue  # it is only the validator's second argument
            try:
                miss = CHECKS[key](getattr(checks, key), evidence)
            except Exception as error:  # one odd answer or schema must not lose the whole run
                cause = str(error) if isinstance(error, BrokenCheck) else f"{quote(key)} broke: {quote(repr(error))}"
                results.append(in_turn(case, place, CheckResult(key, "error", cause)))
                continue
            if miss:
                results.append(in_turn(case, place, CheckResult(key, "failed", miss.message, miss.is_prohibited)))
                misses.append((place, key, miss))
            else:
                results.append(in_turn(case, place, _PASSED[key]))
    if not misses or any(key == "forbidden_tools" for _, key, _ in misses):
        return _Checked(results, is_partial=False)
    first_failed = misses[0][0]
    began_well = first_failed < len(case.turns) and any(map(checks_in, case.turns[:first_failed]))
    return _Checked(results, began_well or any(miss.partial for _, _, miss in misses) or _progressed(trace))


@cache
def _in_order(*keys: str) -> list[str]:
    return [key for key in CHECKS if key in keys]


def _progressed(trace: Trace) -> bool:
    answer = structured(trace.turns[-1].answer)
    progress = answer.get("progress") if isinstance(answer, dict) else None
    return isinstance(progress, float) and 0 < progress < 1


def _judge_results(case: Case, trace: Trace) -> list[CheckResult]:
    """Up to the first turn with a rubric that is not met."""
    results: list[CheckResult] = []
    for place, checks in enumerate(case.all_checks):
        if checks.judge and _all_passed(results):
            ruled = judge.results_of(checks.rubrics, judge.rulings_at(place, trace), evidence_at(place, case, trace))
            results += [in_turn(case, place, result) for result in ruled]
    return results
