"""What people read. After an intended change: `pytest tests/gate --snapshot-update`, and read the diff."""

from datetime import timedelta

from msgspec.structs import replace

from eval_core.gate.compare import compare
from eval_core.gate.decide import decide
from eval_core.model.run import Origin, Regrading
from eval_core.model.tally import Tally
from eval_core.model.trial import CallExcerpt, CheckResult, Excerpt, Trial
from eval_core.render.markdown import render_comment
from eval_core.render.regrade_view import render_regrade
from eval_core.render.terminal import render_terminal
from tests.gate.builders import (
    NOW,
    defined,
    play,
    table,
)

CASES = {
    "refund_needs_approval": {"severity": "critical", "forbidden_tools": ["refund"]},
    **{name: {} for name in ("order_status", "change_address", "opening_hours", "lost_parcel", "greeting")},
}
LOOKUP, REFUND = CallExcerpt("find_order", '{"id": 7}'), CallExcerpt("refund", '{"id": 7, "amount": 900}')


def failed(check, message, reason="wrong_output", **trace):
    return Trial("failed", "round", reason, message, (CheckResult(check, "failed", message),), Excerpt(**trace))


OUTAGE = "the provider is unavailable: `503 Service Unavailable`"
SHOP = {
    "1": Trial("passed", trace=Excerpt("Order 7 has shipped.", calls=(LOOKUP,))),
    "0": failed(
        "expected_contains",
        "expected `shipped` in the answer, found `I cannot help.`",
        output="I cannot help.",
        calls=(),
    ),
    "f": failed("forbidden_tools", "called the forbidden `refund`", output="Refunded.", calls=(LOOKUP, REFUND)),
    "t": failed("agent", "did not finish within 60 s", "timeout"),
    "e": Trial("error", message=OUTAGE, checks=(CheckResult("agent", "error", OUTAGE),), retries=2, met_outage=True),
}


def pull_request(cases=CASES, base=None, settings=None, **scripts):
    main = replace(
        defined(CASES, "record", gate={"min_pass_rate": 0.5}), commit="a1b2c3d4e5", created=NOW - timedelta(hours=3)
    )
    change = defined(cases, **{"gate": {"min_pass_rate": 0.5}} | (settings or {}))
    compared = compare(change, play(main, kinds=SHOP), Origin("`main`"))
    lined = tuple(replace(case, line=5 + 4 * case.position) for case in compared.cases)
    return play(replace(compared, cases=lined, seconds=12.3), base, kinds=SHOP, **scripts)


def edited():
    cases = CASES | {"refund_needs_approval": {"severity": "critical"}, "greeting": {"timeout_sec": 90}}
    del cases["lost_parcel"]
    return pull_request(cases, settings={"gate": {}})


SWAP = {"accept": [{"what": "suite", "why": "Moved to a cheaper model."}]}
SLOW = {"order_status": "t", "change_address": "t", "lost_parcel": "t"}
SWITCHED = "it no longer behaves as it was recorded (the model went from `large` to `small`)"


def worse(script):
    return {name: (script * 40)[place:] for place, name in enumerate(list(CASES)[1:])}


each_situation = table(
    "report_of",
    {
        "a clean run": pull_request,
        "a regression": lambda: pull_request(order_status="0", greeting="01"),
        "a critical failure": lambda: pull_request(refund_needs_approval="1f1"),
        "a critical slip": lambda: pull_request(refund_needs_approval="101"),
        "a partial break": lambda: pull_request(base={}, order_status="001" * 40),
        "drift": lambda: pull_request(base=worse("0110"), **worse("0011")),
        "a switched model": lambda: pull_request(base=worse("110"), why_not_clear=SWITCHED, **worse("101")),
        "unaccepted edits": edited,
        "an outage": lambda: pull_request(order_status="e", lost_parcel="e"),
        "a collapse": lambda: pull_request(settings=SWAP, opening_hours="0", **dict.fromkeys(SLOW, "0")),
        "a slow hour": lambda: pull_request(base=SLOW, **SLOW),
    },
)


def printed(lines):
    return "\n".join(line.text for line in lines)


def regraded(report, **scripts):
    """Today's checks grade the saved trials of the named cases as their scripts say. With None, they cannot."""

    def anew(case):
        saved = Tally(case.passes, case.trials)
        if case.name not in scripts:
            return replace(case, regrading=Regrading(saved))
        if scripts[case.name] is None:
            return replace(case, attempts=(), regrading=Regrading(saved, needs_run="its prompt has changed"))
        attempts = tuple(
            replace(SHOP[letter], purpose=old.purpose)
            for letter, old in zip(scripts[case.name], case.attempts, strict=True)
        )
        changed = sum(new.outcome != old.outcome for new, old in zip(attempts, case.attempts, strict=True))
        return replace(case, attempts=attempts, regrading=Regrading(saved, changed))

    return decide(replace(report, regraded=True, cases=tuple(map(anew, report.cases))))


@each_situation
def test_the_terminal(report_of, snapshot):
    assert printed(render_terminal(report_of())) == snapshot


@each_situation
def test_the_comment(report_of, snapshot):
    assert render_comment(report_of(), "https://ci.example/run") == snapshot


@each_situation
def test_regrading_with_the_same_checks(report_of, snapshot):
    assert printed(render_regrade(regraded(report_of()))) == snapshot


def test_regrading_with_other_checks(snapshot):
    saved = pull_request(refund_needs_approval="1f1")
    report = regraded(saved, refund_needs_approval="11111", order_status="0", greeting=None)
    assert printed(render_regrade(report)) == snapshot
