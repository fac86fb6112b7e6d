"""From what a worker sent to a trial. Checks see everything; only afterwards is it redacted and shortened."""

import asyncio
import os
import re
import threading
from concurrent.futures import Future
from typing import Any

from eval_core.checks.evidence import BrokenCheck, Reply, as_text
from eval_core.checks.table import check_unfinished, in_turn, run_checks, whole
from eval_core.model.case import Case
from eval_core.model.suite import Judge, Suite
from eval_core.model.text import printable, quote, shorten, shorten_spans
from eval_core.model.trial import Call, CheckResult, FailureReason, Outcome, Purpose, Trace, Trial
from eval_core.runner.briefing import prompts
from eval_core.runner.host import Exchange
from eval_core.runner.protocol import Failure
from eval_core.runner.redaction import Redactor

KEPT_OUTPUT = 4000
KEPT_VALUE = 500
KEPT_CALLS = 100
KEPT_MESSAGE = 1500

_NOT_FOUND = re.compile(r".*(?:No such file or directory|ENOENT).*")
_PATH = re.compile(r"(?:/\S*/goldgate-\w+/\d+/\d+/)?([\w./-]+)")


class Grader:
    def __init__(self, suite: Suite, workspace: dict[str, str | None], redact: Redactor) -> None:
        self._suite = suite
        self._workspace = workspace
        self._redact = redact

    async def grade(self, case: Case, exchange: Exchange, purpose: Purpose, retries: int) -> Trial:
        failure, replies = exchange.done.failure, exchange.replies
        took = sum(reply.seconds for reply in replies)
        if failure is None and len(replies) != len(prompts(case)):
            failure = Failure("exception", "wrote to a file descriptor that belongs to goldgate")
        elif failure is None and took > case.timeout_sec:
            failure = Failure("timeout", f"did not finish within {case.timeout_sec:g} s")
        elif failure and exchange.phase == "validating":
            failure = Failure("error", f"the validator {failure.summary}", failure.detail)
        elif failure and exchange.phase == "loading" and failure.kind == "timeout":
            failure = Failure("outage", f"loading the agent {failure.summary} (`agent.startup_sec`)")

        reason: FailureReason | None = None
        if failure:
            cut = Reply(calls=list(exchange.calls.values()) or None, seconds=max(0.0, exchange.seconds - took))
            replies = replies if len(replies) == len(prompts(case)) else [*replies, cut]
            results = check_unfinished(case, replies)
            if failure.kind == "timeout" or failure.kind == "exception":
                reason = failure.kind
            elif results:
                reason = "wrong_output"
            results.append(
                CheckResult("agent", "failed" if reason == failure.kind else "error", self.cause(failure, exchange))
            )
        else:
            results, partial = run_checks(case, replies, _validations(exchange))
            if all(result.outcome == "passed" for result in results) and self._suite.judge:
                results += await self._ask_judge(self._suite.judge, case, replies)
            if any(result.outcome == "failed" for result in results):
                reason = "partial_completion" if partial else "wrong_output"

        outcome: Outcome = "failed" if reason else "error" if any(r.outcome == "error" for r in results) else "passed"
        trace = self._trace(replies, exchange)
        checks = tuple([CheckResult(r.check, r.outcome, self.message(r.message)) if r.message else r for r in results])
        message = ""
        if outcome != "passed":
            message = next(check.message for check in checks if check.outcome == outcome)
            message += self.workspace_hint([message, trace.log, *(call.result for call in trace.calls or ())])
        return Trial(outcome, purpose, reason, message, checks, trace, retries)

    def cause(self, failure: Failure, exchange: Exchange) -> str:
        detail = failure.detail
        if not detail and failure.kind != "timeout" and not failure.traceback:
            detail = self._redact(exchange.log).strip()[-190:]
        if not detail:
            return failure.summary
        return f"{failure.summary}{'' if failure.summary.endswith(('raised', 'with')) else ':'} {quote(detail)}"

    def message(self, text: str) -> str:
        return shorten(shorten_spans(printable(self._redact(text))), KEPT_MESSAGE)

    def tail(self, text: str) -> str:
        text = printable(self._redact(text)) if text else ""
        return text if len(text) <= KEPT_OUTPUT else "…" + text[-KEPT_OUTPUT:]

    def workspace_hint(self, texts: list[str]) -> str:
        lines = (line for text in texts if "ENOENT" in text or "No such" in text for line in _NOT_FOUND.findall(text))
        for name in (os.path.normpath(path) for line in lines for path in _PATH.findall(line)):
            is_relative_path = ("." in name.strip(".") or "/" in name) and not os.path.isabs(name)
            if is_relative_path and name not in self._workspace and os.path.exists(self._suite.root / name):
                return f"; each trial runs in its own directory, so add {quote(name)} to `workspace` in the suite"
        return ""

    def _keep(self, value: Any, limit: int) -> str:
        return printable(shorten(self._redact(as_text(value)), limit))

    def _trace(self, replies: list[Reply], exchange: Exchange) -> Trace:
        reply = whole(replies)
        seen = [part.calls for part in replies if part.calls is not None]
        calls = [call for part in seen for call in part]
        failures = [exchange.done.failure, *(validation.failure for validation in exchange.done.validations)]
        kept = [
            Call(
                self._keep(c.name, KEPT_VALUE),
                self._keep(c.args, KEPT_VALUE),
                self._keep(c.result, KEPT_VALUE),
                c.failed,
            )
            for c in calls[:KEPT_CALLS]
        ]
        return Trace(
            output=None if reply.output is None else self._keep(reply.output, KEPT_OUTPUT),
            earlier_outputs=tuple([self._keep(earlier.output, KEPT_OUTPUT) for earlier in replies[:-1]]),
            calls=tuple(kept) if seen else None,
            tool_calls=len(calls),
            tokens=reply.tokens,
            seconds=round(reply.seconds, 4),
            log=self.tail(exchange.log),
            traceback=self.tail("".join([failure.traceback for failure in failures if failure])),
        )

    async def _ask_judge(self, judge: Judge, case: Case, replies: list[Reply]) -> list[CheckResult]:
        results: list[CheckResult] = []
        for index, checks in enumerate(case.all_checks):
            if checks.judge and all(result.outcome == "passed" for result in results):
                asked, answered = prompts(case)[: index + 1], [reply.output for reply in replies[: index + 1]]
                earlier = [{"user": q, "assistant": a} for q, a in zip(asked[:-1], answered, strict=False)]
                question = [*earlier, {"user": asked[-1]}] if earlier else asked[0]
                result = await _in_background(judge, checks.judge, question, self._redact(as_text(answered[-1])))
                results.append(CheckResult("judge", result.outcome, in_turn(case, index, result.message)))
        return results


def _in_background(judge: Judge, rubric: str, question: Any, answer: str) -> asyncio.Future[CheckResult]:
    """On a daemon thread, since an executor's would hold up Ctrl-C until the judge replied."""
    from eval_core.checks.judge import ask_judge

    future: Future[CheckResult] = Future()

    def ask() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(ask_judge(judge, rubric, question, answer))
            except Exception as error:
                future.set_result(CheckResult("judge", "error", f"the judge could not be asked: {quote(error)}"))

    threading.Thread(target=ask, daemon=True).start()
    return asyncio.wrap_future(future)


def _validations(exchange: Exchange) -> dict[int, Any]:
    return {
        v.turn: BrokenCheck(f"the validator raised {quote(v.failure.detail)}") if v.failure else v.value
        for v in exchange.done.validations
    }
