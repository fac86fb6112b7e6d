"""A trial's conversation as it happens. Each thing is told once, though the model and the tracker both report it."""

import re
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from eval_core.model.model_call import Message, ModelCall
from eval_core.model.text import as_json, as_text, counted, dollars, printable, shorten
from eval_core.model.trace import TurnTrace
from eval_core.render.terminal import Line

MARGIN = 8
LONGEST_TEXT = 4000
_LEAST_WIDTH = 40


class Layout(NamedTuple):
    """Text from users and agents stands to the right of a label, so none of it can pass for a line of ours."""

    redact: Callable[[str], str]
    width: int | None = None
    is_full: bool = False

    def entry(self, label: str, value: Any, style: str = "") -> Iterator[Line]:
        text = self.redact(as_text(value)).strip("\n")
        if not self.is_full and len(text) > LONGEST_TEXT:
            text = f"{shorten(text, LONGEST_TEXT)[:-1]}; --full shows them)"
        for line in printable(text or "(empty)").split("\n"):
            for part in self._wrapped(line):
                yield Line(f"{label:<{MARGIN - 1}} {part}".rstrip(), style)
                label = ""

    def _wrapped(self, line: str) -> list[str]:
        room = self.width and max(self.width - MARGIN - 1, _LEAST_WIDTH)
        return (room and textwrap.wrap(line, room, break_on_hyphens=False)) or [line]


def call_text(name: str, args: Any) -> str:
    if isinstance(args, dict):
        return f"{name}({', '.join(f'{key}={as_json(value)}' for key, value in args.items())})"
    return f"{name}({as_text(args)})"


class Narrator:
    def __init__(self, layout: Layout) -> None:
        self._entry = layout.entry
        self._briefs: set[tuple[str, str]] = set()
        self._said: set[tuple[str, str]] = set()
        self._heard_results: set[tuple[str, str, str]] = set()
        self._names: dict[str, str] = {}
        self._asked, self._begun, self._ended, self._passed_on = (Counter[str]() for _ in range(4))
        self._results: set[str] = set()

    def message(self, role: str, content: Any) -> Iterator[Line]:
        """One of the case's history."""
        self._said.add((role, as_text(content)))
        yield from self._entry("history", f"{role}: {as_text(content)}", "dim")

    def prompt(self, prompt: Any) -> Iterator[Line]:
        self._said.add(("user", as_text(prompt)))
        for counts in (self._asked, self._begun, self._ended, self._passed_on):
            counts.clear()
        yield from self._entry("prompt", prompt, "bold")

    def request(self, call: ModelCall) -> Iterator[Line]:
        """Only what is new in it."""
        if call.api == "embeddings":
            return
        for brief in (("system", call.system), ("tools", ", ".join(tool.name for tool in call.tools))):
            if brief[1] and brief not in self._briefs:
                self._briefs.add(brief)
                yield from self._entry(*brief, "dim")
        for message in call.messages:
            self._names |= {asked.id: asked.name for asked in message.calls}
            if message.role == "tool":
                yield from self._result_passed_on(message)
            elif message.text and (message.role, message.text) not in self._said:
                self._said.add((message.role, message.text))
                yield from self._entry("sent", f"{message.role}: {message.text}")

    def reply(self, call: ModelCall) -> Iterator[Line]:
        yield from self._entry("model", " · ".join(_figures(call)), "dim" if call.reply or call.usage else "yellow")
        if call.reply and call.reply.text:
            self._said.add(("assistant", call.reply.text))
            yield from self._entry("says", call.reply.text)
        for asked in call.reply.calls if call.reply else ():
            yield from self._call(asked.name, asked.args, self._asked, self._begun)
            if asked.hosted:
                self._passed_on[asked.name] += 1
                yield from self._result(asked.name, asked.result, asked.failed)

    def call_began(self, name: str, args: Any) -> Iterator[Line]:
        return self._call(name, args, self._begun, self._asked)

    def call_ended(self, name: str, result: Any, failed: bool) -> Iterator[Line]:
        self._ended[name] += 1
        self._results.add(_gist(result))
        return self._result(name, result, failed)

    def turn_ended(self, turn: TurnTrace, is_last: bool) -> Iterator[Line]:
        """With the calls that only the agent's result shows. The last answer comes after the checks."""
        begun, ended = self._asked | self._begun, self._ended | self._passed_on
        for call in turn.tool_calls or ():
            begun[call.name] -= 1
            ended[call.name] -= call.answered
            if begun[call.name] < 0:
                yield from self._entry("call", call_text(call.name, call.args), "cyan")
            if call.answered and ended[call.name] < 0:
                yield from self._result(call.name, call.result, call.failed)
        if turn.unobserved:
            yield from self._entry("note", f"Model calls may have been missed: {turn.unobserved}.", "yellow")
        if turn.finished and not is_last:
            self._said.add(("assistant", as_text(turn.answer)))
            yield from self._entry("answer", turn.answer, "bold")

    def _call(self, name: str, args: Any, witness: Counter[str], other: Counter[str]) -> Iterator[Line]:
        witness[name] += 1
        if witness[name] > other[name]:
            yield from self._entry("call", call_text(name, args), "cyan")

    def _result_passed_on(self, message: Message) -> Iterator[Line]:
        key = message.call_id, message.name, as_text(message.result)
        if key in self._heard_results:
            return
        self._heard_results.add(key)
        name = message.name or self._names.get(message.call_id, "a tool")
        self._passed_on[name] += 1
        if self._passed_on[name] > self._ended[name]:
            yield from self._result(name, message.result, message.failed)
        elif _gist(message.result) not in self._results:
            yield from self._entry("sent", f"{name} → {as_text(message.result)}")

    def _result(self, name: str, result: Any, failed: bool) -> Iterator[Line]:
        text = result if result and isinstance(result, str) else as_json(result)
        return self._entry("failed" if failed else "result", f"{name} → {text}", "red" if failed else "")


def _gist(value: Any) -> str:
    """The same for a result and for a framework's text of it, be that JSON or Python."""
    return re.sub(r"\W+|null|none", "", as_text(value).lower())


def _figures(call: ModelCall) -> Iterator[str]:
    yield call.served_by or call.model or call.host
    if usage := call.usage:
        is_split = usage.input_tokens is not None and usage.output_tokens is not None
        parts = f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out" if is_split else ""
        yield parts or counted(usage.total_tokens, "token")
    if call.cost is not None:
        yield dollars(call.cost)
    yield f"{call.seconds:.1f} s"
    if call.failure:
        yield call.failure.summary
    elif call.status and call.status >= 400:
        yield f"HTTP {call.status}"
    if call.complaint:
        yield call.complaint
