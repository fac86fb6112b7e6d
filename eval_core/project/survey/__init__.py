"""Looking for the agent in a project's files. They are only read: nothing is imported or run."""

from pathlib import Path

from msgspec.structs import replace

from eval_core.project.survey.find import Find
from eval_core.project.survey.listing import NODE, code_files
from eval_core.project.survey.node_agents import node_finds
from eval_core.project.survey.python_agents import python_finds


def survey(folder: Path) -> list[Find]:
    """What may be the agent, the likeliest first. It is empty only where there is no code at all."""
    files = code_files(folder)
    finds = [*python_finds(folder, files), *node_finds(folder, files)]
    finds.sort(key=lambda find: find.rank(folder), reverse=True)
    if finds:
        best, *others = finds
        return [replace(best, is_a_guess=bool(best.name) and any(o.rivals(best, folder) for o in others)), *others]
    if not files:
        return []
    unknown = Find(kind="function", root=folder, file=folder, gap="call your agent")
    if (folder / "package.json").exists() and not (folder / "pyproject.toml").exists():
        return [replace(unknown, kind="node")]
    if any(file.suffix == ".py" for file in files):
        return [unknown]
    return [replace(unknown, kind="node" if any(file.suffix in NODE for file in files) else "program")]
