"""What a report keeps of an agent's text. It is redacted first, so that no secret is cut in two and missed."""

from typing import Any

from eval_core.checks.evidence import Reply, as_text
from eval_core.checks.table import whole
from eval_core.model.text import printable, shorten, shorten_spans
from eval_core.model.trial import Call, Trace
from eval_core.runner.host import Exchange
from eval_core.runner.redaction import Redactor

KEPT_OUTPUT = 4000
KEPT_VALUE = 500
KEPT_CALLS = 100
KEPT_MESSAGE = 1500


class Excerpts:
    def __init__(self, redact: Redactor) -> None:
        self._redact = redact

    def message(self, text: str) -> str:
        return shorten(shorten_spans(printable(self._redact(text))), KEPT_MESSAGE)

    def tail(self, text: str) -> str:
        text = printable(self._redact(text)) if text else ""
        return text if len(text) <= KEPT_OUTPUT else "…" + text[-KEPT_OUTPUT:]

    def _keep(self, value: Any, limit: int) -> str:
        return printable(shorten(self._redact(as_text(value)), limit))

    def trace(self, replies: list[Reply], exchange: Exchange) -> Trace:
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
