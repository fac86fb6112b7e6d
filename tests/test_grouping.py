"""Which causes count as one."""

from eval_core.render.grouping import shared_causes
from tests.gate.builders import table


@table(
    ("causes", "shared"),
    {
        "the same": (["raised `KeyError`"] * 2, "raised `KeyError`"),
        "other errors": (["raised `KeyError`", "raised `OSError`"], None),
        "one expectation": (["expected `a`, found `x`", "turn 2: expected `a`, found `y`"], "expected `a`, found …"),
        "one finding": (["expected `a`, found `No.`", "expected `b`, found `No.`"], "expected …, found `No.`"),
        "neither": (["expected `a`, found `x`", "expected `b`, found `y`"], None),
        "other words": (["called `a`", "did not call `a`"], None),
        "other figures": (["at most 2 s, found 2.50 s", "at most 2 s, found 31 s"], "at most 2 s, found … s"),
        "other lists of calls": (
            [
                "did not call `a` (expected `a, b`, found `b`)",
                "did not call `a` (expected `a`, found no calls, besides 2 that are ignored)",
            ],
            "did not call `a`",
        ),
    },
)
def test_shared_causes(causes, shared):
    assert shared_causes(dict(zip("ab", causes, strict=True))) == (dict.fromkeys("ab", shared) if shared else {})
