"""Run by each Python that an agent with `agent.tools` starts. If it imports a tool's file, it joins the trial."""

import os
import sys
from importlib import import_module, machinery, util

TYPE_CHECKING = False  # importing typing would slow every program's start
if TYPE_CHECKING:
    from typing import Any

_HERE = os.path.dirname(__file__)
_PATH = os.environ.get("GOLDGATE_TOOLS", "")
_run_module = machinery.SourceFileLoader.exec_module
_importing: "list[bool]" = []  # for each import under way, whether it is of a tool's file
_is_due = _has_joined = False


def _exec_module(loader: machinery.SourceFileLoader, module: "Any") -> None:
    global _is_due, _has_joined
    is_tools = not _has_joined and bool(_original_of(loader.path))
    _importing.append(is_tools)
    try:
        _run_module(loader, module)
    finally:
        _importing.pop()
    _is_due = _is_due or is_tools
    if _is_due and not _has_joined and not any(_importing) and (is_tools or not _importing):
        _has_joined = True  # the imports that joining makes come here too
        _has_joined = _children().join_trial(_PATH, _facts["reference"], is_last_chance=not _importing)


def _audit(event: str, arguments: "tuple[Any, ...]") -> None:
    file = getattr(arguments[0], "co_filename", "") if event == "exec" else ""
    if not file:
        return
    original = _original_of(file)
    if original and not (_has_joined or any(_importing)):
        _children().refuse_script(_PATH, original)
    if not original and _facts["copies"] and (edited := _facts["copies"].get(os.path.realpath(file))):
        _children().refuse_edited_copy(_PATH, edited)


def _original_of(file: str) -> "str | None":
    """The tool's file that has the same text. This is the rule of ../copies.py, which would be slow to import."""
    if (path := os.path.realpath(file)) in _facts["files"]:
        return path
    try:
        size = os.path.getsize(file)
        for original in [each for each, its_size in _facts["files"].items() if its_size == size]:
            with open(file, "rb") as one, open(original, "rb") as other:
                if one.read() == other.read():
                    return str(original)
    except OSError:  # code need not come from a file
        pass
    return None


def _children() -> "Any":
    if "eval_core" not in sys.modules:
        spec = util.spec_from_file_location("eval_core", os.path.abspath(_HERE + "/../../../__init__.py"))
        assert spec and spec.loader
        sys.modules["eval_core"] = package = util.module_from_spec(spec)
        spec.loader.exec_module(package)
    return import_module("eval_core.worker.tools.children")


def _run_the_one_we_hide() -> None:
    spec = machinery.PathFinder.find_spec("sitecustomize", [folder for folder in sys.path if folder != _HERE])
    if spec and spec.loader:
        sys.modules["sitecustomize"] = module = util.module_from_spec(spec)
        spec.loader.exec_module(module)


if os.path.exists(_PATH):
    import json

    with open(_PATH) as _file:
        _facts = json.load(_file)
    machinery.SourceFileLoader.exec_module = _exec_module  # type: ignore[assignment, method-assign]
    sys.addaudithook(_audit)
_run_the_one_we_hide()
