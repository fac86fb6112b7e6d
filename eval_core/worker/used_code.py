"""The project's code that a validator or a setup function rests on, read from its source."""

from __future__ import annotations

import ast
import importlib.util
import inspect
import symtable
import sys
from collections.abc import Iterator

from eval_core.worker.installed import is_library_file, project_packages
from eval_core.worker.references import resolve

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_IMPORTS = (ast.Import, ast.ImportFrom)
_EVERYTHING = "*"


class _Module:
    def __init__(self, name: str, file: str, package: str) -> None:
        self.name, self.file, self.package = name, file, package
        with open(file, "rb") as source:
            self.body = [statement for statement in ast.parse(source.read()).body if not _is_main_guard(statement)]
        self.wanted: set[str] = set()
        self.used: set[ast.stmt] = set()

    def grow(self) -> bool:
        """Takes in each statement that binds a wanted name or changes a wanted value. Returns whether there was one."""
        definitions: dict[str, ast.stmt] = {s.name: s for s in self.body if isinstance(s, _DEFINITIONS)}
        modules = {_local_name(a) for s in self.body if isinstance(s, ast.Import) for a in s.names}
        values = self.wanted - modules
        fresh = [
            statement
            for statement in self.body
            if statement not in self.used
            and (
                {_EVERYTHING, *_names_bound(statement)} & self.wanted
                or _is_star_import(statement)
                or _names_changed(statement, definitions) & values
            )
        ]
        self.used.update(fresh)
        self.wanted.update(*map(_names_used, fresh))
        return bool(fresh)

    def statements(self) -> list[ast.stmt]:
        return [statement for statement in self.body if statement in self.used]

    def imported(self) -> Iterator[tuple[str, str]]:
        """Each module that the used statements take a name from, with that name."""
        nodes = [node for statement in self.statements() for node in ast.walk(statement)]
        for node in nodes:
            if isinstance(node, ast.ImportFrom):
                home = importlib.util.resolve_name("." * node.level + (node.module or ""), self.package)
                for alias in self._aliases(node):
                    yield from ((home, name) for name in (self.wanted if alias.name == "*" else [alias.name]))
                    yield from _members(f"{home}.{alias.name}", alias.asname or alias.name, nodes)
            elif isinstance(node, ast.Import):
                for alias in self._aliases(node):
                    yield from _members(alias.name, alias.asname or alias.name, nodes)

    def _aliases(self, node: ast.Import | ast.ImportFrom) -> list[ast.alias]:
        if node not in self.body or _EVERYTHING in self.wanted:
            return node.names
        return [alias for alias in node.names if alias.name == "*" or _local_name(alias) in self.wanted]

    def trimmed(self) -> Iterator[ast.stmt]:
        """Without the names that an import brings in for other code."""
        for statement in self.statements():
            if isinstance(statement, _IMPORTS):
                statement.names = self._aliases(statement)
            yield statement


def used_code(reference: str) -> list[tuple[str, list[ast.stmt]]]:
    """The file of each module that it uses, with the statements that it uses there."""
    home, _, path = reference.partition(":")
    pending = [(home, path.partition(".")[0])]
    function = inspect.unwrap(resolve(reference))
    if inspect.isfunction(function):
        pending.append((function.__module__, function.__qualname__.partition(".")[0]))
    modules: dict[str, _Module | None] = {}
    while pending:
        for name, wanted in pending:
            if module := modules[name] if name in modules else modules.setdefault(name, _load(name, name == home)):
                module.wanted.add(wanted)
        found = list(filter(None, modules.values()))
        for module in found:
            while module.grow():
                pass
        needs = {need for module in found for need in module.imported()}
        pending = [(n, w) for n, w in needs if n not in modules or ((m := modules[n]) and w not in m.wanted)]
    return [(module.file, list(module.trimmed())) for _, module in sorted(modules.items()) if module]


def _load(name: str, is_named: bool) -> _Module | None:
    """None for a library's, which is never imported for this, and for what is no module."""
    try:
        top = importlib.util.find_spec(name.partition(".")[0])
        homes = [top.origin or "", *(top.submodule_search_locations or ())] if top else []
        is_ours = any(home.startswith("/") and not is_library_file(home) for home in homes)
        if not (is_named or is_ours or name.partition(".")[0] in project_packages()) or name.startswith("eval_core"):
            return None
        spec = getattr(sys.modules.get(name), "__spec__", None) or importlib.util.find_spec(name)
    except (ImportError, ValueError, AttributeError):
        return None
    file = (spec and spec.origin) or ""
    return _Module(name, file, spec.parent or "") if spec and file.endswith(".py") else None


def _members(module: str, local_name: str, nodes: list[ast.AST]) -> Iterator[tuple[str, str]]:
    """What is taken from a module that is bound to that name: its attributes, or all of it if it is passed around."""
    parents = {id(node.value): node for node in nodes if isinstance(node, ast.Attribute)}
    for node in nodes:
        if isinstance(node, (ast.Name, ast.Attribute)) and _dotted(node) == local_name:
            home, inner = module, node
            if id(inner) not in parents:
                yield home, _EVERYTHING
            while outer := parents.get(id(inner)):  # package.module.function
                yield home, outer.attr
                home, inner = f"{home}.{outer.attr}", outer


def _dotted(node: ast.AST) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _local_name(alias: ast.alias) -> str:
    return (alias.asname or alias.name).partition(".")[0]


def _is_main_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and "__main__" in ast.unparse(statement.test)


def _is_star_import(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.ImportFrom) and statement.names[0].name == "*"


def _names_used(statement: ast.AST) -> set[str]:
    """Those of the module, not a function's own variables."""
    tables, names = [symtable.symtable(ast.unparse(statement), "validator", "exec")], set()
    for table in tables:
        tables += table.get_children()
        names |= {symbol.get_name() for symbol in table.get_symbols() if symbol.is_global() and symbol.is_referenced()}
    return names


def _names_bound(statement: ast.AST) -> set[str]:
    if isinstance(statement, _DEFINITIONS):
        return {statement.name}
    if isinstance(statement, _IMPORTS):
        return set(map(_local_name, statement.names))
    if isinstance(statement, ast.Name):
        return set() if isinstance(statement.ctx, ast.Load) else {statement.id}
    if isinstance(statement, ast.comprehension):
        return set()
    return set().union(*map(_names_bound, ast.iter_child_nodes(statement)))


def _names_changed(statement: ast.AST, definitions: dict[str, ast.stmt], seen: tuple[str, ...] = ()) -> set[str]:
    """Those whose values it may change as the module is imported, by itself or through a function that it calls."""
    changed: set[str] = set()
    for node in _run_on_import(statement, is_called=bool(seen)):
        if isinstance(node, ast.Global):
            changed.update(node.names)
        elif isinstance(node, (ast.Attribute, ast.Subscript)) and not isinstance(node.ctx, ast.Load):
            changed.add(_root(node))
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):  # called for its effect
            changed.update(map(_root, [node.value.func, *node.value.args]))
            changed.discard(_dotted(node.value.func))
        elif isinstance(node, ast.ClassDef):  # a base may keep a list of its subclasses
            changed.update(_root(base) for base in node.bases if _root(base) in definitions)
        callees = [node.func] if isinstance(node, ast.Call) else getattr(node, "decorator_list", [])
        for callee in callees:
            if isinstance(node, _DEFINITIONS) and "." in _dotted(getattr(callee, "func", callee)):
                changed.add(_root(callee))
            if (name := _dotted(callee)) in definitions and name not in seen:
                changed |= _names_changed(definitions[name], definitions, (*seen, name))
    return changed


def _run_on_import(node: ast.AST, is_called: bool) -> Iterator[ast.AST]:
    yield node
    is_deferred = isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)) and not is_called
    for child in getattr(node, "decorator_list", []) if is_deferred else ast.iter_child_nodes(node):
        yield from _run_on_import(child, is_called)


def _root(node: ast.AST) -> str:
    """`a` for a.b[c].d()."""
    if isinstance(node, (ast.Attribute, ast.Subscript, ast.Call)):
        return _root(node.func if isinstance(node, ast.Call) else node.value)
    return node.id if isinstance(node, ast.Name) else ""
