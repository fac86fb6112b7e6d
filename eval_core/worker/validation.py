"""Calling a validator, which must not rule on evidence that is missing."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from eval_core.portable import wire
from eval_core.portable.failure import Failing
from eval_core.portable.values import plain
from eval_core.worker.references import call_with, resolve_function


class _Watched(dict):  # type: ignore[type-arg]
    """Notes a read of what is unknown: `not trace["tool_calls"]` would take it for none."""

    def __init__(self, data: dict[str, Any], missed: list[str]) -> None:
        super().__init__(data)
        self._missed = missed

    def __getitem__(self, key: str) -> Any:
        value = super().__getitem__(key)
        if value is None and key in ("tool_calls", "usage"):
            self._missed.append(key)
        return value

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401


def ruling_of(request: wire.Validate, actual: Any, workspace: Path) -> Any:
    missed: list[str] = []
    turns = [_Watched(turn, missed) for turn in request.trace["turns"]]
    offered = {"trace": _Watched({**request.trace, "output": actual, "turns": turns}, missed), "workspace": workspace}
    try:
        value = call_with(resolve_function(request.reference), (actual, request.expected), offered)
    finally:
        if missed:
            raise Failing("unknown", "", missed[0])
    return plain(value.item() if hasattr(value, "dtype") else value)
