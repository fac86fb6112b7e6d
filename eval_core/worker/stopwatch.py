"""Timing a turn without our own cold start.

A service imports a module once in its life, and a trial's process does so every time. That time is ours.
"""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from types import ModuleType


class Stopwatch:
    def __init__(self) -> None:
        self._stopped = threading.Lock()
        self._began = self._ours = 0.0
        run_module = SourceFileLoader.exec_module

        def timed(loader: SourceFileLoader, module: ModuleType) -> None:
            with self.stopped():
                run_module(loader, module)

        SourceFileLoader.exec_module = timed  # type: ignore[assignment, method-assign]

    @contextlib.contextmanager
    def stopped(self) -> Iterator[None]:
        """Only the outermost stop counts, since it includes the others."""
        is_outermost, began = self._stopped.acquire(blocking=False), time.perf_counter()
        try:
            yield
        finally:
            if is_outermost:
                self._ours += time.perf_counter() - max(began, self._began)
                self._stopped.release()

    def start(self) -> None:
        self._began, self._ours = time.perf_counter(), 0.0

    def read(self) -> float:
        return time.perf_counter() - self._began - self._ours
