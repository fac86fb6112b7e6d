"""From what a worker sent to a trial. Checks see everything; the trial keeps only excerpts."""

import os
import re
from typing import Any

from eval_core.checks.evidence import BrokenCheck, Reply
from eval_core.checks.table import check_unfinished, run_checks
from eval_core.model.case import Case
from eval_core.model.suite import Suite
from eval_core.model.text import quote
from eval_core.model.trial import CheckResult, FailureReason, Outcome, Purpose, Trial
from eval_core.runner.excerpts import Excerpts
from eval_core.runner.host import Exchange
from eval_core.runner.protocol import Failure
from eval_core.runner.redaction import Redactor

_ERROR_LINE = re.compile(r"^[\w.]*(?:Error|Exception)\b.*", re.MULTILINE)
_NOT_FOUND = re.compile(r".*(?:No such file or directory|ENOENT).*")
_PATH = re.compile(r"(?:/\S*/goldgate-\w+/\d+/\d+/)?([\w./-]+)")


class Grader:
    def __init__(self, suite: Suite, workspace: dict[str, str | None], redact: Redactor) -> None:
        self._suite = suite
        self._workspace = workspace
        self.excerpts = Excerpts(redact)

    async def grade(self, case: Case, exchange: Exchange, purpose: Purpose, retries: int) -> Trial:
        failure, replies = exchange.done.failure, exchange.replies
        took = sum(reply.seconds for reply in replies)
        if failure is None and len(replies) != len(case.prompts):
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
            replies = replies if len(replies) == len(case.prompts) else [*replies, cut]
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
            if self._suite.judge and all(result.outcome == "passed" for result in results):
                from eval_core.checks.judge import judge_trial

                results += await judge_trial(self._suite.judge, case, replies)
            if any(result.outcome == "failed" for result in results):
                reason = "partial_completion" if partial else "wrong_output"

        outcome: Outcome = "failed" if reason else "error" if any(r.outcome == "error" for r in results) else "passed"
        trace = self.excerpts.trace(replies, exchange)
        checks = tuple(
            [CheckResult(r.check, r.outcome, self.excerpts.message(r.message)) if r.message else r for r in results]
        )
        message = ""
        if outcome != "passed":
            message = next(check.message for check in checks if check.outcome == outcome)
            message += self.workspace_hint([message, trace.log, *(call.result for call in trace.calls or ())])
        return Trial(outcome, purpose, reason, message, checks, trace, retries)

    def cause(self, failure: Failure, exchange: Exchange) -> str:
        detail = failure.detail
        if not detail and failure.kind != "timeout" and not failure.traceback:
            log = self.excerpts.tail(exchange.log).strip()
            detail = [log[-190:], *_ERROR_LINE.findall(log)][-1]
        if not detail:
            return failure.summary
        return f"{failure.summary}{'' if failure.summary.endswith(('raised', 'with')) else ':'} {quote(detail)}"

    def workspace_hint(self, texts: list[str]) -> str:
        lines = (line for text in texts if "ENOENT" in text or "No such" in text for line in _NOT_FOUND.findall(text))
        for name in (os.path.normpath(path) for line in lines for path in _PATH.findall(line)):
            is_relative_path = ("." in name.strip(".") or "/" in name) and not os.path.isabs(name)
            if is_relative_path and name not in self._workspace and os.path.exists(self._suite.root / name):
                return f"; each trial runs in its own directory, so add {quote(name)} to `workspace` in the suite"
        return ""


def _validations(exchange: Exchange) -> dict[int, Any]:
    return {
        v.turn: BrokenCheck(f"the validator raised {quote(v.failure.detail)}") if v.failure else v.value
        for v in exchange.done.validations
    }
