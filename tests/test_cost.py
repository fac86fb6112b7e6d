"""What a run spends, `max_cost`, and the cap."""

import json

import pytest
from msgspec.structs import replace

from eval_core.errors import CannotJudge, UsageError
from eval_core.gate.decide import decide
from eval_core.model.bill import Basis, bill_of
from eval_core.model.model_call import ModelCall
from eval_core.model.spending import ModelUse
from eval_core.model.text import dollars
from eval_core.model.trace import Trace
from eval_core.pipeline.job import build_job
from eval_core.pipeline.sides import Shared
from eval_core.pipeline.staleness import NeedsRun, require_same_prices
from eval_core.portable.calls import Gaps, Usage, total_usage
from eval_core.portable.failure import Failure
from eval_core.portable.shapes.returned import read_result
from eval_core.render import cost_words
from eval_core.render.html import render_html
from eval_core.render.markdown import render_comment
from eval_core.render.terminal import render_terminal
from eval_core.runner.budget import MOST_TRIALS_UNSEEN, Budget
from eval_core.runner.meter import MOST_NAMES, Meter
from eval_core.suite.load import load_suite
from tests.captured import AGENT
from tests.conftest import OK, listening, ok_cases
from tests.gate.builders import defined, passing, run, table
from tests.judging import case_of, said, turn

pytestmark = pytest.mark.warm

CALL = ModelCall("chat", model="m", usage=Usage(100, 90, 10), cost=0.1, status=200)
UNPRICED = replace(CALL, model="my-model", cost=None)
UNCOUNTED = replace(CALL, usage=None, cost=None)
REFUSED = replace(UNCOUNTED, status=429)
DIRECT = "the agent connected to `api.openai.com` directly"


def calling(*calls, **fields):
    return turn(model_calls=calls, **{"usage": total_usage(call.usage for call in calls)} | fields)


REPORTING = calling(ModelCall(model="m", usage=Usage(500)))


def meter_of(*turns, other_calls=()):
    meter = Meter()
    for one in turns:
        meter.add_trace(Trace((one,), other_calls=other_calls))
    return meter


def report_of(meter, redact=str):
    return decide(run(*passing(2), spending=meter.spending(redact)))


@table(
    ("turns", "outcome", "words", "basis"),
    {
        "just enough": ([calling(CALL, CALL, CALL)], "passed", "", Basis.SEEN),
        "a refusal is free": ([calling(REFUSED, CALL)], "passed", "", Basis.SEEN),
        "too much": ([calling(CALL, CALL)] * 2, "failed", "at most $0.30, found $0.40", Basis.SEEN),
        "a little too much": ([calling(replace(CALL, cost=0.3004))], "failed", "found $0.3004", Basis.SEEN),
        "too much already": ([calling(*[CALL] * 4, UNPRICED)], "failed", "found at least $0.40", Basis.SEEN),
        "no price": ([calling(CALL, UNPRICED)], "error", "`my-model`; add it to `capture.prices`", Basis.SEEN),
        "no counts": ([calling(CALL, UNCOUNTED)], "error", "has no token counts", Basis.PARTLY_SEEN),
        "unobserved": ([calling(CALL, unobserved=DIRECT)], "error", DIRECT, Basis.PARTLY_SEEN),
        "more reported": ([calling(CALL, usage=Usage(900))], "error", "more tokens than", Basis.PARTLY_SEEN),
        "a gap": ([calling(CALL, gaps=Gaps(usage="a stream"))], "error", "a stream", Basis.PARTLY_SEEN),
        "a turn unseen": ([calling(CALL), turn()], "error", "no model calls were observed", Basis.PARTLY_SEEN),
        "a turn said to be free": ([calling(CALL), turn(usage=Usage(0))], "passed", "", Basis.SEEN),
        "but with a gap": (
            [calling(CALL), turn(usage=Usage(0), gaps=Gaps(usage="a stream"))],
            "error",
            "no model calls",
            Basis.PARTLY_SEEN,
        ),
        "but it raised": (
            [calling(CALL), turn(usage=Usage(0), error=Failure("exception", detail="No"))],
            "error",
            "no model calls",
            Basis.SEEN,
        ),
        "only reported": ([REPORTING], "error", "no model calls were observed", Basis.REPORTED),
        "partly reported": ([REPORTING, turn()], "error", "no model calls", Basis.PARTLY_REPORTED),
    },
)
def test_max_cost_and_the_bill(turns, outcome, words, basis):
    found, message = said(*turns, max_cost=0.3, **({"expected_error": "No"} if turns[-1].error else {}))
    assert (found, words in message, bill_of(turns).basis) == (outcome, True, basis)


def test_a_bill_has_dollars_only_if_every_model_has_a_price():
    assert (bill_of([calling(CALL, CALL)]).dollars, bill_of([calling(CALL, UNPRICED)]).dollars) == (0.2, None)
    assert (
        bill_of([calling(CALL)]).models == bill_of([calling(CALL, CALL)]).models != bill_of([calling(UNPRICED)]).models
    )


def test_saved_costs_do_not_stand_in_for_other_prices():
    saved, today = defined({"a": {}}), defined({"a": {}}, capture={"prices": {"m": {"input": 1, "output": 1}}})
    require_same_prices(case_of(max_tokens=1), saved, today)
    with pytest.raises(NeedsRun):
        require_same_prices(case_of(max_cost=1), saved, today)


@table(
    ("turns", "line"),
    {
        "known": ([calling(CALL, REFUSED), calling(CALL)], "This run cost $0.20 in 2 model calls"),
        "a trial unseen": ([calling(CALL), turn()], "This run cost at least $0.10 in 1 model call"),
        "a free trial": ([calling(CALL), turn(usage=Usage(0))], "This run cost $0.10 in 1 model call"),
        "uncounted": ([calling(CALL, UNCOUNTED)], "This run cost at least $0.10 in 2 model calls"),
        "no counts": ([calling(UNCOUNTED)], "This run made 1 model call, whose cost is not known"),
        "no price": (
            [calling(UNPRICED)],
            "This run took 100 tokens in 1 model call · no price for `my-model`; add it to `capture.prices`",
        ),
        "reported": ([REPORTING], "No model calls were observed, and the agent reported 500 tokens"),
        "nothing": ([turn()], "No model calls were observed"),
    },
)
def test_what_is_unknown_stays_unknown(turns, line):
    report = report_of(meter_of(*turns))
    assert cost_words.line(report) == line
    assert [line[1:] in text for text in render_comment(report).splitlines()[:3]] == [False, False, True]


def test_the_judges_calls_count_and_missed_traffic_is_noted():
    report = report_of(meter_of(*[calling(CALL, unobserved=DIRECT)] * 2, other_calls=(replace(CALL, model="j"),)))
    assert report.spending.models == dict.fromkeys("mj", ModelUse(2, 200, 180, 20, 0.2))
    terminal, page = "\n".join(line.text for line in render_terminal(report)), render_html(report)[0].decode()
    for text in (terminal, page, render_comment(report)):
        assert "at least $0.40" in text
        assert "may have been missed in 2 trials: the agent connected to" in text
    assert "2 calls, 180 tokens in, 20 out, $0.20" in terminal
    assert "2 calls, 180 tokens in, 20 out, $0.20" in page


def test_names_of_models_stay_short_redacted_text():
    names = ["<img src=x> @all\n\x1b[2J", "x" * 95 + "hunter2hunter2", *map(str, range(100))]
    meter = meter_of(*(calling(replace(UNPRICED, model=name), unobserved=f"`{name}`") for name in names))
    report = report_of(meter, lambda text: text.replace("hunter2hunter2", "***"))
    assert list(report.spending.models)[:2] == ["<img src=x> @all", "x" * 95 + "***"]
    assert (len(report.spending.models), report.spending.total.calls) == (MOST_NAMES + 1, 102)
    assert len(report.spending.unobserved) == MOST_NAMES + 1
    assert "`<img src=x> @all`" in render_comment(report)
    assert b"<img" not in render_html(report)[0]


def test_dollars():
    assert list(map(dollars, (0, 0.000123, 0.05, 0.126, 1234.5))) == [
        "$0.00",
        "$0.00012",
        "$0.05",
        "$0.13",
        "$1,234.50",
    ]


@table(
    ("turns", "refusal"),
    {
        "under": ([calling(CALL), turn()], None),
        "reached": ([calling(CALL, CALL)], "reached its cap of $0.20"),
        "an uncounted call costs as the others": ([calling(CALL, UNCOUNTED)], "reached its cap"),
        "no price": ([calling(UNPRICED)], "no price for `my-model`"),
        "no counts": ([calling(UNCOUNTED)], "have no token counts"),
        "unobserved": ([calling(CALL, unobserved=DIRECT)], DIRECT),
        "reported": ([REPORTING], "were not observed"),
        "never seen": ([turn()] * MOST_TRIALS_UNSEEN, "none of the agent's model calls were observed"),
    },
)
def test_the_cap(turns, refusal):
    budget, uncapped = Budget(None, 0.2), Budget(None)
    budget.meter = uncapped.meter = meter_of(*turns)
    assert (budget.take(), uncapped.take()) == (refusal is None, True)
    assert refusal is None or refusal in budget.exhausted().reason
    if refusal and "reached" not in refusal:
        with pytest.raises(CannotJudge, match="cannot be enforced"):
            budget.require_enforced()


def test_the_shards_share_the_cap_by_their_cases(project):
    project.suite(ok_cases(9) | {"skipped": OK | {"skip": "later"}})
    jobs = [build_job(project.root / "goldgate.yaml", shard=f"{n}/2", limits={"max_cost": 0.18}) for n in (1, 2)]
    assert sorted(round(job.share * 9, 6) for job in jobs) == [4, 5]
    budget = Shared(min(jobs, key=lambda job: job.share), None, str, print).budget
    budget.meter = meter_of(calling(CALL))
    assert (budget.take(), budget.exhausted().reason) == (False, "a shard reached its $0.08 of the run's cap of $0.18")


def test_a_dearer_change_is_blocked_against_the_base_commit(project):
    agent = "def run(prompt): return {'output': 'ok', 'tool_calls': [], 'usage': {'total_tokens': %d}}"
    project.suite(ok_cases(2), gate={"max_cost_increase": 0.5})
    project.agent(agent % 100)
    project.commit()
    project.agent(agent % 760)
    result = project.run("--against", "main")
    assert result.reasons.startswith("one trial of every case went from 200 to 1,520 tokens, 7.6 times as much")
    assert (result.code, result.report["base_calls"], result.calls) == (1, 10, 16)
    assert result.report["spending"]["reported_tokens"] == 10 * 100 + 6 * 760
    assert '{what: "cost"' in result.files["comment.md"]


def test_a_case_that_needs_no_model_passes_if_the_agent_says_so(project):
    project.agent("run = lambda p: {'output': 'hi', 'tool_calls': [], 'usage': {'total_tokens': 0}} if p == 'a' else p")
    project.suite({name: {"max_cost": 0.1} for name in "ab"})
    assert project.run().statuses == {"a": "passed", "b": "error"}


def test_a_frameworks_zeros_do_not_make_a_turn_free():
    reply = read_result({"text": "hi", "toolCalls": [], "totalUsage": {"totalTokens": 0}})
    assert said(turn(usage=reply.usage, gaps=reply.gaps), max_cost=0.3)[0] == "error"


def test_one_accept_entry_never_means_both_a_case_and_the_cost(project):
    project.suite({"cost": OK})
    assert load_suite(project.root / "goldgate.yaml").cases[0].name == "cost"
    project.suite({"cost": OK}, gate={"max_cost_increase": 0})
    with pytest.raises(UsageError, match="own meaning in `accept`"):
        load_suite(project.root / "goldgate.yaml")


def test_a_cap_that_sees_nothing_is_inconclusive(project):
    project.agent("def run(prompt): return 'ok'")
    project.suite(ok_cases(1))
    result = project.run("--max-cost", "2.50")
    assert (result.code, "`limits.max_cost` cannot be enforced" in result.reasons) == (3, True)


def test_captured_calls_are_priced_gated_and_capped(project):
    def respond(request):
        model = json.loads(request.body)["model"]
        usage = {"prompt_tokens": 900, "completion_tokens": 100, "total_tokens": 1000}
        return 200, {"model": model, "choices": [{"message": {"role": "assistant", "content": "ok"}}], "usage": usage}

    prices = {"small": {"input": 10, "output": 10}, "large": {"input": 80, "output": 80}}
    project.suite({"a": {"max_cost": 0.1}}, gate={"max_cost_increase": 0.5}, capture={"prices": prices})
    with listening(respond) as url:
        env = {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": "made-up-key"}
        project.agent(AGENT.replace("gpt-4o", "small"))
        assert "small  6 calls, 5,400 tokens in, 600 out, $0.06" in project.record(env=env).stdout
        project.agent(AGENT.replace("gpt-4o", "large"))
        dearer, capped = project.check(env=env), project.check("--max-cost", "0.1", env=env)
    assert (dearer.code, dearer.calls) == (1, 3)
    assert dearer.reasons.startswith("one trial of every case went from $0.01 to $0.08")
    assert "this run cost $0.24 in 3 model calls" in dearer.files["comment.md"]
    assert (capped.code, capped.calls, capped.reasons) == (3, 2, "the run reached its cap of $0.10")
