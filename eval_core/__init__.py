"""goldgate's Python API; see docs/python-api.md.

Names load on first use: workers import this package under the project's interpreter, which lacks our dependencies.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from eval_core.api import load_report, load_suite, run_suite
    from eval_core.errors import UsageError
    from eval_core.model.case import Case, ExpectedCall, Match, Mock, Rubric, Turn
    from eval_core.model.policy import Policy
    from eval_core.model.report import Report
    from eval_core.model.suite import Agent, Http, Judge, Stream, Suite
    from eval_core.worker.tools.tracker import ToolCallTracker

__all__ = [
    "Agent",
    "Case",
    "ExpectedCall",
    "Http",
    "Judge",
    "Match",
    "Mock",
    "Policy",
    "Report",
    "Rubric",
    "Stream",
    "Suite",
    "ToolCallTracker",
    "Turn",
    "UsageError",
    "load_report",
    "load_suite",
    "run_suite",
]

_HOMES = ("worker.tools.tracker", "errors", "model.case", "model.policy", "model.suite", "model.report", "api")


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    modules = (import_module(f"{__name__}.{home}") for home in _HOMES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))
