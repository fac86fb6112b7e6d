"""The action's wiring and exit codes."""

import os
import signal

from eval_core import console
from eval_core.action import relay, sources
from eval_core.action.publish import publish, publish_mistakes
from eval_core.ci.context import Context, read_inputs
from eval_core.errors import EXIT_INCONCLUSIVE, EXIT_USAGE, UsageError
from eval_core.github import workflow
from eval_core.github.client import GitHubError
from eval_core.model.text import printable


def main() -> int:
    # As process 1 of a container, we would otherwise ignore it.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    console.show_log()
    context = None
    try:
        context = Context(read_inputs(os.environ))
        os.chdir(context.event.workspace)
        return _act(context)
    except UsageError as error:
        publish_mistakes(error, context)
        return EXIT_USAGE
    except (GitHubError, OSError, KeyboardInterrupt) as error:
        workflow.annotate("error", printable(f"goldgate could not finish: {str(error) or 'it was cancelled'}"))
    except Exception:
        console.report_fault()
    return EXIT_INCONCLUSIVE


def _act(context: Context) -> int:
    if context.event.name == "workflow_run" and context.inputs.mode == "auto" and not context.inputs.report:
        relay.comment_for_finished_run(context)
    elif context.inputs.mode == "attach":
        relay.attach_to_release(context)
    else:
        context.refuse_unsafe_event()
        if context.inputs.badge_branch == context.event.default_branch:
            raise UsageError(
                "`badge-branch` is your default branch. Name one that holds only badges, such as `badges`."
            )
        return publish(sources.obtain(context), context)
    return 0
