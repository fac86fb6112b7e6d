"""Recording and replaying, through the real command."""

import itertools
import json
import time
from types import SimpleNamespace

import msgspec
import pytest

from eval_core.model.case import Case
from eval_core.model.recording import Recording
from eval_core.model.trace import Trace
from eval_core.pipeline.replaying import Replayer
from tests.captured import AGENT, PROVIDERS_CA, trusting
from tests.judging import turn
from tests.providers import KEYS, Trouble, providing

pytestmark = [pytest.mark.own_network, pytest.mark.warm]

CASES = {
    "stocks": {"prompt": "stock pears", "expected_contains": ["I found: 5"]},
    "orders": {"prompt": "order figs", "expected_tool": "order"},
}


class Shop:
    """A project, with its provider."""

    def __init__(self, project, provider):
        self.project, self.provider = project, provider

    def record(self, source=AGENT, cases=CASES, env=None, **settings):
        self.project.agent(source)
        self.project.suite(cases, **settings)
        result = self.project.record(env=self.provider.variables | (env or {}))
        assert result.report["recorded"], result
        return result

    def check(self, source=None, *arguments, env=None):
        if source:
            self.project.agent(source)
        self.provider.served.clear()
        return self.project.check(*arguments, env=self.provider.variables | (env or {}))

    @property
    def prompts(self):
        """Those that the provider was asked since."""
        return {served.prompt for served in self.provider.served}


@pytest.fixture
def shop(project):
    with providing() as provider:
        yield Shop(project, provider)


def why_live(result):
    return {name: case["replay"].get("why_live", "") for name, case in result.cases.items()}


def kept(result):
    return {name: case["replay"].get("trials", 0) for name, case in result.cases.items()}


def test_a_refactor_asks_the_model_nothing_and_needs_neither_it_nor_a_key(project):
    with providing(authority=PROVIDERS_CA) as provider:
        assert kept(Shop(project, provider).record(env=trusting(project))) == {"stocks": 5, "orders": 5}
    refactored = AGENT.replace("converse", "talk") + "KEY = os.environ['OPENAI_API_KEY']"
    project.agent(refactored)
    result = project.check(env={"OPENAI_BASE_URL": provider.variables["OPENAI_BASE_URL"]})
    assert (result.code, result.calls, result.statuses) == (0, 0, {"stocks": "passed", "orders": "passed"}), result

    project.agent(refactored.replace("len(item)", "len(item) + 1"))
    result = project.check(env={"OPENAI_BASE_URL": provider.variables["OPENAI_BASE_URL"]})
    assert (result.code, result.statuses) == (3, {"stocks": "error", "orders": "passed"}), result
    assert "(`stocks`): a live run needs a key, and this one lacks" in result.reasons
    assert [ground["kind"] for ground in result.report["verdict"]["grounds"]] == ["no_key"]


def test_each_change_is_told_and_sends_live_only_the_cases_that_it_touches(shop):
    shop.record()
    both, first = ("stocks", "orders"), ("stocks",)
    changes = [
        (AGENT.replace("a shop.", "a stall."), both, "the system prompt changed"),
        (AGENT.replace("gpt-4o", "gpt-4o-mini"), both, "the model went from `gpt-4o` to `gpt-4o-mini`"),
        (AGENT.replace("len(item)", "len(item) * 11"), first, "`stock` returned something else"),
        (AGENT.replace('return reply["content"]', 'return reply["content"].strip("5")'), first, "the answer changed"),
        (AGENT.replace("while (", "if (").replace('reply["content"]', '"I found: 5"'), both, "asked the model less"),
        (AGENT + "def run(p):\n    return [converse(p), ask([])][0]", both, "the agent asked the model more"),
    ]
    for source, live, why in changes:
        result = shop.check(source)
        assert {name for name, said in why_live(result).items() if said} == set(live), result
        assert why in why_live(result)["stocks"]
        assert shop.prompts - {""} == {CASES[name]["prompt"] for name in live}
    assert shop.check(changes[0][0]).cases["stocks"]["replay"]["lines"] == "- You keep a shop.\n+ You keep a stall."


def test_an_agent_that_swallows_the_difference_still_runs_live_and_may_clean_up_first(shop, tmp_path):
    source = AGENT + f"""
def run(prompt):
    os.mkdir({str(tmp_path / "lock")!r})
    try:
        return converse(prompt)
    except Exception:
        return "I found: 5"
    finally:
        os.rmdir({str(tmp_path / "lock")!r})
"""  # fmt: skip
    shop.record(source, {"stocks": CASES["stocks"]}, limits={"concurrency": 1})
    result = shop.check(source.replace("a shop", "a stall"))
    assert (result.code, result.calls, len(shop.provider.served)) == (0, 1, 2)


def test_a_case_that_asks_for_trials_is_replayed_as_often(shop, tmp_path):
    source = AGENT + f"open({str(tmp_path / 'runs')!r}, 'a').write('.')"
    shop.record(source, {"stocks": CASES["stocks"] | {"trials": 4}})
    (tmp_path / "runs").unlink()
    assert (shop.check().calls, (tmp_path / "runs").read_text()) == (0, "." + "....")


def test_every_distinct_recording_must_match_and_each_is_used_once(project, tmp_path):
    """The model orders in one trial of five."""
    runs, turns = tmp_path / "runs", itertools.count()
    with providing() as provider:
        serve = provider.script.serve

        def sometimes_orders(target, request, headers):
            if len(request["messages"]) == 2 and next(turns) == 2:
                request["messages"][1]["content"] = "order pears"
            return serve(target, request, headers)

        provider.script.serve = sometimes_orders
        source = AGENT + f"def run(p):\n    open({str(runs)!r}, 'a').write('.')\n    return converse(p)"
        shop = Shop(project, provider)
        shop.record(source, {"stocks": {"prompt": "stock pears", "expected_contains": ["I found"]}})
        runs.unlink()
        assert (shop.check().calls, runs.read_text()) == (0, "..")
        result = shop.check(source.replace('"ordered "', '"bought "'))
    assert why_live(result) == {"stocks": "`order` returned something else"}


def test_main_keeps_the_last_five_that_still_replay(shop):
    shop.record()
    assert kept(shop.record()) == {"stocks": 5, "orders": 5}
    changed = AGENT.replace('"ordered "', '"bought "')
    assert kept(shop.record(changed)) == {"stocks": 5, "orders": 1}
    assert kept(shop.record(changed)) == {"stocks": 5, "orders": 2}
    assert shop.check().calls == 0


def test_todays_date_a_directory_and_a_session_do_not_count_but_a_wrong_date_does(shop):
    """These two zones are 26 hours apart, so it is always a later day in the second."""
    source = (
        AGENT
        + """
from datetime import datetime, timedelta
def run(prompt, session):
    global SYSTEM
    SYSTEM = f"It is {datetime.now():%A, %B %d, %Y %H:%M:%S.%f}. You are in {os.getcwd()}."
    return converse(prompt + " stock " + session)
"""
    )
    shop.record(source, {"stocks": CASES["stocks"]}, env={"TZ": "WEST+12"})
    later = {"TZ": "EAST-14"}
    assert why_live(shop.check(env=later)) == {"stocks": ""}
    for wrong in (source.replace("now()", "now() - timedelta(days=2)"), source.replace("%B %d, %Y", "%Y-%m-%d")):
        assert why_live(shop.check(wrong, env=later)) == {"stocks": "the system prompt changed"}


def test_main_names_what_varies_and_a_pull_request_spends_no_time_on_it(shop, tmp_path):
    runs = tmp_path / "runs"
    source = AGENT.replace('"ordered " + item', f"open({str(runs)!r}, 'a').write('.') and os.urandom(8).hex()")
    recorded = shop.record(source)
    assert why_live(recorded) == {"stocks": "", "orders": "`order` returned something else"}
    runs.unlink()
    result = shop.check()
    assert (result.code, shop.prompts, runs.read_text()) == (0, {"order figs"}, ".")


@pytest.mark.parametrize("harm", ["missing", "damaged", "foreign"])
def test_without_its_own_recordings_a_run_is_live(shop, harm):
    file = shop.project.root / "base/recordings.zip"
    shop.record()
    earlier = file.read_bytes()
    shop.record()
    file.unlink()
    if harm != "missing":
        file.write_bytes(earlier if harm == "foreign" else earlier[:-9])
    result = shop.check()
    assert (result.code, result.calls) == (0, 2)
    assert set(why_live(result).values()) == {"the recordings are missing or damaged"}


def test_replay_can_be_turned_off(shop):
    shop.record()
    assert shop.check(None, "--live").calls == 2
    shop.project.suite(CASES, replay=False)
    assert shop.check().calls == 2
    shop.project.suite(CASES | {"orders": CASES["orders"] | {"replay": False}})
    assert (shop.check().calls, shop.prompts) == (1, {"order figs"})


def test_the_judge_is_not_asked_again_unless_it_is_another(shop, serve):
    asked = []
    ruling = {"choices": [{"message": {"content": '{"pass": true}'}}], "usage": {"total_tokens": 9}}
    judge = {"model": "fair", "base_url": serve(lambda request: asked.append(request) or (200, ruling))}
    cases = {"stocks": CASES["stocks"] | {"judge": "It is polite."}}
    assert shop.record(cases=cases, judge=judge).report["spending"]["models"]["fair"]["tokens"] == 54
    asked.clear()
    assert (shop.check().code, asked, shop.prompts) == (0, [], set())
    shop.project.suite(cases, judge=judge | {"model": "strict"})
    assert why_live(shop.check()) == {"stocks": "the judge changed"}


def test_time_limits_are_not_met_just_because_no_model_is_waited_for(project):
    cases = {"orders": CASES["orders"] | {"max_seconds": 30}}
    cases["fails"] = {"prompt": "stock plums", "expected_contains": ["never"], "max_seconds": 30}
    with providing() as provider:
        shop = Shop(project, provider)
        shop.record(cases=cases, gate={"new_failures": "allow"})
        timed = shop.check(env={"GEMINI_API_KEY": ""})
        assert (shop.prompts, "unmeasured" in timed.cases["orders"]["replay"]) == ({"stock plums"}, False)
        assert "needs the model's real time" in why_live(timed)["fails"]
        result = shop.check(None, "--case", "orders", env=dict.fromkeys(KEYS, ""))
    assert (result.code, result.cases["orders"]["replay"]["unmeasured"]) == (0, ["max_seconds"])


@pytest.mark.parametrize(("model_seconds", "is_live"), [(0.5, False), (1.5, True)])
@pytest.mark.parametrize("keys", [{"max_seconds": 4}, {"turns": [{"prompt": "a"}, {"prompt": "b", "max_seconds": 3}]}])
def test_the_models_recorded_time_counts_towards_max_seconds(keys, model_seconds, is_live):
    case = msgspec.convert({"name": "a", "turns": [{"prompt": "a"}, {"prompt": "b"}]} | keys, Case)
    trace = Trace((turn(seconds=1), turn(seconds=2)))
    recording = Recording("", (), {}, (), model_seconds=model_seconds)
    player = SimpleNamespace(waited=0, divergence_in=lambda *_: None)
    replayer = Replayer(SimpleNamespace(suite=SimpleNamespace(judge=None)), (), str, heeds_time=True)
    assert bool(replayer._divergence(player, case, recording, trace)) == is_live


def test_a_deadline_of_the_agents_own_meets_the_slowest_recording(project):
    with providing(lambda served: time.sleep(0.5) if served.calls and "figs" in served.prompt else None) as provider:
        shop = Shop(project, provider)
        shop.record()
        result = shop.check(AGENT.replace("timeout=20", "timeout=0.45"), "--max-calls", "1")
    assert why_live(result) == dict.fromkeys(CASES, "the agent has a new deadline, which a recorded reply misses")


@pytest.mark.parametrize("isolation", ["fresh", "reuse"])
def test_calls_made_in_loading_and_retries_replay_too(project, isolation):
    source = AGENT.replace("return urllib.request.urlopen(request, timeout=20)", """
    try:
        return urllib.request.urlopen(request)
    except OSError:
        return urllib.request.urlopen(request)
    """) + "SYSTEM = ask([])['content']"  # fmt: skip
    has_failed = itertools.count()
    with providing(lambda served: Trouble(503) if served.calls and not next(has_failed) else None) as provider:
        shop = Shop(project, provider)
        assert kept(shop.record(source, agent={"isolation": isolation})) == {"stocks": 5, "orders": 5}
        assert (shop.check().code, provider.served) == (0, [])
        assert shop.check(source + "\nrun = lambda prompt: ask([]) and converse(prompt)").calls == 2


def test_no_secret_is_stored_and_a_changed_one_still_differs(shop):
    source = AGENT + "SYSTEM += os.environ['SHOP_TOKEN']"
    cases = CASES | {"leaks": {"prompt": "order hunter2hunter2", "expected_tool": "order"}}
    recorded = shop.record(source, cases, env={"SHOP_TOKEN": "hunter2hunter2"})
    assert why_live(recorded)["leaks"] == "a model's reply holds a secret, which is not stored"
    assert "You keep a shop.[redacted SHOP_TOKEN]" in recorded.files["recordings.zip"]
    assert "hunter2" not in json.dumps(recorded.files)
    assert "not-a-real-key" not in json.dumps(recorded.files)
    result = shop.check(env={"SHOP_TOKEN": "another-token-1"})
    assert why_live(result)["stocks"] == "a secret, a date or a time in the request changed"
    assert "another-token" not in json.dumps(result.files)
