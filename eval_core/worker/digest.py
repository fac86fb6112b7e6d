"""Noticing that a validator or a setup function was edited."""

from __future__ import annotations

import ast
import hashlib
import json
import os
import re
from typing import Any

from eval_core.portable.validator_facts import ValidatorFacts
from eval_core.worker.first_digest import first_digest
from eval_core.worker.references import parameters, resolve_function
from eval_core.worker.used_code import used_code
from eval_core.worker.validator_reach import reach_of

_LONGEST_PATH = 200
_SUFFIX = re.compile(r"\.[A-Za-z]\w{0,7}")
_FILE_PATTERN = re.compile(r"[\w*][\w*/-]{0,200}" + _SUFFIX.pattern)
_LISTINGS = {"iterdir", "listdir", "scandir", "walk", "glob", "rglob"}
# They vary with the version of Python, or say nothing about what the code does.
_IGNORED_FIELDS = {"ctx", "kind", "type_comment", "returns", "annotation", "simple"}


def facts_of(reference: str) -> ValidatorFacts:
    uses_workspace = "workspace" in parameters(resolve_function(reference))
    modules = used_code(reference)
    outline = json.dumps([_outline(statements) for _, statements in modules if statements])
    code = [statement for _, statements in modules for statement in statements]
    nodes = [node for statement in code for node in ast.walk(statement)]
    texts = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    # As in Path(__file__).with_suffix(".json").
    stems = [os.path.splitext(os.path.basename(file))[0] for file, _ in modules]
    texts |= {stem + text for text in texts if _SUFFIX.fullmatch(text) for stem in stems}
    return ValidatorFacts(
        digest=hashlib.sha256(outline.encode()).hexdigest()[:20],
        first_digest=first_digest(reference),
        uses_workspace=uses_workspace,
        texts=sorted(text for text in texts if len(text) <= _LONGEST_PATH and "\n" not in text),
        folders=sorted({os.path.dirname(file) for file, _ in modules}),
        patterns=sorted(set(filter(None, map(_pattern, nodes)))),
        reach=sorted(set(reach_of(code))) if code else [reference.partition(":")[0]],
        functions=sorted({node.name for node in nodes if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))}),
    )


def _pattern(node: ast.AST) -> str | None:
    if isinstance(node, ast.Attribute) and node.attr in _LISTINGS:
        return "*"
    if isinstance(node, ast.JoinedStr):
        text = "".join(str(part.value) if isinstance(part, ast.Constant) else "*" for part in node.values)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        text = "*" + node.value if _SUFFIX.fullmatch(node.value) else node.value
    else:
        return None
    return re.sub(r"\*+", "*", text) if "*" in text and _FILE_PATTERN.fullmatch(text) else None


def _outline(node: Any) -> Any:
    """The same on every version of Python, and whatever the comments, docstrings and layout."""
    if isinstance(node, list):
        return [_outline(item) for item in node if not _says_nothing(item)]
    if isinstance(node, ast.JoinedStr):
        return ["f", *(_outline(part) for part in node.values if getattr(part, "value", None) != "")]
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if not isinstance(node, ast.AST):
        return node
    # The annotations in a class are its fields, which a library may enforce.
    ignored = _IGNORED_FIELDS - {"annotation"} if isinstance(node, ast.AnnAssign) else _IGNORED_FIELDS
    fields = {name: value for name, value in ast.iter_fields(node) if name not in ignored and value}
    return [type(node).__name__, {name: _outline(fields[name]) for name in sorted(fields)}]


def _says_nothing(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
