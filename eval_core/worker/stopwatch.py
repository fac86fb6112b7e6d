"""Timing a turn without our own cold start.

A service imports a module once in its life, and a trial's process does so every time. That time is ours.
"""

from __future__ import annotations

import threading
import time
from importlib.machinery import SourceFileLoader
from types import ModuleType


class Stopwatch:
    def __init__(self) -> None:
        self._importing = threading.Lock()
        self._began = self._cold = 0.0
        run_module = SourceFileLoader.exec_module

        def timed(loader: SourceFileLoader, module: ModuleType) -> None:
            # Only the outermost import counts, since it includes the others.
            is_outermost, began = self._importing.acquire(blocking=False), time.perf_counter()
            try:
                run_module(loader, module)
            finally:
                if is_outermost:
                    self._cold += time.perf_counter() - max(began, self._began)
                    self._importing.release()

        SourceFileLoader.exec_module = timed  # type: ignore[assignment, method-assign]

    def start(self) -> None:
        self._began, self._cold = time.perf_counter(), 0.0

    def read(self) -> float:
        return time.perf_counter() - self._began - self._cold
