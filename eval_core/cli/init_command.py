"""`goldgate init`: starter files, none of which replaces one that exists."""

import json
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from eval_core import console
from eval_core.project import git
from eval_core.project.paths import top_of
from eval_core.suite.schema import suite_schema

_STARTER = Path(__file__).with_name("starter")


def execute(_: Namespace) -> int:
    for line in _initialise(Path.cwd()):
        console.say(line)
    return 0


def _initialise(folder: Path) -> Iterator[str]:
    """Yields what it did, and what to do next."""
    top = top_of(folder) or folder
    suite = folder / "goldgate.yaml"
    has_agent = (folder / "agent.py").exists() or (folder / "agent").is_dir()
    files = {
        suite: _starter("goldgate.yaml"),
        folder / "goldgate.schema.json": suite_schema(),
        top / ".github/workflows/goldgate.yml": _workflow(top, suite),
    }
    if not has_agent and not suite.exists():
        files[folder / "agent.py"] = _starter("agent.py.txt")
    for path, content in files.items():
        shown = path.relative_to(folder) if path.is_relative_to(folder) else path
        if path.exists() or path.is_symlink():
            yield f"kept   {shown}"
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content, encoding="utf-8")
            yield f"wrote  {shown}"
    yield "\nNext:"
    yield (
        "  1. In goldgate.yaml, point `agent` at yours and write its cases."
        if has_agent
        else ("  1. Try it: goldgate run. Then make agent.py call your agent, and write its cases in goldgate.yaml.")
    )
    yield "  2. In the workflow, replace OWNER with the account that hosts goldgate, and pass your agent's keys."
    yield "  3. Add goldgate-out/ to .gitignore, commit and push. Pushes record the baseline for pull requests."


def _starter(name: str) -> str:
    return (_STARTER / name).read_text(encoding="utf-8")


def _workflow(top: Path, suite: Path) -> str:
    text = _starter("workflow.yml").replace("[main]", f"[{git.default_branch(top)}]")
    if suite.parent != top:
        text = text.replace(
            "        env:", f"        with: {{suite: {json.dumps(str(suite.relative_to(top)))}}}\n        env:"
        )
    return text
