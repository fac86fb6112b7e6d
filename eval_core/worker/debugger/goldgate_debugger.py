"""The worker's end of `runner/terminal_loan.py`: pdb borrows goldgate's terminal whenever it stops.

At all other times the agent has no terminal, as under `goldgate run`. A command agent's own Python imports this file
by itself, so it needs nothing else of ours.
"""

from __future__ import annotations

import contextlib
import functools
import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from types import FrameType, TracebackType
from typing import Any, Callable

_NAME, _VARIABLE = "goldgate_debugger", "GOLDGATE_DEBUGGER"
_LIBRARY = os.path.dirname(os.__file__)

_address = os.environ.get(_VARIABLE, "")
_borrower = threading.local()


def install(address: str) -> None:
    """In a host, for it and for what it starts."""
    global _address
    _address = os.environ[_VARIABLE] = address
    sys.modules[_NAME] = sys.modules[__name__]
    sys.path.append(os.path.dirname(__file__))  # multiprocessing gives its children this path
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), sys.path[-1]]))
    os.environ["PYTHONBREAKPOINT"] = os.environ.get("PYTHONBREAKPOINT") or f"{_NAME}.set_trace"
    # Importing pdb now would hide a project's own `code` or `cmd` module.
    sys.addaudithook(lambda event, _: _adapt_pdb() if event == "pdb.Pdb" else None)


def set_trace(*, header: str | None = None, **options: Any) -> None:
    """What `breakpoint()` calls."""
    debugger = _adapt_pdb()()
    if header is not None:
        debugger.message(header)
    debugger.set_trace(sys._getframe(1), **options)


def post_mortem(traceback: TracebackType | None, headline: str) -> None:
    """Does nothing unless goldgate was given --pdb."""
    with _terminal("crash") as is_lent:
        if is_lent:
            debugger = _adapt_pdb()()
            debugger.message(headline)
            debugger.reset()
            with contextlib.suppress(SystemExit):
                debugger.interaction(None, traceback)


def wait_until_shown() -> None:
    """So that what is printed next comes after what was just reported."""
    with _connection("wait") as connection:
        connection.recv(1)


@functools.cache
def _adapt_pdb() -> Any:
    """Other debuggers, such as ipdb, derive from this class."""
    import pdb

    with _terminal("break"), contextlib.suppress(ImportError):
        import readline  # noqa: F401  # it measures the screen as it is imported

    adapted: Any = pdb.Pdb
    for name in ("user_call", "user_return", "user_exception", "interaction"):
        setattr(adapted, name, _at_the_terminal(getattr(adapted, name)))
    stop_here = adapted.stop_here
    adapted.stop_here = lambda debugger, frame: stop_here(debugger, frame) and not _is_goldgates(frame)
    return adapted


def _at_the_terminal(method: Callable[..., Any]) -> Callable[..., None]:
    def talk(debugger: Any, *arguments: Any) -> None:
        if getattr(_borrower, "connection", None):
            method(debugger, *arguments)
            return
        with _terminal("break") as is_lent:
            if not is_lent:
                debugger.set_continue()
                return
            if debugger.use_rawinput:  # a remote debugger has streams of its own
                debugger.stdout = sys.stdout
            try:
                method(debugger, *arguments)
            except SystemExit:  # newer Pythons quit that way
                debugger.quitting = True
            if debugger.quitting:
                # A framework would take pdb's exception for a tool's error, and carry on.
                _borrower.connection.sendall(b"q")
                threading.Event().wait()

    return talk


def _is_goldgates(frame: FrameType | None) -> bool:
    """Or the standard library's on goldgate's behalf. Stepping passes over these."""
    while frame and frame.f_code.co_filename.startswith((_LIBRARY, "<")) and not _is_installed(frame):
        frame = frame.f_back
    if frame is None:
        return False
    # The code that stands in for a tracked tool's has the tool's module, but a constant of ours.
    modules = [frame.f_globals.get("__name__"), *(type(constant).__module__ for constant in frame.f_code.co_consts)]
    return any(str(module).startswith(("eval_core.", _NAME)) for module in modules)


def _is_installed(frame: FrameType) -> bool:
    return "-packages" in frame.f_code.co_filename


@contextlib.contextmanager
def _connection(request: str) -> Iterator[socket.socket]:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(None)  # whatever default the agent has set
        connection.connect(_address)
        connection.sendall(request.encode())
        yield connection


@contextlib.contextmanager
def _terminal(reason: str) -> Iterator[bool]:
    """Whether it was lent. Python hands Ctrl-C to the main thread alone, so only that one asks for it."""
    if getattr(_borrower, "connection", None):
        yield True
        return
    is_main = threading.current_thread() is threading.main_thread()
    with _connection(f"{reason} {os.getpid() if is_main else 0}") as connection, contextlib.ExitStack() as undo:
        if lent := socket.recv_fds(connection, 1, 2)[1]:
            _flush()
            for number, descriptor in enumerate([*lent, os.dup(lent[1])]):
                undo.callback(_move, os.dup(number), number)
                _move(descriptor, number)
            for name, stream in _own_streams().items():
                undo.callback(setattr, sys, name, getattr(sys, name))
                setattr(sys, name, stream)
            undo.callback(_flush)
            if is_main:
                undo.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
            _borrower.connection = connection
            undo.callback(delattr, _borrower, "connection")
        yield bool(lent)


@functools.cache
def _own_streams() -> dict[str, Any]:
    """The agent may have redirected its own, as multiprocessing does, or have unread text in them."""
    return {
        "stdin": open(0, encoding="utf-8", errors="replace", closefd=False),
        "stdout": open(1, "w", 1, encoding="utf-8", errors="backslashreplace", closefd=False),
    }


def _move(descriptor: int, number: int) -> None:
    os.dup2(descriptor, number)
    os.close(descriptor)


def _flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
