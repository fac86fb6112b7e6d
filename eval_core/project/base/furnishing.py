"""Giving the base commit what the checkout has beyond its tracked files, and none of the change's own code."""

import os
from collections.abc import Mapping
from pathlib import Path, PurePath

from eval_core.errors import CannotJudge
from eval_core.log import log
from eval_core.model.suite import Suite
from eval_core.model.text import quote
from eval_core.project import git
from eval_core.project.base import node_modules, untracked
from eval_core.project.base.lending import Lender
from eval_core.project.base.restoring import first_edit, restore_file
from eval_core.project.tree import LINK, SUBMODULE, Tracking

_UNADDED = "which is neither tracked nor ignored: `git add` it if it is part of the change, or else ignore it"
_BUILT = (
    "which is untracked and may be built from the change: "
    "remove it, build it in the action's `setup`, or compare with a recorded baseline"
)
_NEWER = (
    "as it was before the change, from which it may be built: "
    "have `agent.setup` build it in the trial's directory, or compare with a recorded baseline"
)
_PLUGIN = "in a form that leads to its own workspace packages: compare with a recorded baseline"
_OF_THE_SUITE = "which holds cases and is not in git: commit it"
_UNREADABLE = "which cannot be read: allow that, or remove it"
_SUBMODULE = "a submodule whose commit is not here: fetch that and use `--against`, or record a baseline"


class Furnisher:
    def __init__(self, top: Path, copy: Path, shared: Path | None, suite: Suite, variables: Mapping[str, str]) -> None:
        self._top, self._copy, self._suite = top, copy, suite
        self._lender = Lender(top, copy, shared)
        self._of_the_suite = {Path(os.path.normpath(suite.root / file)) for file in suite.files}
        self._named = {(top / value).resolve() for value in variables.values() if os.path.isfile(top / value)}
        if suite.agent.env_file and (suite.root / suite.agent.env_file).is_file():
            self._named.add(Path(os.path.normpath(suite.root / suite.agent.env_file)))
        self._withheld: dict[Path, str] = {}
        self._inexact: dict[Path, str] = {}
        self._written: dict[Path, float] = {}  # when each piece of lent data last was

    def furnish(self, tracking: Tracking) -> None:
        try:
            self._furnish_repository(self._top, self._copy, tracking)
            if self._written:
                began = first_edit(self._top, self._copy, tracking, self._of_the_suite)
                self._inexact |= {path: _NEWER for path, written in self._written.items() if written >= began}
        except OSError as error:
            raise CannotJudge("it could not be given the checkout's untracked files", str(error)) from None

    def follow_suite(self, tracking: Tracking, earlier_root: Path) -> None:
        """When a suite moves to another folder, so does what lies beside it."""
        if self._suite.root.relative_to(self._top) != earlier_root.relative_to(self._copy):
            self._lend_untracked(self._top, self._suite.root, earlier_root, tracking)

    def lacks(self) -> list[str]:
        """Each with what to do about it."""
        missing = {path: why for path, why in self._withheld.items() if not path.exists()} | self._inexact
        return [f"{quote(path.relative_to(self._copy))}, {why}" for path, why in missing.items()]

    def _furnish_repository(self, top: Path, copy: Path, tracking: Tracking) -> None:
        for name, entry in tracking.base.items():
            source, target = top / name, copy / name
            if entry.mode == SUBMODULE:
                self._furnish_submodule(source, target, name, tracking)
            elif entry.mode == LINK:
                self._redirect_link(source, target)
            elif why := restore_file(top, target, name, tracking):
                self._inexact[target] = why
        self._lend_untracked(top, top, copy, tracking)

    def _furnish_submodule(self, source: Path, target: Path, name: str, tracking: Tracking) -> None:
        entry, is_all_committed = tracking.base[name], tracking.unadded is None
        if name in tracking.head and not (source.is_dir() and any(source.iterdir())):
            log.info("The submodule %s is checked out for neither commit", name)
        elif (source / ".git").exists() and git.commit_of(source, entry.sha):
            log.info("The base commit gets the submodule %s at %s", name, entry.sha)
            git.check_out(source, entry.sha, target)
            self._furnish_repository(source, target, git.tracking(source, entry.sha, is_all_committed))
        elif is_all_committed and tracking.head.get(name) == entry:
            log.info("The base commit borrows the submodule %s, which the change leaves alone", name)
            if target.is_dir():
                target.rmdir()
            self._lender.lend(source, target, untracked.contents_of(source, self._top).is_small)
        else:
            self._inexact[target] = _SUBMODULE

    def _redirect_link(self, source: Path, target: Path) -> None:
        """One that is tracked and leaves the repository would dangle in the copy, or lead back to the change."""
        if target.is_symlink():
            text = os.readlink(target)
            if not Path(os.path.normpath(target.parent / text)).is_relative_to(self._copy):
                target.unlink()
                target.symlink_to(self._lender.destination(source, text))

    def _lend_untracked(self, top: Path, start: Path, destination: Path, tracking: Tracking) -> None:
        holders = {PurePath(folder) for folder in set(map(os.path.dirname, [*tracking.base, *tracking.head]))}
        # A folder that is not yet added may hold settings, beside the suite or named by a variable.
        places = (file.parent for file in self._named | self._of_the_suite if file.parent.is_relative_to(top))
        holders |= {place.relative_to(top) for place in places if tracking.is_unadded(str(place.relative_to(top)))}
        folders = {str(folder) for holder in holders for folder in (holder, *holder.parents)}
        waiting = [start]
        while waiting:
            for source in sorted(waiting.pop().iterdir()):
                name, target = str(source.relative_to(top)), destination / source.relative_to(start)
                if name in folders and source.is_dir() and not source.is_symlink():
                    waiting.append(source)
                elif name not in tracking.base and name not in tracking.head:
                    self._sort(source, target, tracking.is_unadded(name))

    def _sort(self, source: Path, target: Path, is_unadded: bool = False) -> None:
        """Lends it, withholds it, or sorts what it holds."""
        is_folder = source.is_dir() and not source.is_symlink()
        is_setting = source.name.startswith(".env") or source in self._named
        if untracked.is_litter(source) or self._copy.is_relative_to(source):
            return
        if source in self._of_the_suite:
            if source != self._suite.root / self._suite.file:
                self._withheld[target] = _OF_THE_SUITE
        elif source.name == "node_modules" and is_folder:
            log.info("The base commit borrows the libraries in %s", source.relative_to(self._top))
            self._lend_packages(source, target, node_modules.copied_packages(source))
            for plugin in node_modules.users_of_the_workspace(source, self._top):
                self._inexact[target / plugin] = _PLUGIN
        elif is_unadded and not is_setting and source.name != "node_modules":
            self._withheld[target] = _UNADDED
        elif source.parent != self._top and untracked.is_built(source) and not is_setting:
            if not untracked.is_packaged(source):
                self._withheld[target] = _BUILT
        elif source.is_symlink():
            self._lend(source, target, is_small=True)
        elif not os.access(source, os.R_OK):
            self._withheld[target] = _UNREADABLE
        elif is_folder:
            self._sort_folder(source, target)
        elif untracked.is_code(source):
            self._withheld[target] = _BUILT
        else:
            status = source.stat()
            self._lend(source, target, status.st_size <= untracked.MOST_COPIED_BYTES)
            if not (is_setting or untracked.is_incidental(source)):
                self._written[target] = status.st_mtime

    def _sort_folder(self, source: Path, target: Path) -> None:
        holds_cases = any(file.is_relative_to(source) for file in self._of_the_suite)
        if not (holds_cases or untracked.is_build_output(source)):
            found = untracked.contents_of(source, self._top)
            is_others = untracked.is_others_code(source)
            if is_others or not found.needs_sorting:
                self._lend(source, target, found.is_small)
                if not (is_others or untracked.is_incidental(source)):
                    self._written[target] = found.written
                return
            if not found.is_whole:
                self._withheld[target] = _BUILT
                return
        for child in sorted(source.iterdir()):
            self._sort(child, target / child.name)

    def _lend_packages(self, source: Path, target: Path, copied: set[Path]) -> None:
        """One by one, so that a workspace's links lead to the base's own packages."""
        for package in source.iterdir():
            if package in copied or package.name == ".prisma":
                self._withheld[target / package.name] = _BUILT
            elif package.name.startswith(("@", ".bin")) and package.is_dir() and not package.is_symlink():
                self._lend_packages(package, target / package.name, copied)
            elif package.name not in (".cache", ".vite"):
                self._lender.lend(package, target / package.name, is_small=package.is_file())

    def _lend(self, source: Path, target: Path, is_small: bool) -> None:
        log.info("The base commit borrows %s", source.relative_to(self._top))
        self._lender.lend(source, target, is_small)
