"""`goldgate try`."""

import os
import shutil
import sys
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from eval_core import console
from eval_core.capture import authority
from eval_core.errors import EXIT_BLOCKED, EXIT_INCONCLUSIVE, CannotJudge, UsageError
from eval_core.runner.server_process import ServerProcess, head_start

if TYPE_CHECKING:
    from eval_core.model.case import Case
    from eval_core.model.trace import Trace
    from eval_core.pipeline.job import Job
    from eval_core.store.redaction import Redactor

_EXIT_CODES = {"passed": 0, "failed": EXIT_BLOCKED, "error": EXIT_INCONCLUSIVE}


def execute(options: Namespace) -> int:
    _settle_arguments(options)
    if sys.stdin is None:  # or the next file that we open would pass for it
        os.open(os.devnull, os.O_RDONLY)
    authority.make_ahead()
    with head_start(options.suite, options.python) as server:
        return _try(options, server)


def _settle_arguments(options: Namespace) -> None:
    if options.prompt:
        if options.suite or (options.case and not os.path.isfile(options.case)):
            raise UsageError("Give a case's name or --prompt, not both. To name a new case, use --save NAME.")
        if options.baseline:
            raise UsageError("A new prompt has no baseline. Drop --baseline, or give a case's name.")
        options.case, options.suite = None, options.case
    elif options.save is not None:
        raise UsageError('--save makes a new case, so it needs --prompt "TEXT".')
    elif options.case is None:
        raise UsageError('Name a case, or give --prompt "TEXT". `goldgate run --list` shows the cases.')
    options.suite = options.suite or "goldgate.yaml"


def _try(options: Namespace, server: ServerProcess | None) -> int:
    from eval_core.pipeline.supervision import obstacle_of, redactor_for
    from eval_core.pipeline.trying.commentary import Commentary
    from eval_core.pipeline.trying.tryout import Tryout
    from eval_core.render import try_view
    from eval_core.render.narration import Layout

    job, case = _job_and_case(options)
    redact = redactor_for(job)
    layout = Layout(redact, shutil.get_terminal_size().columns if sys.stdout.isatty() else None, options.full)
    console.show(try_view.heading(case, None if options.prompt else job.suite.positions[case.name], layout))
    tryout = Tryout(job, case, Commentary(case, layout, redact, options.pdb), redact)
    try:
        trial, trace, spending, from_main = tryout.run(server)
    except CannotJudge as why:
        console.show(try_view.not_judged(obstacle_of(why, redact)))
        return EXIT_INCONCLUSIVE
    findings = try_view.findings(case, trial, trace, layout)
    console.show([*findings, *try_view.differences(from_main, layout), *try_view.verdict(trial, trace, spending)])
    if options.prompt and trial.outcome == "passed":
        _offer_case(options, case, trace, redact)
    elif options.save:
        console.say("Nothing was saved.")
    return _EXIT_CODES[trial.outcome]


def _job_and_case(options: Namespace) -> "tuple[Job, Case]":
    from eval_core.pipeline.job import build_job
    from eval_core.suite.nodes import did_you_mean

    if options.prompt:
        from eval_core.pipeline.trying.new_case import suite_with_prompts

        suite, case = suite_with_prompts(Path(options.suite), options.prompt, options.save)
        return build_job(suite, python=options.python), case
    is_swapped = os.path.isfile(options.case) and not os.path.isfile(options.suite)
    hint = f"The case comes first: `goldgate try CASE {options.case}`."
    if is_swapped:
        raise UsageError(hint)
    job = build_job(options.suite, baseline=options.baseline, python=options.python)
    cases = {case.name: case for case in job.suite.cases}
    if options.case not in cases:
        hint = hint if os.path.isfile(options.case) else did_you_mean(options.case, list(cases))
        raise UsageError(f"{options.suite}: there is no case `{options.case}`. {hint}")
    return job, cases[options.case]


def _offer_case(options: Namespace, case: "Case", trace: "Trace", redact: "Redactor") -> None:
    """It is shown first, so that it is not lost if it cannot be saved."""
    from eval_core.pipeline.trying.new_case import draft_of, save
    from eval_core.suite.writer import case_text

    draft = draft_of(case, trace, redact)
    console.say(f"\n{redact(case_text(*draft, indent=2))}")
    if options.save:
        line = save(Path(options.suite), draft, case, trace, redact)
        console.say(f"Saved at {options.suite}:{line}. The checks are drafted from this one trial, so read them.")
    else:
        console.say("To keep this case, paste it into the suite, or try again with --save NAME.")
