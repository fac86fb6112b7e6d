"""The process in which the project's code runs. It serves requests until it is killed."""

from __future__ import annotations

import importlib
import os
import socket
import sys
import time
from pathlib import Path
from typing import Any

from eval_core.worker import project
from eval_core.worker.calls import CallStream, join
from eval_core.worker.failures import Failure, describe
from eval_core.worker.libraries import Libraries
from eval_core.worker.python_agent import settle
from eval_core.worker.shapes import Reply
from eval_core.worker.tracker import ToolCallTracker
from eval_core.worker.values import parsed, plain
from eval_core.worker.wire import MAX_TRIAL_BYTES, Channel
from eval_core.worker.workspace import Workspace


def agent_class(settings: dict[str, Any]) -> Any:
    kind = next(kind for kind in ("python", "command", "http") if kind in settings)
    return importlib.import_module(f"eval_core.worker.{kind}_agent").Agent


def main(descriptor: int) -> None:
    """As a new interpreter, which inherits nothing from the keeper but its directory."""
    os.set_inheritable(descriptor, False)
    channel = Channel(socket.socket(fileno=descriptor))
    config = channel.receive()
    Host(channel, config, Libraries(config["modules"]), Workspace(os.getcwd(), config["workspace"])).serve()


class Host:
    def __init__(self, channel: Channel, config: dict[str, Any], libraries: Libraries, workspace: Workspace) -> None:
        self._channel = channel
        self._config = config
        self._libraries = libraries
        self._workspace = workspace
        self._pid = os.getpid()
        self._agent: Any = None

    def serve(self) -> None:
        self._channel.send({"type": "Born", "pid": self._pid})
        project.put_on_path(self._config["root"], self._config["modules"], self._config["moved"])
        project.never_cache_fresh_sources()
        # The mapping behind os.environ, which is a hundred times quicker to compare.
        variables = vars(os.environ)["_data"]
        known = dict(variables)
        while request := self._channel.receive():
            if request.get("note_imports"):
                self._libraries.start_noting()
            done: dict[str, Any] = {"type": "Done"}
            try:
                (self._trial if "prompts" in request else self._probe)(request, done)
            except project.SuiteProblem as problem:
                done["failure"] = {"kind": "usage", "summary": str(problem)}
            except BaseException as error:
                done["failure"] = describe(error)
            if os.getpid() != self._pid:
                os._exit(0)  # the agent forked, and its child came back too
            if request.get("note_imports"):
                done["steps"] = self._libraries.steps()
            if variables != known:
                done["variables"] = {os.fsdecode(k): os.fsdecode(v) for k, v in variables.items() - known.items()}
                known = dict(variables)
            for stream in (sys.stdout, sys.stderr):
                if stream and not getattr(stream, "closed", False):
                    stream.flush()
            self._channel.send(done)

    def _probe(self, request: dict[str, Any], done: dict[str, Any]) -> None:
        """Load everything once, so that a problem is reported once and before any trial."""
        self._prepare(request)
        for validator in request["validators"]:
            from eval_core.worker.digest import source_digest

            project.resolve_function(validator)
            done.setdefault("digests", {})[validator] = source_digest(validator)
        self._refuse_other_commit()
        if self._config["moved"] and (copies := self._libraries.copies_of(self._config["moved"][0])):
            raise Failure("error", "it would use the installed copy of the project; install that with -e", copies[0])
        if hasattr(self._agent, "wait_until_ready"):
            self._agent.wait_until_ready(self._config["startup_sec"])

    def _refuse_other_commit(self) -> None:
        if self._config["moved"] and (files := project.modules_from(self._config["moved"][0], self._libraries)):
            raise Failure("error", "it imports code from the working tree, not from its own commit", files[0])

    def _prepare(self, request: dict[str, Any]) -> None:
        if self._agent is not None:
            self._workspace.reset()
            os.chdir(self._workspace.path)
        # Before the agent's first import where it can be, since a module may open what the setup makes.
        if setup := self._config["agent"].get("setup"):
            try:
                function = project.resolve_function(setup)
                offered = {"workspace": Path(self._workspace.path), "case": request["case"]}
                settle(function(**{k: v for k, v in offered.items() if k in project.parameters(function)}))
            except Exception as error:
                raise Failure("error", "the setup function raised", describe(error)["detail"]) from error
        if self._agent is None:
            self._agent = agent_class(self._config["agent"])(self._config)
        if self._agent.toolbox:
            self._agent.toolbox.mocks = request.get("mocks", {})
            self._agent.toolbox.tracker.reset()

    def _trial(self, request: dict[str, Any], done: dict[str, Any]) -> None:
        ToolCallTracker.observer = None
        self._prepare(request)
        ToolCallTracker.observer = stream = CallStream(self._channel)
        history: list[dict[str, Any]] = []
        replies: list[Reply] = []
        session = os.urandom(16).hex()
        self._channel.hold({"type": "Started"})
        for prompt in request["prompts"]:
            self._channel.flush()
            stream.calls, start = [], time.perf_counter()
            reply = self._agent.ask(prompt, history, session)
            seconds = time.perf_counter() - start
            replies.append(reply := _with_tracked_calls(reply, stream, request.get("mocks", {})))
            output = plain(reply.output)
            files = {name: self._read_file(name) for name in request.get("files", ())}
            turn = {"output": output, "calls": reply.calls, "tokens": reply.tokens, "seconds": seconds, "files": files}
            self._channel.hold({"type": "Replied", "reply": turn})
            history += [{"role": "user", "content": prompt}, {"role": "assistant", "content": output}]
        ToolCallTracker.observer = None
        self._refuse_other_commit()
        if request.get("validators"):
            self._channel.send({"type": "Validating"})
            done["validations"] = [self._validate(replies, **validator) for validator in request["validators"]]

    def _read_file(self, name: str) -> str | None:
        path = Path(self._workspace.path, name)
        if not path.is_file():
            return "" if path.exists() else None
        with path.open(encoding="utf-8", errors="replace") as file:
            return file.read(MAX_TRIAL_BYTES)

    def _validate(self, replies: list[Reply], turn: int, reference: str, expected: Any) -> dict[str, Any]:
        """A `turn` past the last is the whole trial."""
        judged = replies[turn : turn + 1] or replies
        actual = judged[-1].output
        if "python" not in self._config["agent"] and isinstance(data := parsed(actual), (dict, list)):
            actual = data
        keys = ("name", "args", "result", "failed")
        calls = [{key: call.get(key) for key in keys} for reply in judged for call in reply.calls or ()]
        trace = {"output": actual, "tool_calls": None if judged[-1].calls is None else calls}
        offered = {"trace": trace, "workspace": Path(self._workspace.path)}
        try:
            validator = project.resolve_function(reference)
            wanted = project.parameters(validator)
            value = settle(validator(actual, expected, **{k: v for k, v in offered.items() if k in wanted}))
            return {"turn": turn, "value": plain(value.item() if hasattr(value, "dtype") else value)}
        except BaseException as error:
            return {"turn": turn, "failure": describe(error)}


def _with_tracked_calls(reply: Reply, stream: CallStream, mocks: dict[str, Any]) -> Reply:
    if not ToolCallTracker.in_use:
        return reply
    calls = join(reply.calls or [], stream.calls)
    for call in calls:
        if call["name"] in mocks and "number" not in call and "result" in call and not call["failed"]:
            raise Failure("error", "the agent got round a mock, by not using the function in agent.tools", call["name"])
    return reply._replace(calls=calls)
