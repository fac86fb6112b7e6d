"""Putting one of the checkout's files or folders into the base commit's copy."""

import os
import shutil
from pathlib import Path

from eval_core.project.paths import is_environment


class Lender:
    """`shared` is the checkout as the change sees it, if links may lead there."""

    def __init__(self, top: Path, copy: Path, shared: Path | None) -> None:
        self._top, self._copy, self._shared = top, copy, shared

    def lend(self, source: Path, target: Path, is_small: bool) -> None:
        """A copy where that is cheap, so that neither side sees what the other writes."""
        if not self.make_room(target):
            return
        if source.is_symlink():
            target.symlink_to(self.destination(source, os.readlink(source)))
        elif self._shared and not (is_small and (source.is_file() or source.is_dir())):
            target.symlink_to(self._shared / source.relative_to(self._top))
        elif source.is_dir():
            target.mkdir()
            for child in source.iterdir():
                if child.name not in (".git", "__pycache__"):  # checkout may have left a token in .git
                    self.lend(child, target / child.name, is_small)
        elif source.is_file():
            shutil.copy2(source, target)

    def destination(self, link: Path, text: str) -> Path:
        """For the base's version of a link in the checkout. One to the project's files leads to the base's own."""
        path = link.parent / text
        # Not the last step, which may be a link that the base has a version of too.
        path = Path(os.path.normpath(Path(os.path.realpath(path.parent)) / path.name))
        if not path.is_relative_to(self._top) or any(map(is_environment, (path, *path.parents))):
            return path
        return self._copy / path.relative_to(self._top)

    def make_room(self, target: Path) -> bool:
        """False if the base has something there, or if the way there is through a link, which could lead anywhere."""
        if os.path.lexists(target) or os.path.realpath(target.parent) != str(target.parent):
            return False
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
        except (FileExistsError, NotADirectoryError):
            return False
        return True
