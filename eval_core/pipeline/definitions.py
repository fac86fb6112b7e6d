"""A suite as the gate sees it: a run with no trials yet."""

from collections.abc import Mapping
from datetime import UTC, datetime

from eval_core.model.case import Case
from eval_core.model.run import CaseRun, Mode, Run
from eval_core.model.suite import Suite
from eval_core.model.text import as_text, printable, shorten
from eval_core.store.redaction import Redactor
from eval_core.suite.fingerprints import case_fingerprint, harness_fingerprint

KEPT_PROMPT = 2000
# In a suite of thousands, each prompt gets a share of this instead.
ALL_PROMPTS = 4_000_000
LEAST_KEPT_PROMPT = 200


def new_run(suite: Suite, mode: Mode, digests: Mapping[str, str], redact: Redactor, folder: str) -> Run:
    """`folder` is where the suite lies, as reports should show it."""
    kept_prompt = max(min(KEPT_PROMPT, ALL_PROMPTS // len(suite.cases)), LEAST_KEPT_PROMPT)

    def define(position: int, case: Case) -> CaseRun:
        file, line = suite.positions.get(case.name, (suite.file, 0))
        prompt = case.prompt if case.prompt is not None else "\n\n".join(map(as_text, case.prompts))
        return CaseRun(
            name=case.name,
            severity=case.severity,
            fingerprint=case_fingerprint(case, digests),
            capability=case.capability,
            tags=case.tags,
            description=case.description,
            prompt=printable(shorten(redact(prompt), kept_prompt)),
            file=folder + file,
            line=line,
            position=position,
            min_trials=case.trials,
            skip=case.skip,
            quarantine=case.quarantine,
            triage=case.triage,
        )

    return Run(
        suite=folder + suite.file,
        suite_name=suite.name,
        created=datetime.now(UTC).replace(microsecond=0),
        mode=mode,
        suite_size=len(suite.cases),
        harness=harness_fingerprint(suite),
        policy=suite.gate,
        accept=suite.accept,
        cases=tuple(define(position, case) for position, case in enumerate(suite.cases)),
    )
