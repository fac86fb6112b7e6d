"""A project's Python files as syntax trees, and what the names in them stand for."""

import ast
import warnings
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from eval_core.project.paths import folders_up
from eval_core.project.survey.listing import home_of, text_of

Function = ast.FunctionDef | ast.AsyncFunctionDef
_MANIFESTS = ("pyproject.toml", "requirements.txt", "setup.py", "Pipfile", "langgraph.json")


class SourceModule:
    def __init__(self, file: Path, top: Path) -> None:
        self.file, self._top = file, top
        self.text = text_of(file)

    @cached_property
    def root(self) -> Path:
        return home_of(self.file, self._top, *_MANIFESTS)

    @cached_property
    def tree(self) -> ast.Module:
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(self.text)
        except (SyntaxError, ValueError, RecursionError, MemoryError):  # also for a newer Python's syntax
            return ast.Module([], [])

    @cached_property
    def statements(self) -> list[ast.stmt]:
        """Those that an import runs."""
        return list(_run_on_import(self.tree.body))

    @cached_property
    def definitions(self) -> dict[str, ast.AST]:
        return definitions_in(self.statements)

    @cached_property
    def imports(self) -> dict[str, str]:
        """From each name that it imports to its whole name, which starts with dots if it is relative."""
        found: dict[str, str] = {}
        for node in ast.walk(self.tree):
            if isinstance(node, ast.ImportFrom):
                source = "." * node.level + (f"{node.module}." if node.module else "")
                found |= {alias.asname or alias.name: source + alias.name for alias in node.names}
            elif isinstance(node, ast.Import):
                for alias in node.names:
                    package = alias.name.partition(".")[0]
                    found[alias.asname or package] = alias.name if alias.asname else package
        return found

    @cached_property
    def import_folder(self) -> Path:
        """The folder that must be on the path for its own imports to work."""
        above = folders_up(self.file.parent, self.root)
        sources = [name.split(".") for name in self.imports.values()]
        for folder in reversed(above):
            inner = (folder / parts[1] for parts in sources if parts[0] == folder.name and len(parts) > 1)
            if any(path.is_dir() or Path(f"{path}.py").exists() for path in inner):
                return folder.parent
        levels = max((len(name) - len(name.lstrip(".")) for name in self.imports.values()), default=0)
        folder = self.file.parents[min(levels, len(above))]
        while folder in above[:-1] and (folder / "__init__.py").exists():
            folder = folder.parent
        return folder

    def name_from(self, folder: Path) -> str:
        """Empty if no import statement reaches it from there."""
        if not self.file.is_relative_to(folder):
            return ""
        parts = self.file.relative_to(folder).with_suffix("").parts
        return ".".join(parts).removesuffix(".__init__") if all(map(str.isidentifier, parts)) else ""

    def whole_name(self, node: ast.AST) -> str:
        """`Agent[Deps]` may be `pydantic_ai.Agent`."""
        first, dot, rest = dotted(node.value if isinstance(node, ast.Subscript) else node).partition(".")
        return self.imports.get(first, first) + dot + rest


class Definition(NamedTuple):
    module: SourceModule
    name: str
    node: ast.AST  # a function, a class or the value assigned


class Codebase:
    def __init__(self, top: Path, files: list[Path]) -> None:
        self.modules = {file: SourceModule(file, top) for file in files if file.suffix == ".py"}

    def resolve(self, module: SourceModule, node: ast.AST) -> Definition | None:
        """Where the project defines what that name stands for."""
        name = dotted(node)
        for _ in range(8):  # imports may go round in a circle
            if name in module.definitions:
                return Definition(module, name, module.definitions[name])
            first, dot, rest = name.partition(".")
            if first not in module.imports or not (
                found := self._source_of(module, module.imports[first] + dot + rest)
            ):
                break
            module, name = found
        return None

    def _source_of(self, module: SourceModule, whole_name: str) -> tuple[SourceModule, str] | None:
        *packages, name = whole_name.lstrip(".").split(".")
        level = len(whole_name) - len(whole_name.lstrip("."))
        bases = module.file.parents[level - 1 : level] if level else (module.import_folder, module.root)
        for path in (base.joinpath(*packages) for base in bases):
            if source := self.modules.get(Path(f"{path}.py")) or self.modules.get(path / "__init__.py"):
                return source, name
        return None


def dotted(node: ast.AST) -> str:
    """`a.b.c`, where a part that is no name is empty."""
    if isinstance(node, ast.Attribute):
        return f"{dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def calls_in(node: ast.AST) -> list[ast.Call]:
    return [inner for inner in ast.walk(node) if isinstance(inner, ast.Call)]


def definitions_in(statements: list[ast.stmt]) -> dict[str, ast.AST]:
    found: dict[str, ast.AST] = {}
    for node in statements:
        if isinstance(node, Function | ast.ClassDef):
            found[node.name] = node
        elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            found |= {target.id: node.value for target in targets if isinstance(target, ast.Name)}
    return found


def required_parameters(function: Function) -> list[str]:
    arguments = function.args
    positional = [*arguments.posonlyargs, *arguments.args]
    named = [each for each, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True) if not default]
    return [each.arg for each in (*positional[: len(positional) - len(arguments.defaults)], *named)]


def _run_on_import(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for node in body:
        if isinstance(node, ast.If):
            is_for_scripts = any(dotted(part) == "__name__" for part in ast.walk(node.test))
            yield from _run_on_import([] if is_for_scripts else [*node.body, *node.orelse])
        elif isinstance(node, ast.Try | ast.With):
            yield from _run_on_import(node.body)
        else:
            yield node
