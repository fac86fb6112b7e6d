"""A suite as the gate sees it: a run with no trials yet."""

import hashlib
from datetime import UTC, datetime

import msgspec

from eval_core.checks.evidence import as_text
from eval_core.model.case import Case, Checks
from eval_core.model.run import CaseRun, Mode, Run
from eval_core.model.suite import Suite
from eval_core.model.text import printable, shorten
from eval_core.runner.redaction import Redactor

KEPT_PROMPT = 2000

# Changing what goes into a fingerprint makes every stored case look edited. Keys at their defaults add nothing.
_LABELS = ("name", "description", "capability", "tags", "severity", "trials", "skip", "quarantine", "triage")
_encode = msgspec.json.Encoder(order="sorted").encode


def new_run(suite: Suite, mode: Mode, digests: dict[str, str], redact: Redactor, folder: str) -> Run:
    """`folder` is where the suite lies, as reports should show it."""

    def define(position: int, case: Case) -> CaseRun:
        file, line = suite.positions.get(case.name, (suite.file, 0))
        prompt = case.prompt if case.prompt is not None else "\n\n".join(map(as_text, case.prompts))
        return CaseRun(
            name=case.name,
            severity=case.severity,
            fingerprint=_fingerprint(case, digests),
            capability=case.capability,
            tags=case.tags,
            description=case.description,
            prompt=printable(shorten(redact(prompt), KEPT_PROMPT)),
            file=folder + file,
            line=line,
            position=position,
            min_trials=case.trials,
            skip=case.skip,
            quarantine=case.quarantine,
            triage=case.triage,
        )

    harness = msgspec.structs.replace(suite.agent, interpreter=None)
    return Run(
        suite=folder + suite.file,
        suite_name=suite.name,
        created=datetime.now(UTC).replace(microsecond=0),
        mode=mode,
        suite_size=len(suite.cases),
        harness=_digest([harness, suite.workspace, suite.judge]),
        policy=suite.gate,
        accept=suite.accept,
        cases=tuple(define(position, case) for position, case in enumerate(suite.cases)),
    )


def _fingerprint(case: Case, digests: dict[str, str]) -> str:
    content = msgspec.to_builtins(case)
    for label in _LABELS:
        content.pop(label, None)
    parts: tuple[Checks, ...] = case.all_checks
    return _digest([content, [digests.get(checks.validator) for checks in parts if checks.validator]])


def _digest(value: object) -> str:
    return hashlib.sha256(_encode(value)).hexdigest()[:20]
