"""Whether a run checks, records or gates a release. Nothing else decides it."""

from typing import TYPE_CHECKING

from eval_core.errors import UsageError
from eval_core.log import log
from eval_core.model.run import Mode

if TYPE_CHECKING:  # it brings in an HTTP client, which a run outside a workflow should not wait for
    from eval_core.ci.context import Context


def decide_mode(asked: Mode | None, workflow: "Context | None", is_partial: bool, has_live_base: bool) -> Mode:
    mode, why = _choose(asked, workflow, is_partial)
    if mode != "check" and is_partial:
        raise UsageError("Part of a suite cannot be recorded. Drop --tag and --case, or drop --record.")
    if mode != "check" and has_live_base:
        raise UsageError("--against runs the base only in part, so it cannot carry a record forward. Use --baseline.")
    log.info("The mode is %s: %s", mode, why)
    return mode


def _choose(asked: Mode | None, workflow: "Context | None", is_partial: bool) -> tuple[Mode, str]:
    if asked:
        return asked, "it was asked for"
    if workflow is None:
        return "check", "no other was asked for"
    if is_partial:
        return "check", "only part of the suite is run"
    if workflow.event.tag:
        return "release", "the workflow runs on a tag"
    if workflow.is_trusted_branch_run:
        return "record", f"a {workflow.event.name} event runs on the branch's own commit"
    return "check", f"this {workflow.event.name} event does not run on a branch's own commit"
