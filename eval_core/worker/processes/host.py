"""The process in which the project's code runs. It serves requests until it is killed."""

from __future__ import annotations

import contextlib
import os
import socket
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable

from eval_core.portable import wire
from eval_core.portable.failure import Failing, Failure
from eval_core.portable.reasoning import without_reasoning
from eval_core.portable.shapes.returned import Reply
from eval_core.portable.values import is_data, parsed, plain
from eval_core.worker import imports, routing
from eval_core.worker.agents import Adapter, Conversation, adapter_for
from eval_core.worker.agents.outages import describe, own_error
from eval_core.worker.channel import Channel
from eval_core.worker.processes.libraries import Libraries
from eval_core.worker.references import call_with, resolve_function
from eval_core.worker.stopwatch import Stopwatch
from eval_core.worker.tools.discovery import framework_tools
from eval_core.worker.tools.stream import CallStream
from eval_core.worker.tools.tracker import ToolCallTracker
from eval_core.worker.validation import ruling_of
from eval_core.worker.workspace import Workspace

if TYPE_CHECKING:
    from eval_core.worker.tools.lookout import Lookout
    from eval_core.worker.tools.stragglers import Stragglers
    from eval_core.worker.tools.watch import Watch


def main(descriptor: int) -> None:
    """As a new interpreter, which inherits nothing from the keeper but its directory."""
    os.set_inheritable(descriptor, False)
    channel = Channel(socket.socket(fileno=descriptor))
    briefing = channel.receive()
    Host(channel, briefing, Libraries(briefing.modules), Workspace(os.getcwd(), briefing.workspace)).serve()


def _reply_or_error(agent: Adapter, request: wire.TakeTurn, conversation: Conversation) -> tuple[Reply, Failure | None]:
    """With an error, the reply is the exception itself, for validators."""
    try:
        return agent.ask(request.prompt, conversation), None
    except BaseException as raised:
        if not request.may_raise or (error := own_error(raised)) is None:
            raise
        return Reply(error.detail or None if isinstance(raised, Failing) else raised), error


class Host:
    def __init__(self, channel: Channel, briefing: wire.Briefing, libraries: Libraries, workspace: Workspace) -> None:
        self._channel = channel
        self._briefing = briefing
        self._libraries = libraries
        self._workspace = workspace
        self._stream = CallStream(channel)
        self._stopwatch = Stopwatch()
        self._agent: Adapter | None = None
        self._watch: Watch | None = None
        self._lookout: Lookout | None = None
        self._conversation: Conversation | None = None
        self._relies_on_capture = False  # for its bans

    def serve(self) -> None:
        pid, briefing = os.getpid(), self._briefing
        self._channel.send(wire.Born(pid, self._workspace.path))
        if briefing.proxy:
            shared, trust = wire.Route(*briefing.proxy[0]), wire.Trust(*briefing.proxy[1])
            routing.take(self._channel.receive(), shared.port, trust.authority, self._channel)
        if briefing.terminal:
            from eval_core.worker.foreground import Foreground

            foreground = Foreground(briefing.terminal, self._channel, self._stream, self._stopwatch)
        imports.put_on_path(briefing.root, briefing.modules)
        imports.never_cache_fresh_sources()
        if briefing.agent.get("tools"):
            from eval_core.worker.tools.watch import Watch

            self._watch = Watch(briefing, self._channel, self._stream)
        self._report_variables()
        handlers: dict[type, Callable[[Any], wire.Answer | None]] = {
            wire.Probe: self._probe,
            wire.Begin: self._begin,
            wire.TakeTurn: self._take_turn,
            wire.Validate: self._validate,
            wire.NoteImports: lambda _: self._libraries.start_noting(),
            wire.ListImports: lambda _: wire.Imports(self._libraries.steps()),
        }
        while (request := self._channel.receive()) is not None:
            try:
                answer = handlers[type(request)](request)
            except BaseException as error:
                answer = wire.Failed(describe(error))
                if briefing.terminal and os.getpid() == pid:
                    foreground.offer_post_mortem(error)
            if os.getpid() != pid:
                os._exit(0)  # the agent forked, and its child came back too
            for stream in (sys.stdout, sys.stderr):
                if stream and not getattr(stream, "closed", False):
                    stream.flush()
            if answer is not None:
                self._channel.send(answer)

    def _report_variables(self) -> None:
        """Each assignment to os.environ calls os.putenv."""
        putenv, pid = os.putenv, os.getpid()

        def reporting(name: Any, value: Any, /) -> None:
            putenv(name, value)
            if os.getpid() == pid:
                self._channel.send(wire.VariableSet(os.fsdecode(name), os.fsdecode(value)))

        os.putenv = reporting

    def _probe(self, request: wire.Probe) -> wire.Probed:
        agent = None if request.case is None else self._prepare(request.case)
        facts = {}
        for reference in request.validators:
            from eval_core.worker.digest import facts_of

            facts[reference] = facts_of(reference)
        if moved := self._briefing.moved:
            imports.refuse_working_tree(moved[0])
            imports.refuse_installed_copy(moved[0])
        if agent:
            agent.wait_until_ready(self._briefing.startup_sec)
        return wire.Probed(facts, agent.toolbox.facts() if agent and agent.toolbox else {})

    def _prepare(self, case: str) -> Adapter:
        if self._agent is not None:
            self._workspace.reset()
            os.chdir(self._workspace.path)
        # Before the agent's first import where it can be, since a module may open what the setup makes.
        if setup := self._briefing.agent.get("setup"):
            toolbox = self._agent and self._agent.toolbox
            with self._libraries.around_setup(), toolbox.unmocked() if toolbox else contextlib.nullcontext():
                try:
                    call_with(resolve_function(setup), (), {"workspace": Path(self._workspace.path), "case": case})
                except Exception as error:
                    raise Failing("error", "the setup function raised", describe(error).detail) from error
        if self._agent is None:
            self._agent = adapter_for(self._briefing)(self._briefing)
            if self._watch and self._agent.toolbox:
                self._watch.attach(self._agent.toolbox)
        return self._agent

    def _begin(self, request: wire.Begin) -> wire.Begun | None:
        ToolCallTracker.observer = self._conversation = None
        self._prepare(request.case)
        if self._watch:
            self._watch.begin_trial(request.mocks, request.forbidden)
        self._look_out_for(request.forbidden)
        is_python = "python" in self._briefing.agent
        self._relies_on_capture = bool(request.forbidden and self._briefing.proxy and is_python and not self._watch)
        self._conversation = Conversation(request)
        return None if request.is_instant else wire.Begun()

    def _look_out_for(self, forbidden: list[str]) -> None:
        tracked = self._agent.toolbox.names if self._agent and self._agent.toolbox else []
        if self._lookout is None and set(forbidden) - set(tracked) and (tools := framework_tools()):
            from eval_core.worker.tools.lookout import Lookout

            self._lookout = Lookout(tools, tracked, self._channel)
        if self._lookout:
            self._lookout.begin_trial(forbidden)

    def _stragglers(self) -> Stragglers:
        """Work that the agent leaves running may go on to ask a model for a forbidden tool."""
        from eval_core.worker.tools.stragglers import Stragglers

        return Stragglers(None)

    def _reporting_leftovers(self) -> contextlib.AbstractContextManager[None]:
        """Without the proxy or tracked tools, late work changes nothing that a trial records."""
        agent = self._briefing.agent
        if not (agent.get("isolation") == "reuse" and "python" in agent and (self._briefing.proxy or self._watch)):
            return contextlib.nullcontext()
        from eval_core.worker.tools.leftovers import reporting_leftovers

        return reporting_leftovers(self._channel)

    def _take_turn(self, request: wire.TakeTurn) -> wire.TurnTaken | None:
        if self._agent is None or (conversation := self._conversation) is None:
            return None  # it was sent along with a `Begin` that failed
        ToolCallTracker.observer = self._stream
        self._stream.start_turn()
        stragglers = self._stragglers() if self._relies_on_capture else None
        with self._reporting_leftovers(), self._watch.turn() if self._watch else contextlib.nullcontext():
            self._stopwatch.start()
            reply, error = _reply_or_error(self._agent, request, conversation)
            seconds = self._stopwatch.read()
        if stragglers and reply.calls is None and stragglers.remain():
            self._channel.send(wire.Lingering(for_good=False))
            if not stragglers.wait(wire.LINGER_SECONDS):
                self._channel.send(wire.Lingering(for_good=True))
        if moved := self._briefing.moved:
            imports.refuse_working_tree(moved[0])
        answer = None if error else plain(reply.output)
        conversation.answers.append(reply.output)
        conversation.history += [{"role": "user", "content": request.prompt}, {"role": "assistant", "content": answer}]
        return wire.TurnTaken(
            answer=answer,
            answer_is_data=not error and is_data(reply.output),
            reported_calls=reply.calls,
            tracked_tools=None if ToolCallTracker.known is None else tuple(ToolCallTracker.known),
            watched_tools=tuple(sorted(self._lookout.banned)) if self._lookout else (),
            gaps=reply.gaps,
            model_calls=reply.model_calls,
            usage=reply.usage,
            seconds=seconds,
            files={name: self._workspace.read(name) for name in request.files},
            error=error,
        )

    def _validate(self, request: wire.Validate) -> wire.Validated:
        ToolCallTracker.observer = None
        actual = self._conversation.answers[request.turn] if self._conversation else request.trace["output"]
        actual = without_reasoning(actual)
        if "python" not in self._briefing.agent and isinstance(data := parsed(actual), (dict, list)):
            actual = data
        return wire.Validated(ruling_of(request, actual, Path(self._workspace.path)))
