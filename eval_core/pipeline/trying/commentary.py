"""The onlooker of `goldgate try`: it puts what the runner sees on the screen, in the order in which it happened."""

import signal
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from eval_core import console
from eval_core.model.case import Case
from eval_core.model.model_call import ModelCall
from eval_core.model.trace import TurnTrace
from eval_core.pipeline.trying.printout import Printout
from eval_core.portable import wire
from eval_core.render.narration import Layout, Narrator
from eval_core.render.terminal import Line
from eval_core.runner.terminal_loan import TerminalLoan
from eval_core.store.redaction import Redactor


class Commentary:
    """It is silent until the trial begins, since the agent is loaded once before that, only to be looked at.

    `credentials` gives those that the agent's requests have carried.
    """

    def __init__(self, case: Case, layout: Layout, redact: Redactor, offers_post_mortem: bool) -> None:
        self.read_output: Callable[[], None] = lambda: None
        self.credentials: Callable[[], Mapping[str, str]] = dict
        self.loan = TerminalLoan({"break", "crash"} if offers_post_mortem else {"break"}, self.catch_up)
        self._case = case
        self._layout = layout
        self._redact = redact
        self._printout = Printout(redact, lambda text: self._put(console.write, text))
        self._narrator = Narrator(layout)
        self._names: dict[int, str] = {}
        self._waiting: list[Line] = []
        self._has_begun = False
        self._turn = 0

    @property
    def paused_seconds(self) -> float:
        return self.loan.seconds

    def catch_up(self) -> None:
        self.read_output()
        self._show_waiting()

    def sent(self, request: wire.HostRequest) -> None:
        if isinstance(request, wire.Begin):
            self._begin(request)
        elif isinstance(request, wire.TakeTurn):
            self._turn += 1
            self._tell([Line(), *self._narrator.prompt(request.prompt)])

    def heard(self, message: wire.FromWorker) -> None:
        match message:
            case wire.VariableSet(name, value):
                self._redact.learn({name: value})
            case wire.CallBegan(number, call):
                self._names[number] = call.name
                self._tell(self._narrator.call_began(call.name, call.args))
            case wire.CallEnded(number, result, failed) if number in self._names:
                self._tell(self._narrator.call_ended(self._names[number], result, failed))

    def printed(self, data: bytes) -> None:
        if self._has_begun:
            self._printout.add(data)

    def model_asked(self, call: ModelCall) -> None:
        self._redact.learn(self.credentials())
        self._tell(self._narrator.request(call))

    def model_answered(self, call: ModelCall) -> None:
        """Output that is still unread may be the agent's response to it."""
        self._tell(self._narrator.reply(call), follows_output=False)

    def turn_ended(self, turn: TurnTrace) -> None:
        self._tell(self._narrator.turn_ended(turn, is_last=self._turn == len(self._case.prompts)))

    def _begin(self, request: wire.Begin) -> None:
        if self._has_begun:
            self._tell([Line(), Line("That attempt says nothing about the agent, so here is another.", "yellow")])
        self._narrator, self._turn, self._has_begun = Narrator(self._layout), 0, True
        if request.input is not None:
            self._tell(self._layout.entry("input", request.input, "dim"))
        for message in request.history:
            self._tell(self._narrator.message(message["role"], message.get("content")))

    def _tell(self, lines: Iterable[Line], follows_output: bool = True) -> None:
        """Other threads go on while one is in the debugger, and must not write over its prompt."""
        if self._has_begun:
            self._waiting += lines
        if self._waiting and not self.loan.is_lent:
            if follows_output:
                self.read_output()
            self._show_waiting()

    def _show_waiting(self) -> None:
        self._printout.end_line()
        lines, self._waiting = self._waiting, []
        if lines:
            self._put(console.show, lines)

    def _put(self, put: Callable[[Any], None], what: object) -> None:
        try:
            put(what)
        except OSError:  # as after `| head`
            self._has_begun = False
            signal.raise_signal(signal.SIGTERM)
