"""A suite as the gate sees it: a run with no trials yet."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from msgspec.structs import replace

from eval_core.model.case import Case
from eval_core.model.run import CaseRun, EarlierMessage, KnownTools, Mode, Pricing, Run
from eval_core.model.suite import Capture, Suite
from eval_core.model.text import as_text, printable, shorten
from eval_core.portable.validator_facts import ValidatorFacts
from eval_core.project.fixtures import Fixtures
from eval_core.store.redaction import Redactor
from eval_core.suite.fingerprints import define_case, define_settings, digest, first_fingerprint, harness_fingerprint

KEPT_PROMPT = 2000
# In a suite of thousands, each prompt gets a share of this instead.
ALL_PROMPTS = 4_000_000
LEAST_KEPT_PROMPT = 200
LEAST_KEPT_MESSAGES = 2


class Loaded(NamedTuple):
    """What is known once the project's code has been loaded."""

    validators: Mapping[str, ValidatorFacts]
    tools: list[str]
    fixtures: Fixtures


def new_run(suite: Suite, mode: Mode, loaded: Loaded | None, redact: Redactor, folder: str) -> Run:
    """`folder` is where the suite lies, as reports should show it."""
    kept_prompt = max(min(KEPT_PROMPT, ALL_PROMPTS // len(suite.cases)), LEAST_KEPT_PROMPT)
    kept_messages = max(ALL_PROMPTS // len(suite.cases) // kept_prompt, LEAST_KEPT_MESSAGES)
    validators = loaded.validators if loaded else {}
    expected: set[str] = set()

    def kept(value: Any) -> str:
        return printable(shorten(as_text(redact.data(value)), kept_prompt))

    def said(message: dict[str, Any]) -> EarlierMessage:
        rest = {key: value for key, value in message.items() if key != "role"}
        return EarlierMessage(kept(message.get("role")), kept(rest["content"] if rest.keys() == {"content"} else rest))

    def define(position: int, case: Case) -> CaseRun:
        file, line = suite.positions.get(case.name, (suite.file, 0))
        prompt = case.prompt if case.prompt is not None else "\n\n".join(map(as_text, case.prompts))
        fingerprint, definition = define_case(case, validators, redact)
        forbidden: list[Any] = []
        for checks in case.all_checks:
            forbidden += checks.forbidden_tools
            if checks.expected_tool or checks.expected_tools_called:
                expected.update(map(_name, filter(None, (checks.expected_tool, *(checks.expected_tools_called or ())))))
        return CaseRun(
            name=case.name,
            severity=case.severity,
            fingerprint=fingerprint,
            first_fingerprint=first_fingerprint(case, validators) if validators else None,
            definition=definition,
            forbidden=tuple(dict.fromkeys(map(_name, forbidden))) if forbidden else (),
            fixtures=loaded.fixtures.of(case) if loaded and case.severity == "critical" else (),
            capability=case.capability,
            tags=case.tags,
            description=case.description and redact(case.description),
            prompt=printable(shorten(redact(prompt), kept_prompt)),
            turns=tuple(map(kept, case.prompts)) if len(case.turns) > 1 else (),
            input=kept(case.input_beside) if case.input_beside else "",
            history=tuple(map(said, case.history[-kept_messages:])) if case.history else (),
            history_length=len(case.history),
            file=folder + file,
            line=line,
            position=position,
            min_trials=case.trials,
            strict=case.strict,
            skip=case.skip and redact(case.skip),
            quarantine=case.quarantine and replace(case.quarantine, reason=redact(case.quarantine.reason)),
            triage=case.triage and replace(case.triage, note=redact(case.triage.note)),
            metadata=case.metadata and redact.data(case.metadata),
        )

    cases = tuple([define(position, case) for position, case in enumerate(suite.cases)])
    return Run(
        suite=folder + suite.file,
        suite_name=suite.name,
        created=datetime.now(UTC).replace(microsecond=0),
        mode=mode,
        suite_size=len(suite.cases),
        harness=harness_fingerprint(suite),
        settings=define_settings(suite, redact),
        files=loaded.fixtures.digests if loaded else {},
        fixtures=tuple(loaded.fixtures.shared) if loaded else (),
        tools=loaded and KnownTools(tuple(loaded.tools), tuple(sorted(expected))),
        policy=suite.gate,
        pricing=_pricing(suite, redact),
        accept=suite.accept,
        cases=cases,
    )


def _pricing(suite: Suite, redact: Redactor) -> Pricing:
    prices = (suite.capture.prices if isinstance(suite.capture, Capture) else None) or {}
    has_check = any(checks.max_cost for case in suite.cases for checks in case.all_checks)
    return Pricing(
        is_captured=suite.capture is not False,
        prices={redact(model): (price.input, price.output) for model, price in prices.items()},
        is_gated=has_check or suite.gate.max_cost_increase is not None,
    )


def sources_of(suite: Suite) -> str:
    """What must be the same in all the shards of a run, besides the commit."""
    from eval_core.project.code_digest import uncommitted_code

    return digest([suite.cases, uncommitted_code(suite.root)])


def _name(call: Any) -> str:
    return call if isinstance(call, str) else str(call.name)
