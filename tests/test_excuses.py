"""When a provider's failure, which the agent kept to itself, sets a trial aside."""

import pytest

from eval_core.grading.excuses import excuse_for
from eval_core.model.model_call import UNANSWERED, Message, ModelCall, OfferedTool
from eval_core.model.trace import Trace, TurnTrace
from eval_core.model.trial import CheckResult, Trial
from eval_core.portable.failure import Failure

DOWN = Failure("outage", "the provider is unavailable (HTTP 503)", status=503)
TOOLS = (OfferedTool("refund"),)
CALLS = {
    "failed": ModelCall("chat", tools=TOOLS, failure=DOWN),
    "hung": ModelCall("chat", tools=TOOLS, failure=UNANSWERED),
    "aside": ModelCall("chat", failure=DOWN),
    "mended": ModelCall("chat", tools=TOOLS, failure=DOWN, mended="retry"),
    "replaced": ModelCall("chat", tools=TOOLS, failure=DOWN, mended="fallback"),
    "answered": ModelCall("chat", reply=Message("assistant", "It has shipped.")),
    "screened": ModelCall("chat", reply=Message("assistant", "has")),
}
TRIALS = {
    "passed": Trial("passed"),
    "wrong": Trial("failed", failure_reason="wrong_output", checks=(CheckResult("expected_contains", "failed"),)),
    "slow": Trial("failed", failure_reason="wrong_output", checks=(CheckResult("max_seconds", "failed"),)),
    "timeout": Trial("failed", failure_reason="timeout"),
}


@pytest.mark.parametrize(
    ("calls", "trial", "was_excused", "is_excused"),
    [
        ("answered", "wrong", False, False),
        ("failed", "wrong", False, True),
        ("failed answered", "wrong", False, True),
        ("mended answered", "wrong", False, False),
        ("mended answered", "timeout", False, True),
        ("mended answered", "slow", False, True),
        ("mended answered", "passed", True, False),
        ("failed", "passed", False, True),
        ("screened failed", "passed", False, True),
        ("aside screened", "passed", False, True),
        ("failed answered", "passed", False, True),
        ("answered aside", "passed", True, False),
        ("answered aside", "wrong", False, False),
        ("aside answered", "passed", False, False),
        ("aside answered", "wrong", False, True),
        ("replaced answered", "wrong", False, True),
        ("replaced answered", "passed", False, False),
        ("replaced answered", "passed", True, True),
        ("hung", "passed", False, True),
        ("hung", "timeout", False, False),
    ],
)
def test_the_rule(calls, trial, was_excused, is_excused):
    turn = TurnTrace("Where is it?", "It has shipped.", model_calls=tuple(map(CALLS.get, calls.split())))
    assert excuse_for(TRIALS[trial], Trace((turn,)), was_excused) in ((DOWN, UNANSWERED) if is_excused else (None,))
