"""JUnit XML. A reader of it turns red exactly when the verdict is not `passed`."""

from xml.etree import ElementTree

from junit_xml import TestCase, TestSuite

from eval_core.model.report import CaseResult, Report
from eval_core.model.text import printable, shorten
from eval_core.render import words
from eval_core.render.advice import advise

# junit-xml leaves out a time of zero, which some readers then show as NaN.
_INSTANT = 0.001
_KEPT_TEXT = 1000


def render_junit(report: Report) -> str:
    name = printable(report.suite_name or report.suite.removesuffix(".yaml").removesuffix(".yml"))
    group = name.replace(".", "_")
    tests = [*(_test(case, group, report) for case in report.cases), _gate(report, group)]
    suite = TestSuite(name, tests, timestamp=report.created.strftime("%Y-%m-%dT%H:%M:%S"))
    # The library's own wrapper would go over all the text again for characters that `printable` has dealt with.
    tests_element = suite.build_xml_doc()
    totals = {key: tests_element.get(key) for key in ("disabled", "errors", "failures", "tests", "time")}
    root = ElementTree.Element("testsuites", totals)
    root.append(tests_element)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _test(case: CaseResult, group: str, report: Report) -> TestCase:
    test = TestCase(
        printable(case.name),
        classname=f"{group}.{printable(case.capability or 'cases').replace('.', '_')}",
        elapsed_sec=max(sum(trial.trace.seconds for trial in case.attempts), _INSTANT),
        file=printable(case.file),
        line=case.line,
    )
    if case.status == "passed":
        return test
    if case.status == "skipped":
        test.add_skipped_info(printable(case.skip or "skipped"))
        return test
    message, body = printable(case.explanation or case.status), printable(_body(case, report))
    counts = report.verdict.status != "passed" and not case.quarantined
    if counts and case.status == "error":
        test.add_error_info(message, body, "unjudged")
    elif counts and (case.blocks or (case.status == "failed" and case.change in ("new", "suspect", "regressed"))):
        test.add_failure_info(message, body, case.failure_reason or case.status)
    elif case.status == "flaky":
        test.stdout = f"flaky: {body}"
    else:
        test.add_skipped_info(f"does not block ({words.label(case)}): {message}", body)
    return test


def _body(case: CaseResult, report: Report) -> str:
    lines = [case.explanation]
    if (shown := words.shown_trial(case)) is not None:
        trial = case.attempts[shown]
        lines += [f"{check.check}: {check.message}" for check in trial.checks if check.outcome != "passed"]
        trace, (of_answer, answer) = trial.trace, words.answer_at_fault(trial)
        parts = {
            "tool calls": ", ".join(call.name for call in trace.calls or ()),
            of_answer: shorten(answer or "", _KEPT_TEXT),
            "traceback": trace.traceback[-_KEPT_TEXT:],
            "log": trace.log[-_KEPT_TEXT:],
        }
        lines += [f"{title}: {text}" for title, text in parts.items() if text]
    return "\n".join([*lines, f"rerun: {words.rerun_command(report, case)}"])


def _gate(report: Report, group: str) -> TestCase:
    test = TestCase("gate", classname=f"{group}.gate", elapsed_sec=_INSTANT, file=printable(report.suite), line=1)
    advice = advise(report)
    steps = [*(f"Next: {step}" for step in advice.steps), *filter(None, [advice.where, advice.accept])]
    if report.verdict.status != "passed":
        details = [obstacle.detail for obstacle in report.obstacles if obstacle.detail]
        body = "\n".join([*report.verdict.reasons, *details, *steps])
        test.add_failure_info(printable(words.headline(report)), printable(body), report.verdict.status)
    else:
        test.stdout = "\n".join(steps)
    return test
