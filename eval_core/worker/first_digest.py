"""A validator's digest as the first version took it, to tell whether a baseline of that version knows this validator.

Nothing here may change, or such a baseline's cases would all look edited.
"""

from __future__ import annotations

import ast
import hashlib
import inspect
import symtable
import sys

from eval_core.worker.references import resolve


def first_digest(reference: str) -> str:
    """Of a function, and of all that it uses from its own file. Comments and layout do not count."""
    module, _, path = reference.partition(":")
    function = inspect.unwrap(resolve(reference))
    homes = [(module, path)]
    if inspect.isfunction(function) and function.__module__ != module:
        homes.append((function.__module__, function.__qualname__))
    used = []
    for home, name in homes:
        try:
            statements = ast.parse(inspect.getsource(sys.modules[home])).body
        except (OSError, TypeError):
            continue
        wanted, found = {name.partition(".")[0]}, set()
        while fresh := [s for s in statements if s not in found and wanted & _names_bound(s)]:
            found.update(fresh)
            wanted |= set().union(*map(_names_used, fresh))
        for statement in (s for s in statements if s in found):
            if isinstance(statement, (ast.Import, ast.ImportFrom)):
                statement.names = [a for a in statement.names if (a.asname or a.name).partition(".")[0] in wanted]
            for node in ast.walk(statement):
                if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)) and ast.get_docstring(node):
                    node.body = node.body[1:]
            used.append(ast.unparse(statement))
    return hashlib.sha256("\n".join(used).encode(errors="replace")).hexdigest()


def _names_used(statement: ast.AST) -> set[str]:
    """Those of the module, not a function's own variables."""
    tables, names = [symtable.symtable(ast.unparse(statement), "validator", "exec")], set()
    for table in tables:
        tables += table.get_children()
        names |= {symbol.get_name() for symbol in table.get_symbols() if symbol.is_global() and symbol.is_referenced()}
    return names


def _names_bound(statement: ast.AST) -> set[str]:
    if isinstance(statement, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
        return {statement.name}
    if isinstance(statement, ast.If) and "__main__" in ast.unparse(statement.test):
        return set()
    if isinstance(statement, (ast.Import, ast.ImportFrom)):
        return {(alias.asname or alias.name).partition(".")[0] for alias in statement.names}
    if isinstance(statement, (ast.Assign, ast.AnnAssign, ast.AugAssign)):
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        return {node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)}
    return set().union(*(_names_bound(child) for child in ast.iter_child_nodes(statement)))
