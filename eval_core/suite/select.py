"""Choosing part of a suite."""

from eval_core.errors import UsageError
from eval_core.model.case import Case
from eval_core.model.suite import Suite
from eval_core.suite.nodes import did_you_mean


def select(suite: Suite, tags: tuple[str, ...], names: tuple[str, ...]) -> list[Case]:
    """The cases that have any of the tags and any of the names. A capability counts as a tag."""
    cases = list(suite.cases)
    if tags:
        _require_known("--tag", tags, {label for case in cases for label in (*case.tags, case.capability) if label})
        cases = [case for case in cases if case.capability in tags or not set(tags).isdisjoint(case.tags)]
    if names:
        _require_known("--case", names, {case.name for case in suite.cases})
        cases = [case for case in cases if case.name in names]
    if not cases:
        raise UsageError(f"{suite.file}: no case matches both --tag and --case. Drop one of them.")
    return cases


def _require_known(option: str, wanted: tuple[str, ...], known: set[str]) -> None:
    if unknown := [word for word in wanted if word not in known]:
        raise UsageError(
            "\n".join(f"{option} {word} matches no case. {did_you_mean(word, sorted(known))}" for word in unknown)
        )
