"""An agent that is a program."""

from __future__ import annotations

import json
import os
import re
import shlex
import subprocess
import tempfile
from typing import Any

from eval_core.portable.failure import Failing
from eval_core.portable.layout import ProjectCopy
from eval_core.portable.shapes.returned import Reply, read_output
from eval_core.portable.streams.assembly import read_stream
from eval_core.portable.wire import MAX_TRIAL_BYTES, Briefing
from eval_core.worker.agents import Adapter, Conversation
from eval_core.worker.agents.handover import handed_over

_WORD = re.compile(r"""(>\s*)?("[^"]*"|'[^']*'|[^\s"';|&<>()]+)""")
_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".sh", ".rb", ".php", ".pl", ".go", ".jar", ".java", ".dll")


class CommandAgent(Adapter):
    def __init__(self, briefing: Briefing) -> None:
        self._root, self._workspace = briefing.root, briefing.workspace
        self._agent, command = briefing.agent, briefing.agent["command"]
        os.environ["GOLDGATE_ROOT"] = self._root
        self._copy = ProjectCopy(*briefing.project) if briefing.project else None
        if self._copy:
            self._copied_root = os.path.abspath(os.path.relpath(f"/{self._copy.root}", f"/{self._copy.inside}"))
            os.environ.update(self._copy.variables, PWD=os.getcwd(), PYTHONPATH=self._python_path())
        if isinstance(command, list) and len(command) > 1:
            self._command = [self._locate(word) for word in command]
        else:
            script = command if isinstance(command, str) else command[0]
            self._command = ["/bin/sh", "-c", _WORD.sub(self._locate_in_script, script)]

    def _python_path(self) -> str:
        """The copy stands in for the project, also where an editable install leads to its `src`."""
        root = self._copied_root
        own = ["src"] if os.path.isdir(f"{root}/src") and os.path.isfile(f"{root}/pyproject.toml") else []
        entries = os.environ["PYTHONPATH"].split(os.pathsep)
        others = [entry.removeprefix(f"{self._root}/") for entry in entries if entry != self._root]
        return os.pathsep.join([root, *(os.path.join(root, entry) for entry in (*own, *others))])

    def _locate(self, word: str) -> str:
        """`node agent.js` must find the project's agent.js from an empty directory, or if it lies outside the copy.

        Only programs are looked for there, or the agent would be handed the project's real data.
        """
        root = self._copied_root if self._copy and not self._is_left_out(word) else self._root
        if self._copy and root == os.getcwd():
            return word
        path = os.path.join(root, word)
        is_program = word.endswith(_SCRIPTS) or ("/" in word and os.access(path, os.X_OK))
        return path if is_program and os.path.isfile(path) and os.path.normpath(word) not in self._workspace else word

    def _is_left_out(self, word: str) -> bool:
        """It lies above the copy, or in a folder that is not copied, such as `.next`."""
        path = os.path.join(self._copied_root, word)
        return not os.path.exists(path if word.startswith("../") else os.path.dirname(path))

    def _locate_in_script(self, match: re.Match[str]) -> str:
        word = match[2].strip("\"'")
        is_written_to = bool(match[1])
        return match[0] if is_written_to or self._locate(word) == word else shlex.quote(self._locate(word))

    def ask(self, prompt: Any, conversation: Conversation) -> Reply:
        text = prompt if isinstance(prompt, str) else json.dumps(prompt, ensure_ascii=False)
        # Beside the trial's directory, so that the keeper removes them even if this process is killed.
        with tempfile.TemporaryFile(dir="..") as stdin, handed_over(conversation) as require_read:
            stdin.write(text.encode())
            stdin.seek(0)
            process = subprocess.Popen(self._command, stdin=stdin, stdout=subprocess.PIPE)
            assert process.stdout is not None
            output = process.stdout.read(MAX_TRIAL_BYTES + 1)
            if len(output) > MAX_TRIAL_BYTES:
                raise Failing("exception", f"wrote more than {MAX_TRIAL_BYTES >> 20} MB to standard output")
            if not (status := process.wait()):
                require_read()
        if status == os.EX_TEMPFAIL:
            raise Failing("outage", f"the command reported an outage (exit code {status})")
        if status:
            os.write(1, output)
            raise Failing(
                "exception", f"exited with code {status}" if status > 0 else f"was killed by signal {-status}"
            )
        text, since_prompt = output.decode(errors="replace"), conversation.since(prompt)
        return read_stream(text, self._agent, since_prompt) or read_output(text, since_prompt)
