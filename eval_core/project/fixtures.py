"""The files that are part of the exam, as against the agent's own.

`workspace` holds both kinds, so a fixture is told by being named: by a case, by its validator or by the setup function.
"""

import os
import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

import msgspec

from eval_core.model.case import Case
from eval_core.model.suite import Suite
from eval_core.portable.validator_facts import ValidatorFacts
from eval_core.project.workspace_files import file_digests

_FIXTURE_FOLDER = re.compile(r"(^|/)(fixtures?|test_?data|tests?|evals?|cases|golden|gold)/", re.IGNORECASE)
_MOST_NAMED_FILES = 1000


class Fixtures:
    """`digests` has the files of the workspace, those that a validator names beside it, and the setup function."""

    def __init__(self, suite: Suite, workspace: dict[str, str | None], facts: Mapping[str, ValidatorFacts]) -> None:
        self.digests = file_digests(workspace)
        self._in_workspace = list(self.digests)
        self._root = suite.root
        self._named_by = {reference: self._named_in_code(found) for reference, found in facts.items()}
        setup = suite.agent.setup
        self.shared = [name for name in self._in_workspace if _FIXTURE_FOLDER.search(name)]
        if setup and setup in facts:
            self.digests[setup] = facts[setup].digest
            self.shared += [setup, *self._named_by[setup]]

    def of(self, case: Case) -> tuple[str, ...]:
        names = {name for checks in case.all_checks for name in self._named_by.get(checks.validator or "", ())}
        if self._in_workspace:
            text = msgspec.json.encode(msgspec.structs.replace(case, metadata=None)).decode()
            names.update(
                name
                for name in self._in_workspace
                if ("." in (base := os.path.basename(name)) and base in text) or name in text
            )
        return tuple(sorted(names))

    def _named_in_code(self, facts: ValidatorFacts) -> list[str]:
        texts = {
            os.path.normpath(text).strip("/") for text in facts.texts if re.search(r"\w", text) and "\0" not in text
        }
        named = [name for name in self._in_workspace if any(_names(text, name) for text in texts)]
        beside = {os.path.relpath(path, self._root): str(path) for path in self._data_files(facts, texts)}
        self.digests |= file_digests({name: path for name, path in beside.items() if name not in self.digests})
        return [*named, *beside]

    def _data_files(self, facts: ValidatorFacts, texts: set[str]) -> Iterable[Path]:
        """A path is often put together from a folder's name and a file's."""
        homes = {self._root, *map(Path, facts.folders)}
        relative = [text for text in texts if not os.path.basename(text).startswith(".")]
        inner = {home / text for home in homes for text in relative if os.path.isdir(home / text)}
        found = {home / text for home in homes | inner for text in relative if os.path.isfile(home / text)}
        found.update(path for home in inner for pattern in facts.patterns for path in home.glob(pattern))
        # A pattern with no folder would take in all of the project.
        rooted = [pattern for pattern in facts.patterns if "*" not in pattern.partition("/")[0]]
        found.update(path for home in homes for pattern in rooted for path in home.glob(pattern))
        files = (path for path in found if path.is_file() and path.suffix not in (".py", ".log"))
        return sorted(path for path in files if not path.name.startswith("."))[:_MOST_NAMED_FILES]


def _names(text: str, path: str) -> bool:
    """As the file, as a folder above it, or as a pattern."""
    return f"/{text}/" in f"/{path}/" or ("*" in text and fnmatchcase(f"/{path}", f"*/{text}"))
