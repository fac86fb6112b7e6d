"""What import-linter cannot say about the source tree."""

import ast
import sys
from collections import defaultdict

import pytest

from tests.conftest import ROOT

SOURCES = sorted((ROOT / "eval_core").rglob("*.py"))
IN_WORKERS = [
    path
    for path in SOURCES
    if path.parent.name in ("worker", "portable") or path.parent.parent.name in ("worker", "portable")
]
# Of the standard library, but newer than Python 3.9 or gone since.
NOT_EVERYWHERE = {
    "tomllib",
    "compression",
    "annotationlib",
    "concurrent.interpreters",
    "asynchat",
    "asyncore",
    "cgi",
    "distutils",
    "imp",
    "pipes",
}


def imports_in(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{'.' * node.level}{node.module}.{alias.name}" for alias in node.names)


def foreign(source):
    def is_allowed(name):
        if name.startswith(("eval_core.worker.", "eval_core.portable.")):
            return True
        is_standard = name.partition(".")[0] in sys.stdlib_module_names
        return is_standard and not any(f"{name}.".startswith(f"{rare}.") for rare in NOT_EVERYWHERE)

    return [name for name in imports_in(source) if not is_allowed(name)]


def test_workers_import_only_the_standard_library_and_themselves():
    assert len(IN_WORKERS) > 20
    assert {path.name: names for path in IN_WORKERS if (names := foreign(path.read_text()))} == {}


@pytest.mark.parametrize(
    "source",
    ["import dotenv", "def f():\n    from yaml import load", "import tomllib", "from eval_core.model import case"],
)
def test_the_allow_list_refuses(source):
    assert foreign(source)


def test_no_two_files_or_classes_share_a_name():
    homes = defaultdict(list)
    for path in SOURCES:
        classes = [node.name for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ClassDef)]
        for name in (path.name, *(name.lstrip("_") for name in classes)):
            homes[name].append(str(path.relative_to(ROOT)))
    del homes["__init__.py"]
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}
