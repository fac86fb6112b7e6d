"""`goldgate init`: starter files that suit the project, none of which replaces one that exists."""

import os
import shlex
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from eval_core import console
from eval_core.cli.starter import template
from eval_core.cli.starter.adapter_text import TITLES, adapter, adapter_name, gap_of
from eval_core.cli.starter.suite_text import needs_tsx, suite
from eval_core.cli.starter.workflow_text import workflow
from eval_core.project.paths import top_of
from eval_core.project.survey import survey
from eval_core.project.survey.find import Find
from eval_core.project.survey.listing import text_of
from eval_core.suite.schema import suite_schema

SUITE = "goldgate.yaml"
MAX_OTHERS = 5


def execute(_: Namespace) -> int:
    for line in initialise(Path.cwd()):
        console.say(line)
    return 0


def initialise(folder: Path) -> Iterator[str]:
    """Yields what it found, what it did, and what to do next."""
    finds = survey(folder)
    find = finds[0] if finds else None
    root = find.root if find and not os.path.lexists(folder / SUITE) else folder
    top = top_of(root) or folder
    is_new = not os.path.lexists(root / SUITE)
    files = {root / SUITE: suite(find) if find else template(SUITE)}
    if is_new:
        yield from _findings(folder, finds)
        if not find:
            files[root / "agent.py"] = template("agent.py.txt")
        elif find.kind != "program":
            files[root / adapter_name(find)] = adapter(find)
    files[root / "goldgate.schema.json"] = suite_schema()
    files[top / ".github/workflows/goldgate.yml"] = workflow(top, root / SUITE, find)
    for path, content in files.items():
        if os.path.lexists(path):
            yield f"kept   {os.path.relpath(path, folder)}"
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content, encoding="utf-8")
            yield f"wrote  {os.path.relpath(path, folder)}"
    steps = [
        *(_first_steps(folder, find) if is_new else ()),
        "In the workflow, replace OWNER with the account that hosts goldgate, and pass your agent's keys.",
        "Add goldgate-out/ to .gitignore, commit and push. Pushes record the baseline for pull requests.",
    ]
    yield "\nNext:"
    yield from (f"  {number}. {step}" for number, step in enumerate(steps, 1))


def _findings(folder: Path, finds: list[Find]) -> Iterator[str]:
    if not finds:
        yield "There is no code here, so the suite tests a scripted stand-in."
    elif finds[0].name:
        yield f"Found {TITLES[finds[0].kind]}: {_place(folder, finds[0])}"
    elif finds[0].file != folder:
        yield f"The agent seems to be in {_place(folder, finds[0])}, but not as an object that can be imported."
    else:
        yield "Found no agent that goldgate recognises."
    if others := [
        _place(folder, find) for find in finds[1:] if find.name and (find.file, find.name) not in finds[0].team
    ]:
        more = f" and {len(others) - MAX_OTHERS} more" if len(others) > MAX_OTHERS else ""
        yield f"If you meant another, import it in the adapter: {', '.join(others[:MAX_OTHERS])}{more}"
    yield ""


def _place(folder: Path, find: Find) -> str:
    return f"{find.file.relative_to(folder)}:{find.name}".removesuffix(":")


def _first_steps(folder: Path, find: Find | None) -> Iterator[str]:
    if not find:
        yield "Try it: goldgate run. Then make agent.py call your agent, and write its cases in goldgate.yaml."
        return
    if find.kind == "program":
        yield f"In {SUITE}, set `command` to the one that runs your agent."
    elif gap := gap_of(find):
        yield f"Finish {adapter_name(find)}: {gap}. Until then the suite cannot pass."
    yield from find.notes
    if needs_tsx(find) and '"tsx"' not in text_of(find.root / "package.json"):
        yield "Add tsx to your devDependencies. It lets Node run your TypeScript."
    where = "" if find.root == folder else f" {shlex.quote(str(find.root.relative_to(folder) / SUITE))}"
    yield f"Try it: goldgate run{where}. That calls your real agent. Then write its cases in {SUITE}."
