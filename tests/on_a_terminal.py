"""`goldgate try` on a pseudo-terminal."""

import fcntl
import os
import pty
import select
import subprocess
import termios

from tests.conftest import GOLDGATE


class Terminal:
    """The command, in the foreground of a terminal of its own."""

    def __init__(self, project, *arguments, env=None):
        self.master, self.slave = pty.openpty()
        self.settings, self.unread = termios.tcgetattr(self.slave), ""
        self.process = subprocess.Popen(
            [*GOLDGATE, "try", *arguments],
            cwd=project.root,
            env=project.environment({"TERM": "xterm", "INPUTRC": os.devnull} | (env or {})),
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            **dict.fromkeys(("stdin", "stdout", "stderr"), self.slave),
        )

    def read_until(self, text):
        while text not in self.unread:
            assert select.select([self.master], [], [], 60)[0], f"no {text!r} in {self.unread!r}"
            self.unread += os.read(self.master, 1 << 16).decode(errors="replace")
        read, _, self.unread = self.unread.partition(text)
        return read

    def answer(self, keys):
        """At the debugger's next prompt. Returns what came before that."""
        read = self.read_until("(Pdb) ")
        os.write(self.master, keys.encode())
        return read

    def end(self, last_words):
        self.read_until(last_words)
        code = self.process.wait(60)
        assert termios.tcgetattr(self.slave) == self.settings
        return code

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.master)
        os.close(self.slave)
