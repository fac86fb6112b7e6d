"""From one suite's traces to trials that are fit for a report. The traces themselves are set aside, whole."""

import asyncio
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from msgspec.structs import replace

from eval_core.capture.exchange import Address, Received, Sent
from eval_core.errors import CannotJudge
from eval_core.grading import judge
from eval_core.grading.call_checks import ignored_places
from eval_core.grading.causes import breakpoint_hint
from eval_core.grading.evidence import evidence_at
from eval_core.grading.excuses import excuse_for
from eval_core.grading.grade import grade, rubrics_to_ask
from eval_core.model.case import Case, Rubric
from eval_core.model.model_call import ModelCall
from eval_core.model.run import CaseRun, Run
from eval_core.model.suite import Judge
from eval_core.model.text import as_json, as_text, printable
from eval_core.model.trace import Ruling, Trace
from eval_core.model.trial import Purpose, Trial
from eval_core.portable.failure import Failing
from eval_core.portable.refusals import is_throttle
from eval_core.project.workspace_files import workspace_hint
from eval_core.render.excerpts import brief, figures_of
from eval_core.runner.tracer import Tracer
from eval_core.store.redaction import Redactor
from eval_core.store.traces import Given, Spool
from eval_core.suite.fingerprints import agent_fingerprint, digest, judge_question

if TYPE_CHECKING:
    from requests import Response

LONGEST_TOOL_NAME = 200
MOST_TOOL_NAMES = 200


def shown_tool_name(name: str, redact: Redactor) -> str:
    """The gate compares the names that were called with those that were offered, so both are cleaned here."""
    return printable(redact(name))[:LONGEST_TOOL_NAME]


def redacted_again(run: Run, redact: Redactor) -> Run:
    """A later trial may have shown that something in an earlier one's messages is a secret."""

    def clean(trial: Trial) -> Trial:
        checks = tuple([replace(check, message=redact(check.message)) for check in trial.checks])
        return replace(trial, message=redact(trial.message), checks=checks)

    def has_words(case: CaseRun) -> bool:
        return any(check.message for trial in case.attempts for check in trial.checks)

    cases = [replace(c, attempts=tuple(map(clean, c.attempts))) if has_words(c) else c for c in run.cases]
    return replace(run, cases=tuple(cases))


def _met_outage(trace: Trace) -> bool:
    failures = (trace.failure, *(ruling.failure for ruling in trace.rulings))
    return any(failure and failure.kind == "outage" for failure in failures)


class Examiner:
    def __init__(self, tracer: Tracer, file_digests: dict[str, str], redact: Redactor) -> None:
        suite = self._suite = tracer.suite
        workspace = self._workspace = tracer.briefing.workspace
        self._in_env_file = tracer.in_env_file
        self._redact = redact
        self._agent_digest = agent_fingerprint(suite)
        self._workspace_digest = digest({name: file_digests.get(name) for name in workspace})
        self._excused: set[str] = set()
        self.spool = Spool(redact)

    async def examine(self, case: Case, purpose: Purpose, trace: Trace, retries: int) -> tuple[Trial, Trace]:
        """The trace comes back with the judge's rulings."""
        while self._suite.judge and (unasked := rubrics_to_ask(case, trace)):
            trace = await self._with_rulings(self._suite.judge, case, trace, *unasked)
        trial = grade(case, trace)
        if excuse := excuse_for(trial, trace, was_excused=case.name in self._excused):
            if trial.outcome == "failed" and not is_throttle(excuse):
                self._excused.add(case.name)
            trace = replace(trace, failure=excuse)
            trial = grade(case, trace)
        checks = [replace(c, message=brief(self._redact(c.message))) if c.message else c for c in trial.checks]
        message = trial.message and brief(self._redact(trial.message)) + self._redact(self._hint(trace))
        tools = dict.fromkeys([call.name for call in trace.seen_calls])
        condensed = replace(
            trial,
            purpose=purpose,
            message=message,
            checks=tuple(checks),
            trace=figures_of(trace, ignored_places(case, trace) if tools else ()),
            retries=retries,
            met_outage=trial.outcome == "error" and _met_outage(trace),
            lacks_key=trial.outcome == "error" and trace.failure is not None and trace.failure.lacks_key,
            tools=tuple([shown_tool_name(name, self._redact) for name in tools][:MOST_TOOL_NAMES]),
        )
        return condensed, trace

    def given(self, case: Case) -> Given:
        mocks = digest(case.mock_tools) if case.mock_tools else ""
        entries = (mock for each in (case.mock_tools or {}).values() if not isinstance(each, str) for mock in each)
        if case.ignore_case and any(mock.when for mock in entries):
            mocks += " ignoring case"
        digests = digest(case.handed_over), mocks, self._agent_digest, self._workspace_digest
        return Given(*digests, case.timeout_sec, case.expects_error)

    def keep(self, case: Case, trace: Trace, is_redacted: bool = False) -> None:
        """In the order in which the case's trials are added to the run."""
        try:
            self.spool.add(case.name, self.given(case), trace, is_redacted)
        except OSError as error:
            raise CannotJudge("the traces could not be written to the temporary directory", str(error)) from None

    async def _with_rulings(self, model: Judge, case: Case, trace: Trace, place: int, indexes: list[int]) -> Trace:
        """Each rubric has a request of its own, so that its ruling does not depend on the others."""
        from eval_core.llm import chat

        dossier = judge.Dossier(trace, evidence_at(place, case, trace), self._redact)
        calls = []

        async def rule(index: int, rubric: Rubric) -> Ruling:
            question = judge_question(model, rubric.wording)
            try:
                response = await chat.ask(model, dossier.messages_for(rubric), self._in_env_file)
                calls.append(self._call_of(model, response))
                passes, reason = dossier.ruling_in(chat.content_of(response, model.api_key_env), rubric)
            except Failing as failing:
                return Ruling("judge", place, question, failure=failing.failure, index=index)
            return Ruling("judge", place, question, passes, reason, index=index)

        rubrics = case.all_checks[place].rubrics
        rulings = await asyncio.gather(*(rule(index, rubrics[index]) for index in indexes))
        return replace(trace, rulings=(*trace.rulings, *rulings), other_calls=(*trace.other_calls, *calls))

    def _call_of(self, model: Judge, response: "Response") -> ModelCall:
        """Without its messages, which only repeat the trace."""
        from eval_core.capture.formats import read_call

        url, capture = urlsplit(response.url), self._suite.capture
        address = Address(url.hostname or "", url.port or 443)
        sent = Sent("POST", address, url.path, {}, as_json({"model": model.model, "messages": []}).encode())
        received = Received(response.status_code, {}, response.content)
        return read_call(sent, received, None if isinstance(capture, bool) else capture.prices)

    def _hint(self, trace: Trace) -> str:
        said = [trace.failure and trace.failure.detail, trace.log, *(turn.answer for turn in trace.turns)]
        said += [call.result for call in trace.seen_calls]
        return breakpoint_hint(trace.log) or workspace_hint(map(as_text, said), self._suite, self._workspace)
