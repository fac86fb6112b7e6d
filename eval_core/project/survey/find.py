"""Something in a project that may be its agent."""

import re
from pathlib import Path

from msgspec import Struct

_ASIDE = re.compile(r"tests?|examples?|evals?|docs?|scripts?|samples?|notebooks?|benchmarks?|test_.*|.*[._](test|spec)")
_LEADS = re.compile("root|main|triage|supervis|orchestr|manager|coordinat|router|chat", re.IGNORECASE)
_SERVES = re.compile("guardrail|judge|eval|title|summar", re.IGNORECASE)

_NEVER_ANSWERS = re.compile("guardrail|title", re.IGNORECASE)


class Imported(Struct, frozen=True):
    module: str
    name: str


class Find(Struct, frozen=True, kw_only=True):
    """`kind` names its adapter, and `root` is the folder where its suite belongs."""

    kind: str
    root: Path
    file: Path
    name: str = ""  # empty if only the framework was recognised
    module: str = ""
    import_folder: Path | None = None  # where `module` is found, unless that is `root`
    expression: str = ""  # what makes the agent of `name`, or calls it, unless `name` is the agent itself
    tool_list: str = ""  # as `module:NAME`, if the project has one list of them all
    tools: tuple[Imported, ...] = ()
    env_file: str = ""
    is_declared: bool = False  # the framework's own launcher would run it
    links: int = 0  # how many others it hands work to, or -1 if it only works for another
    team: tuple[tuple[Path, str], ...] = ()  # the file and name of each agent that a run of it may reach
    is_a_guess: bool = False  # another is as likely, and plain code may chain the two
    gap: str = ""  # what the adapter must do, and only its owner can write
    notes: tuple[str, ...] = ()

    def rank(self, folder: Path) -> tuple[int, ...]:
        place = self._place(folder)
        return (
            *self._standing(folder),
            not _SERVES.search(self.name),
            self.kind not in ("function", "node"),
            bool(self.name),
            self.links,
            bool(_LEADS.search(f"{self.name} {'/'.join(place[-2:])}")),
            bool(self.tools),
            -len(place),
        )

    def rivals(self, best: "Find", folder: Path) -> bool:
        """A run of `best` would not reach it, and only their names or sizes say which of the two comes first."""
        if not self.name or self.links < 0 or _NEVER_ANSWERS.search(self.name) or (self.file, self.name) in best.team:
            return False
        if self.kind == "function":
            is_inner = best.kind != "function" or (self.file == best.file and self.links < best.links)
        else:
            is_inner = (self.kind, best.kind) == ("vercel_agent", "vercel_route")
        return not is_inner and self._standing(folder) == best._standing(folder)

    def _standing(self, folder: Path) -> tuple[bool, bool]:
        return not any(map(_ASIDE.fullmatch, self._place(folder))), self.is_declared

    def _place(self, folder: Path) -> tuple[str, ...]:
        return self.file.relative_to(folder).with_suffix("").parts
