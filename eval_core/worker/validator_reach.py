"""Whether a validator can see more than its arguments, which are all that a saved trace can give it again."""

from __future__ import annotations

import ast
from collections.abc import Iterator

# A list of what is allowed, since any other module may lead to a file, a service or the agent's own state.
_COMPUTING_MODULES = {
    *("__future__", "ast", "base64", "collections", "copy", "csv", "dataclasses", "datetime", "decimal", "difflib"),
    *("enum", "fnmatch", "fractions", "functools", "hashlib", "html", "itertools", "json", "logging", "math"),
    *("numbers", "operator", "re", "statistics", "string", "textwrap", "typing", "unicodedata", "uuid"),
    *("jsonschema", "numpy", "pydantic", "yaml"),
}
_REACHING_BUILTINS = {"open", "eval", "exec", "globals", "__import__"}


def reach_of(statements: list[ast.stmt]) -> Iterator[str]:
    """The modules, builtins and variables by which this code may see what a trial left behind."""
    for node in (node for statement in statements for node in ast.walk(statement)):
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            yield from (name for name in _modules(node) if name.partition(".")[0] not in _COMPUTING_MODULES)
        elif isinstance(node, ast.Name) and node.id in _REACHING_BUILTINS:
            yield node.id
        elif isinstance(node, ast.Global):
            yield from node.names
    for statement in statements:
        if isinstance(statement, (ast.Assign, ast.AnnAssign)) and _is_left_to_fill(statement.value):
            yield ast.unparse(statement.targets[0] if isinstance(statement, ast.Assign) else statement.target)


def _modules(node: ast.Import | ast.ImportFrom) -> list[str]:
    if isinstance(node, ast.ImportFrom):
        return ["." * node.level + (node.module or "")]
    return [alias.name for alias in node.names]


def _is_left_to_fill(value: ast.expr | None) -> bool:
    """As `[]`, `None` and `Store()` are."""
    if isinstance(value, ast.Call):
        return not (value.args or value.keywords) or ast.unparse(value.func).endswith("defaultdict")
    return value is None or ast.unparse(value) in ("[]", "{}", "None")
