"""Counts the small changes to gate/ and grading/ that the in-process tests notice, and prints those that survive.

    python -m tests.mutants [--jobs N] [gate] [grading]

mutmut passes over decorated functions and module-level code. So it is given a copy in which caches are removed and
properties are spelled without a decorator, and each named number is then moved up and down here.
"""

import argparse
import ast
import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parents[1]
STAGE = ROOT / "build/mutants"
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["mutmut"]
FOLDERS = [Path(pattern).parent.name for pattern in SETTINGS["only_mutate"]]
# mutmut keeps pytest's exit code for each mutant. Any other means a failed test, a crash or a hang.
NOT_NOTICED = {0: "survived", 5: "no test", 33: "no test", None: "not run"}

_CACHE = re.compile(r"^@(lru_cache\(.*\)|cache)\n", re.MULTILINE)
_PROPERTY = re.compile(r"^    @property\n(    def (\w+)\(.*\n(?:\n*        .*\n)+)", re.MULTILINE)


def pytest_collection_modifyitems(items):
    """A test of a `project` runs the real command, which is slow and would not see the mutant."""
    items[:] = [item for item in items if "project" not in item.fixturenames]


def copy_project(to):
    for folder in ("eval_core", "tests"):
        shutil.rmtree(to / folder, ignore_errors=True)
        shutil.copytree(ROOT / folder, to / folder, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", to)


def sources(root, folder):
    return sorted((root / "eval_core" / folder).rglob("*.py"))


def mutate_functions(folder, jobs):
    """Each mutant's name, with how it went unnoticed or else None."""
    command = [sys.executable, "-m", "mutmut", "run", f"--max-children={jobs}", f"eval_core.{folder}.*"]
    with (STAGE / "mutmut.log").open("w") as log:
        if subprocess.run(command, cwd=STAGE, stdout=log, stderr=log).returncode:
            sys.exit(f"mutmut failed: see {log.name}")
    for meta in sorted((STAGE / "mutants/eval_core" / folder).rglob("*.meta")):
        for name, code in json.loads(meta.read_text())["exit_code_by_key"].items():
            yield name, f"{NOT_NOTICED[code]}\n{changed_lines(name)}" if code in NOT_NOTICED else None


def changed_lines(name):
    from mutmut.mutation.diff_apply import get_diff_for_mutant

    lines = get_diff_for_mutant(name).splitlines()[2:]
    return "\n".join(f"    {line[0]} {line[1:].strip()}" for line in lines if line.startswith(("-", "+")))


def nearby_numbers(folder):
    for path in sources(ROOT, folder):
        for node in ast.parse(path.read_text()).body:
            match node:
                case ast.Assign([ast.Name(name)], ast.Constant(int() | float() as value)):
                    step = 1 if isinstance(value, int) else value / 10
                    yield from ((path, node, name, round(other, 6)) for other in (value - step, value + step))


def mutate_number(path, node, name, value):
    with TemporaryDirectory() as folder:
        copy_project(copy := Path(folder))
        lines = path.read_text().splitlines(keepends=True)
        lines[node.lineno - 1] = f"{name} = {value}\n"
        (copy / path.relative_to(ROOT)).write_text("".join(lines))
        tests = [*SETTINGS["pytest_add_cli_args"], *SETTINGS["pytest_add_cli_args_test_selection"]]
        done = subprocess.run([sys.executable, "-m", "pytest", "-x", *tests], cwd=copy, capture_output=True)
    return f"{path.relative_to(ROOT)}: {name} = {value}", None if done.returncode == 1 else "survived"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="*", default=FOLDERS)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    shutil.rmtree(STAGE, ignore_errors=True)
    copy_project(STAGE)
    for path in (path for folder in FOLDERS for path in sources(STAGE, folder)):
        path.write_text(_PROPERTY.sub(r"\1\n    \2 = property(\2)\n", _CACHE.sub("", path.read_text())))
    os.chdir(STAGE)
    counts = []
    for folder in options.folders:
        with ThreadPoolExecutor(options.jobs) as pool:
            functions = dict(mutate_functions(folder, options.jobs))
            numbers = dict(pool.map(lambda change: mutate_number(*change), nearby_numbers(folder)))
        for kind, results in (("functions", functions), ("named numbers", numbers)):
            survivors = [f"{name}: {how}" for name, how in results.items() if how]
            for survivor in survivors:
                print(survivor, flush=True)
            counts.append(f"{folder}/, {kind}: {len(results) - len(survivors)} of {len(results)} killed")
    print(*counts, sep="\n")


if __name__ == "__main__":
    main()
