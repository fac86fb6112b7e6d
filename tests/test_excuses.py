"""When a provider's failure, which the agent kept to itself, sets a trial aside."""

import pytest

from eval_core.grading.excuses import excuse_for
from eval_core.model.model_call import Message, ModelCall
from eval_core.model.trace import Trace, TurnTrace
from eval_core.model.trial import CheckResult, Trial
from eval_core.portable.failure import Failure

DOWN = Failure("outage", "the provider is unavailable (HTTP 503)", status=503)
CALLS = {
    "failed": ModelCall("chat", failure=DOWN),
    "mended": ModelCall("chat", failure=DOWN, mended=True),
    "answered": ModelCall("chat", reply=Message("assistant", "It has shipped.")),
    "screened": ModelCall("chat", reply=Message("assistant", "safe")),
}
TRIALS = {
    "passed": Trial("passed"),
    "wrong": Trial("failed", failure_reason="wrong_output", checks=(CheckResult("expected_contains", "failed"),)),
    "slow": Trial("failed", failure_reason="wrong_output", checks=(CheckResult("max_seconds", "failed"),)),
    "timeout": Trial("failed", failure_reason="timeout"),
}


@pytest.mark.parametrize(
    ("calls", "trial", "is_retry", "is_excused"),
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
        ("answered failed", "passed", False, False),
        ("failed answered", "passed", False, False),
        ("failed answered", "passed", True, True),
    ],
)
def test_the_rule(calls, trial, is_retry, is_excused):
    turn = TurnTrace("Where is it?", "It has shipped.", model_calls=tuple(map(CALLS.get, calls.split())))
    assert excuse_for(TRIALS[trial], Trace((turn,)), is_retry) == (DOWN if is_excused else None)
