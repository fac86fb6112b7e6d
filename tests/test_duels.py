"""Whose fault a worse run is, through the action: the provider's, or the change's by whatever road."""

import random
import time
from collections import Counter
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest

from eval_core.model.model_call import ModelCall
from eval_core.model.run import Baseline, CaseRun, Origin, Point, Prior, Run
from eval_core.model.tally import Record
from eval_core.model.trace import Trace, TurnTrace
from eval_core.pipeline.base.audit import oldest_of
from eval_core.pipeline.base.routes import routes_in
from tests.captured import AGENT
from tests.conftest import Project, listening
from tests.fake_runner import Runner
from tests.providers import Trouble, providing

pytestmark = pytest.mark.warm(concurrency=2)

ITEMS = ("figs", "kale", "peas", "rice", "salt")
# A variable of the runner's is not compared, so only the calls themselves show that it changed.
SHOP = AGENT.replace('"gpt-4o"', 'os.environ.get("RUNNER_MODEL", "gpt-4o")').replace(
    "len(item)", 'urllib.request.urlopen(os.environ["SHOP_URL"]).read().decode()'
)


class World:
    """A repository with a baseline, its shop's service, and a scripted model that errs by a seeded chance.

    The model has a stream of luck for each prompt and system prompt, so that the order of trials does not matter.
    """

    def __init__(self, folder, servers):
        self.project = Project(folder)
        self.runner = Runner(self.project, lambda respond: servers.enter_context(listening(respond)))
        self.provider = servers.enter_context(providing(self.reply))
        self.shop = servers.enter_context(listening(lambda _: (200, self.stock)))
        self.baseline = None

    def reset(self):
        self.stock, self.served_by, self.asked = "plenty", "gpt-4o", Counter()
        self.chance = lambda served, system: 1.0
        if self.baseline is None:
            self.write_suite()
            assert self.push("You keep a shop.").code == 0
            self.baseline = self.runner.pushed, list(self.runner.github.artifacts)
        self.runner.pushed, self.runner.github.artifacts[:] = self.baseline
        self.project.git("checkout", "-q", "-f", "-B", "main", self.runner.pushed)
        return self

    def write_suite(self, **keys):
        cases = {item: {"prompt": f"stock {item}", "expected_contains": ["plenty"]} for item in ITEMS}
        self.project.suite(cases, {"isolation": "reuse"}, gate={"budget": 25}, limits={"concurrency": 2}, **keys)

    def reply(self, served):
        system = served.request["messages"][0]["content"]
        if served.answer:
            self.asked[served.prompt, system] += 1
            luck = random.Random(f"{served.prompt} {system} {self.asked[served.prompt, system]}").random()
            if isinstance(chance := self.chance(served, system), Trouble):
                return chance
            served = served if luck < chance else served._replace(answer="I cannot say.")
        return served._replace(model=self.served_by)

    def action(self, env=None, **inputs):
        return self.runner.action(self.provider.variables | {"SHOP_URL": self.shop} | (env or {}), **inputs)

    def pull_request(self, system="You keep a shop.", **options):
        self.project.agent(SHOP.replace("You keep a shop.", system))
        self.runner.pull_request()
        return self.action(**options)

    def push(self, system, **options):
        self.project.agent(SHOP.replace("You keep a shop.", system))
        self.runner.push()
        return self.action(**options)

    def drift(self):
        self.chance = lambda served, system: 0.65

    @property
    def downloads(self):
        return [line.rpartition("/")[2] for line in self.runner.github.requests if line.startswith("GET tarball/")]


@pytest.fixture(scope="module")
def shared_world(tmp_path_factory):
    with ExitStack() as servers:
        yield World(tmp_path_factory.mktemp("duels"), servers)


@pytest.fixture
def world(shared_world):
    return shared_world.reset()


def why_not_cleared(result):
    return " ".join({case.get("audit", {}).get("why_not_clear", "") for case in result.cases.values()}).strip()


def blocking(result):
    return [name for name, case in result.cases.items() if case.get("blocks")]


@pytest.mark.rig
def test_a_change_that_looks_no_worse_never_fetches_the_base(world):
    result = world.pull_request("You run a shop.")
    assert (result.code, world.downloads) == (0, []), result


def test_drift_is_named_and_does_not_block_even_a_live_run(world):
    world.drift()
    result = world.pull_request("You run a shop.", live="true")
    assert (result.code, result.report["drifted"], why_not_cleared(result)) == (0, True, ""), result
    assert "drift" in world.runner.comment
    regraded = world.project.goldgate("regrade", str(result.out), "--out", "regraded")
    assert (regraded.code, regraded.report["drifted"]) == (0, True), regraded


def test_a_break_cannot_hide_in_drift(world):
    world.chance = lambda served, system: 0.0 if "peas" in served.prompt and "run" in system else 0.7
    result = world.pull_request("You run a shop.")
    assert (result.code, blocking(result)) == (1, ["peas"]), result
    assert "side by side just now" in result.why("peas")


@pytest.mark.rig
def test_a_partial_break_is_blocked(world):
    world.chance = lambda served, system: 0.4 if "peas" in served.prompt and "run" in system else 1.0
    result = world.pull_request("You run a shop.")
    assert (result.code, blocking(result)) == (1, ["peas"]), result
    assert result.cases["peas"]["passes"] > 0


def test_a_model_that_is_switched_by_a_variable_is_blocked(world):
    world.chance = lambda served, system: 0.3 if served.model == "gpt-4o-mini" else 1.0
    result = world.pull_request(env={"RUNNER_MODEL": "gpt-4o-mini"})
    assert result.code == 1, result
    assert "could not show whether this is drift" in world.runner.comment
    assert "the model went from `gpt-4o` to `gpt-4o-mini`" in why_not_cleared(result)


def test_a_variable_that_no_recording_shows_is_no_excuse(world):
    world.chance = lambda served, system: 0.0 if "peas" in served.prompt else 1.0
    result = world.pull_request("You run a shop.", env={"ATTEMPTS": "1"})
    assert (result.code, why_not_cleared(result)) == (1, "the variable `ATTEMPTS` changed"), result


@pytest.mark.rig
def test_a_local_gateways_configuration_is_neither_replayed_nor_an_excuse(world):
    world.chance = lambda served, system: 0.0 if "peas" in served.prompt else 1.0
    world.project.write("gateway.yaml", "max_tokens: 16")
    result = world.pull_request()
    why = "`gateway.yaml` changed, and the model's server is local"
    assert (result.code, why_not_cleared(result), result.cases["figs"]["replay"]["why_live"]) == (1, why, why), result


@pytest.mark.rig
def test_the_oldest_commit_clears_a_push_only_with_the_variables_that_it_had(world):
    assert world.push("You keep a shop.", env={"ATTEMPTS": "1"}).code == 0
    world.drift()
    result = world.push("You own a shop.", env={"ATTEMPTS": "1"})
    assert (result.code, "other variables" in why_not_cleared(result)) == (1, True), result


@pytest.mark.rig
def test_a_deadline_that_both_commits_get_is_no_excuse(world):
    world.chance = lambda served, system: time.sleep(0.6 * ("peas" in served.prompt)) or 1.0
    hurried = """
import time
def run(prompt):
    began, answer = time.monotonic(), converse(prompt)
    return "Sorry." if time.monotonic() - began > float(os.environ.get("RUNNER_DEADLINE", 60)) else answer
"""
    world.project.agent(SHOP + hurried)
    world.runner.push()
    assert world.action().code == 0
    world.runner.pull_request()
    result = world.action({"RUNNER_DEADLINE": "0.5"}, live="true")
    assert (result.code, "real pace" in why_not_cleared(result)) == (1, True), result


@pytest.mark.rig
def test_a_service_that_both_commits_call_is_no_excuse(world):
    world.stock = "none"
    result = world.pull_request()
    assert result.code == 1, result
    assert "`stock` returned something else" in why_not_cleared(result)


@pytest.mark.rig
def test_a_gateway_that_leads_to_another_model_is_no_excuse(world):
    world.drift()
    world.served_by = "tiny"
    result = world.pull_request("You run a shop.")
    assert result.code == 1, result
    assert "now name `tiny`" in why_not_cleared(result)


@pytest.mark.rig
def test_errors_of_the_base_count_neither_for_the_change_nor_against_it(world):
    outage = Trouble(503, {"Retry-After": 0})
    world.chance = lambda served, system: 1.0 if "peas" not in served.prompt else 0.0 if "run" in system else outage
    result = world.pull_request("You run a shop.")
    assert (result.code, blocking(result)) == (3, []), result
    assert "the base commit had to be asked" in result.reasons
    assert "control" not in result.cases["peas"]


def test_a_scheduled_run_turns_red_on_drift(world):
    world.drift()
    world.runner.start("schedule", "refs/heads/main")
    result = world.action()
    assert (result.code, world.downloads) == (1, []), result


@pytest.mark.rig
def test_a_push_duels_the_commit_at_which_the_records_begin(world):
    oldest = world.runner.pushed
    assert world.push("You run a shop.").code == 0
    parent = world.runner.pushed
    # The parent does as badly by now, so against that the push would pass.
    world.chance = lambda served, system: 1.0 if "keep" in system else 0.5
    result = world.push("You own a shop.")
    assert (result.code, world.downloads) == (1, [parent, oldest]), result


@pytest.mark.rig
def test_the_oldest_commit_clears_a_push_only_with_the_model_that_it_had(world):
    mini = {"RUNNER_MODEL": "gpt-4o-mini"}
    assert world.push("You keep a shop.", env=mini).code == 0
    world.drift()
    result = world.push("You own a shop.", env=mini)
    assert result.code == 1, result
    assert "another endpoint, model or settings" in why_not_cleared(result)


@pytest.mark.rig
def test_a_push_is_cleared_of_drift_by_the_oldest_commit(world):
    oldest = world.runner.pushed
    assert world.push("You run a shop.").code == 0
    world.drift()
    result = world.push("You own a shop.")
    assert (result.code, result.report["drifted"], world.downloads[-1]) == (0, True, oldest), result


@pytest.mark.rig
@pytest.mark.parametrize(
    ("keys", "why"), [({"replay": False}, "`replay: false`"), ({"capture": False}, "no recordings")]
)
def test_with_nothing_to_replay_the_record_decides(world, keys, why):
    world.write_suite(**keys)
    assert world.push("You keep a shop.").code == 0
    world.drift()
    result = world.pull_request("You run a shop.")
    assert (result.code, why in why_not_cleared(result)) == (1, True), result


@pytest.mark.parametrize(
    ("trend", "pushes", "oldest"),
    [("abcd", 4, "a"), ("abcd", 3, "b"), ("aBcd", 4, "b"), ("abcD", 4, None), ("a?cd", 4, "c"), ("abcd", 1, None)],
)
def test_the_oldest_commit_is_no_older_than_the_records_a_restart_or_what_is_known(trend, pushes, oldest):
    """A capital restarted the records, and `?` has no stored routes."""
    now = datetime.now(UTC)
    points = tuple(Point(now, 1, mark.lower(), mark.isupper(), ("route",) * (mark != "?")) for mark in trend)
    case = CaseRun(name="a", severity="medium", fingerprint="", before=Prior("a", Record(" ".join("1" * pushes))))
    baseline = Baseline(origin=Origin(), created=now, trend=points)
    found = oldest_of(Run(suite="", created=now, mode="record", suite_size=1, baseline=baseline, cases=(case,)))
    assert (found and found.point.commit) == oldest


@pytest.mark.parametrize(
    ("host", "change", "is_same"),
    [
        ("api.openai.com", {"served_by": "newer"}, True),
        ("api.openai.com", {"settings": {"user": "another"}}, True),
        ("api.openai.com", {"settings": {"temperature": 2}}, False),
        ("api.openai.com", {"model": "other"}, False),
        ("api.openai.com", {"host": "api.x.ai"}, False),
        ("gateway.example", {"served_by": "newer"}, False),
    ],
)
def test_what_makes_another_route(host, change, is_same):
    usual = {"api": "chat", "host": host, "model": "m", "served_by": "m"}
    one, other = (Trace((TurnTrace("", model_calls=(ModelCall(**keys),)),)) for keys in (usual, usual | change))
    assert (routes_in(one) == routes_in(other)) == is_same
