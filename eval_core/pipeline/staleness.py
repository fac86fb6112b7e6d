"""Why a saved trace cannot stand in for a trial of the case as it is today."""

from eval_core.model.case import Case
from eval_core.model.text import quote
from eval_core.store.traces import Given, SavedTrace

_INPUTS = {
    "prompts": "its prompt, input or turns changed",
    "mocks": "its mocks changed",
    "agent": "the `agent` settings changed",
    "workspace": "the files in `workspace` changed",
}


class NeedsRun(Exception):
    """Its text reads on from the case's name."""


def require_same_input(given: Given, saved: SavedTrace) -> None:
    for part, reason in _INPUTS.items():
        if getattr(given, part) != getattr(saved.given, part):
            raise NeedsRun(reason)
    failure = saved.trace.failure
    if failure and failure.kind == "timeout" and given.timeout_sec > saved.given.timeout_sec:
        raise NeedsRun("a trial timed out, and `timeout_sec` is longer now")


def require_evidence(case: Case, saved: SavedTrace) -> None:
    if saved.redacted:
        raise NeedsRun("a secret was redacted from its trace, so changed checks would not see what the agent did")
    wanted = [name for checks in case.all_checks for name in checks.expected_files or ()]
    for turn in saved.trace.turns if saved.trace.failure is None else ():
        if unread := [name for name in wanted if name not in turn.files]:
            raise NeedsRun(f"the file {quote(unread[0])} was not kept, since no check looked at it then")
