"""Where the checkout stands in its repository's history. Without git, there is nothing to say."""

from pathlib import Path

from eval_core.project.git import ask, commit_of, default_branch


def fork_point(top: Path) -> str | None:
    """The last commit of the default branch that is not part of the change in hand."""
    branch = default_branch(top)
    forks = (ask(top, "merge-base", "HEAD", ref) for ref in (f"refs/remotes/origin/{branch}", f"refs/heads/{branch}"))
    fork = next(filter(None, forks), None)
    is_the_change = fork == commit_of(top, "HEAD") and not changed_files(top)
    return commit_of(top, "HEAD^") if fork and is_the_change else fork


def commits_behind(top: Path, recorded: str) -> tuple[str, int] | None:
    """For a change on a branch of its own: where it forks, if the default branch had moved on since `recorded`."""
    if ask(top, "rev-parse", "--abbrev-ref", "HEAD") == default_branch(top):
        return None
    fork = fork_point(top)
    if fork is None or fork == recorded or not is_ancestor(top, recorded, fork):
        return None
    return fork, int(ask(top, "rev-list", "--count", "--first-parent", f"{recorded}..{fork}") or 1)


def is_ancestor(top: Path, older: str, newer: str) -> bool:
    return ask(top, "merge-base", "--is-ancestor", "--end-of-options", older, newer) is not None


def text_at(top: Path, commit: str, path: Path) -> str:
    return ask(top, "show", f"{commit}:{path}") or ""


def changed_files(top: Path) -> list[str]:
    return _names(ask(top, "diff", "-z", "--name-only", "HEAD"))


def new_files(top: Path) -> list[str]:
    return _names(ask(top, "ls-files", "-z", "--others", "--exclude-standard"))


def _names(listing: str | None) -> list[str]:
    return list(filter(None, (listing or "").split("\0")))
