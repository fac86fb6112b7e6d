"""Rate limits, in virtual time."""

import asyncio
import random
from collections import Counter
from itertools import pairwise
from types import SimpleNamespace

import pytest

from benchmarks.rate_limit_simulation import LIMITS, Regime, simulate
from eval_core.errors import CannotJudge
from eval_core.llm import chat
from eval_core.llm.pace import Pace
from eval_core.llm.turnstile import now
from eval_core.model.model_call import ModelCall
from eval_core.model.suite import Judge
from eval_core.model.trace import Trace, TurnTrace
from eval_core.model.trial import Trial
from eval_core.portable.failure import Failing, Failure
from eval_core.runner.admission import MOST_OVERTAKINGS
from eval_core.runner.budget import Budget
from eval_core.runner.scheduler import Assignment, Scheduler
from tests.rate_limits import Bucket
from tests.virtual_time import run_virtually


def throttle(retry_after=None):
    return Failure("outage", status=429, retry_after=retry_after)


@pytest.fixture(autouse=True)
def steady_jitter():
    state = random.getstate()
    random.seed(0)
    yield
    random.setstate(state)


class Endpoint:
    """`answer(name)` gives a throttle, at once, or None after `latency`."""

    def __init__(self, answer, latency=0):
        self.answer, self.latency, self.pace, self.sent = answer, latency, Pace(), []

    async def ask(self, name="", at=0):
        """Whether it got through, and when it ended."""

        async def attempt():
            self.sent.append((name, now()))
            refusal = self.answer(name)
            await asyncio.sleep(0 if refusal else self.latency)
            return refusal

        await asyncio.sleep(at)
        return await self.pace.send(attempt, lambda refusal: refusal) is None, now()

    def ask_at(self, *moments):
        async def main():
            return await asyncio.gather(*(self.ask(n, at) for n, at in enumerate(moments)))

        return run_virtually(main())


def test_requests_wait_for_nothing_until_one_is_throttled():
    assert Endpoint(lambda _: None).ask_at(*[0] * 50) == [(True, 0)] * 50


def test_requests_get_through_in_the_order_in_which_they_came():
    bucket = Bucket(0.5, 1)
    ends = Endpoint(lambda _: bucket.refuse(now()) and throttle()).ask_at(*range(20))
    assert ends == sorted(ends)
    assert all(got_through for got_through, _ in ends)


def test_retry_after_is_followed_with_jitter():
    endpoint = Endpoint(lambda name: throttle(30) if name and now() < 1 else None)
    [_, (got_through, at)] = endpoint.ask_at(0, 0.5)
    assert (got_through, len(endpoint.sent)) == (True, 3)
    assert 30.5 < at < 31


@pytest.mark.parametrize("retry_after", [None, 0, 1, 30, 86400])
def test_an_endpoint_that_only_throttles_is_soon_given_up_and_then_holds_nobody(retry_after):
    endpoint = Endpoint(lambda _: throttle(retry_after))
    *first, later = endpoint.ask_at(*[0] * 8, 20)
    assert all(not got_through and at < 7 for got_through, at in first)
    assert later == (False, 20)
    assert len(endpoint.sent) < 40


def test_a_success_renews_its_patience():
    endpoint = Endpoint(lambda _: None if now() == 20 or now() > 40 else throttle())
    assert [got_through for got_through, _ in endpoint.ask_at(0, 20, 21)] == [False, True, True]


@pytest.mark.parametrize(
    ("closed_for", "retry_after", "outcome"),
    [(60, None, True), (60, 60, True), (999, None, False), (999, 60, False), (60, 61, False)],
)
def test_an_endpoint_that_has_answered_is_given_a_minutes_window(closed_for, retry_after, outcome):
    endpoint = Endpoint(lambda _: throttle(retry_after) if 1 <= now() < 1 + closed_for else None)
    [_, (got_through, at)] = endpoint.ask_at(0, 1)
    assert (got_through, at < 90) == (outcome, True)


@pytest.mark.parametrize("retry_after", [None, 20])
def test_a_slow_first_answer_is_not_taken_for_none(retry_after):
    endpoint = Endpoint(lambda name: throttle(retry_after) if name and now() < 20 else None, latency=10)
    assert all(got_through for got_through, _ in endpoint.ask_at(0, 0, 0))


def test_a_request_that_is_too_large_for_the_limit_ends_while_others_go_on():
    _, (got_through, at), *others = Endpoint(lambda n: throttle() if n == 1 else None).ask_at(*range(0, 400, 2))
    assert (got_through, 140 < at < 170) == (False, True)
    assert all(got_through and at < 2 * n + 15 for n, (got_through, at) in enumerate(others, 2))


@pytest.mark.parametrize("moment", [0.01, 0.3, 1, 2.5])
def test_cancelled_requests_do_not_hold_up_the_rest(moment):
    endpoint = Endpoint(lambda _: throttle() if now() < 2 else None, latency=1)

    async def main():
        tasks = [asyncio.create_task(endpoint.ask(n)) for n in range(8)]
        await asyncio.sleep(moment)
        for task in tasks[:6]:
            task.cancel()
        return await asyncio.gather(*tasks[6:])

    assert all(got_through for got_through, _ in run_virtually(main()))
    assert {name for name, at in endpoint.sent if at > moment} <= {6, 7}


@pytest.mark.parametrize("limit", LIMITS)
@pytest.mark.parametrize(("way", "most"), [("captured", 1.25), ("unseen", 1.6)])
def test_a_run_keeps_close_to_the_limit_and_loses_nothing(limit, way, most):
    regime = Regime(limit, 2, 1, calls=3, trials=100, concurrency=8, says_when=False, client_retries=0, seed=1)
    result = simulate(regime, way)
    assert result.lost == 0
    assert 0 < result.refused < (500 if way == "captured" else 100)
    assert result.seconds < most * simulate(regime, "ideal").seconds


class Trials:
    """The real scheduler. `answer(name)` gives a trial's failure, at once, or None after a second."""

    def __init__(self, answer, most_calls=None, verdict="error", turn=lambda: TurnTrace("")):
        self.answer, self.verdict, self.turn = answer, verdict, turn
        self.budget = Budget(most_calls)
        self.starts, self.done, self.stop = [], {}, None
        self.is_timed = False

    def slot(self, lane):
        return None

    def assignment(self, name):
        case = SimpleNamespace(name=name, quarantine=None)
        return Assignment(self, case, "round", lambda _, trial, __: self.done.update({name: trial}))

    async def take(self, slot, case):
        self.starts.append((case.name, now()))
        failure, turn = self.answer(case.name), self.turn()
        await asyncio.sleep(turn.seconds + (0.05 if failure else 1))
        return Trace((turn,), failure)

    async def examine(self, assignment, trace, retries):
        outcome = "passed" if not trace.failure else self.verdict if trace.failure.kind == "outage" else "failed"
        return Trial(outcome, retries=retries), trace

    def run(self, count, size=1, concurrency=8):
        async def main():
            heats = [[self.assignment(n * size + place) for place in range(size)] for n in range(count)]
            try:
                await Scheduler(concurrency, self.budget).run(heats)
            except CannotJudge as stop:
                self.stop = str(stop)
            self.seconds = now()

        run_virtually(main())
        self.outcomes = Counter(trial.outcome for trial in self.done.values())
        return self


@pytest.mark.parametrize("concurrency", [2, 3, 8])
def test_a_pair_starts_together_within_the_concurrency(concurrency):
    seconds = [n % 5 for n in range(40)]
    turns = (TurnTrace("", seconds=each) for each in seconds)
    run = Trials(lambda _: None, turn=lambda: next(turns)).run(20, size=2, concurrency=concurrency)
    began = dict(run.starts)
    assert [began[n] for n in range(0, 40, 2)] == [began[n] for n in range(1, 40, 2)]
    stays = [(at, at + each + 1) for (_, at), each in zip(run.starts, seconds, strict=True)]
    assert max(sum(start <= at < end for start, end in stays) for at, _ in stays) == concurrency


def test_with_one_lane_a_pairs_trials_follow_each_other():
    assert Trials(lambda _: None).run(2, size=2, concurrency=1).starts == [(0, 0), (1, 1), (2, 2), (3, 3)]


@pytest.mark.parametrize("most_calls", [1, 2, 3])
def test_a_stop_leaves_no_half_of_a_pair_waiting(most_calls):
    run = Trials(lambda _: None, most_calls).run(9, size=2, concurrency=3)
    assert (len(run.done), "reached its cap" in run.stop) == (most_calls, True)


def test_trials_wait_for_nothing_until_one_is_throttled():
    assert Trials(lambda _: None).run(80).seconds == 10


@pytest.mark.parametrize("refusal", [throttle(), Failure("outage", status=400, is_throttled=True)])
def test_throttled_trials_are_requeued_and_counted_though_one_at_a_time_is_too_fast(refusal):
    bucket = Bucket(0.2, 2)
    run = Trials(lambda _: bucket.refuse(now()) and refusal).run(60)
    assert run.outcomes == {"passed": 60}
    assert 60 < len(run.starts) == 60 + sum(trial.retries for trial in run.done.values()) < 110


def test_throttling_does_not_use_up_the_retries_for_outages():
    troubles = iter([throttle()] * 5 + [Failure("outage", status=503), Failure("outage", retry_after=0)] * 9)
    run = Trials(lambda _: next(troubles)).run(1)
    assert (run.outcomes, len(run.starts)) == ({"error": 1}, 5 + 4)


@pytest.mark.parametrize(("retry_after", "most_seconds"), [(None, 12), (0, 12), (1, 12), (20, 65), (86400, 1)])
def test_a_provider_that_only_throttles_stops_the_run(retry_after, most_seconds):
    run = Trials(lambda _: throttle(retry_after)).run(200)
    assert "8 trials in a row were lost" in run.stop
    assert run.seconds < most_seconds
    assert len(run.starts) < 45


@pytest.mark.parametrize(
    ("calls", "outcomes"),
    [((), {"passed"}), ((ModelCall("chat", seconds=4, failure=throttle()),), {"error"})],
    ids=["served for a while", "held and then refused"],
)
def test_first_trials_that_used_up_a_minutes_window_wait_for_the_next(calls, outcomes):
    def turn():
        return TurnTrace("", seconds=4 if now() == 0 else 0, model_calls=calls)

    assert set(Trials(lambda _: throttle() if now() < 60 else None, turn=turn).run(20).outcomes) == outcomes


@pytest.mark.parametrize(("closed_for", "stops"), [(60, False), (9999, True)])
def test_a_run_that_has_made_progress_outlasts_a_minutes_window(closed_for, stops):
    run = Trials(lambda _: throttle() if 2 < now() < 2 + closed_for else None).run(60)
    assert (bool(run.stop), "error" in run.outcomes) == (stops, stops)
    assert run.seconds < 110
    assert len(run.starts) < 100


def test_a_provider_that_is_slow_to_refuse_is_tried_by_one_trial_at_a_time_and_not_for_long():
    run = Trials(lambda _: throttle(), turn=lambda: TurnTrace("", seconds=10)).run(200)
    assert len([at for _, at in run.starts if 0 < at < 40]) <= 6
    assert 40 < run.seconds < 100


def test_a_provider_that_closes_on_a_busy_run_is_tried_by_one_trial_at_a_time():
    run = Trials(lambda _: throttle() if now() > 200 or len(run.starts) % 40 == 0 else None)
    run.turn = lambda: TurnTrace("", seconds=2)
    starts = [at for _, at in run.run(900).starts if 230 < at < 270]
    assert min(later - earlier for earlier, later in pairwise(starts)) > 2


def test_a_run_is_not_given_up_while_a_trial_may_still_finish():
    lengths = iter([30])
    run = Trials(
        lambda name: throttle() if name and now() < 30 else None, turn=lambda: TurnTrace("", seconds=next(lengths, 0))
    )
    assert run.run(20).outcomes == {"passed": 20}


def test_trials_that_fail_by_themselves_are_not_kept_to_one_at_a_time():
    run = Trials(lambda _: throttle() if now() < 3 else Failure("exception"))
    run.turn = lambda: TurnTrace("", seconds=1 if now() > 3 else 0)
    assert (run.run(100).outcomes, run.seconds < 60) == ({"failed": 100}, True)


def test_a_limit_that_returns_is_met_afresh():
    bucket = Bucket(0.5, 2)
    run = Trials(lambda _: throttle() if now() == 0 or (now() > 100 and bucket.refuse(now())) else None).run(850)
    assert run.outcomes == {"passed": 850}
    assert len(run.starts) < 850 + 80


def test_no_trial_starts_before_retry_after_has_passed():
    run = Trials(lambda _: throttle(30) if now() < 30 else None).run(20)
    assert (run.outcomes, [at for _, at in run.starts if 0 < at < 30]) == ({"passed": 20}, [])


def test_speed_recovers_when_the_limit_lifts():
    bucket = Bucket(0.5, 2)
    run = Trials(lambda _: throttle() if now() < 60 and bucket.refuse(now()) else None).run(300)
    assert run.starts[-1][1] - run.starts[-81][1] == pytest.approx(10)


def test_throttling_at_random_does_not_bring_the_run_to_a_standstill():
    run = Trials(lambda _: throttle() if random.random() < 0.3 else None).run(200)
    assert (run.outcomes, run.seconds < 300) == ({"passed": 200}, True)


def test_a_trial_that_is_always_throttled_keeps_no_other_out():
    run = Trials(lambda name: None if name else throttle()).run(300)
    assert run.outcomes == {"passed": 299, "error": 1}
    assert run.done[0].retries <= 2 * MOST_OVERTAKINGS
    assert list(run.done)[-1] != 0


def test_a_throttled_trial_that_had_failed_gets_no_second_chance():
    run = Trials(lambda _: throttle() if now() == 0 else None, verdict="failed").run(20)
    assert (run.outcomes, len(run.starts)) == ({"failed": 8, "passed": 12}, 20)


def test_requeued_trials_count_against_max_calls():
    run = Trials(lambda _: throttle() if now() < 2 else None, most_calls=20).run(20)
    assert ("cap of 20" in run.stop, len(run.starts)) == (True, 20)


def test_the_judge_is_asked_again_for_longer_than_an_outage_would_allow(serve, monkeypatch):
    monkeypatch.setattr("eval_core.llm.pace.FIRST_GAP_SECONDS", 0.001)
    monkeypatch.setattr("eval_core.llm.pace.FIRST_PATIENCE_SECONDS", 60)
    replies = iter([(429, "")] * 5 + [(503, ""), (200, {"choices": [{"message": {"content": "yes"}}]})])
    assert chat.content_of(asyncio.run(chat.ask(Judge("m", serve(lambda _: next(replies))), [])), "KEY") == "yes"


@pytest.mark.parametrize("reply", [(429, "insufficient_quota"), (429, "", {"Retry-After": 86400})])
def test_the_judge_is_not_asked_again_when_waiting_cannot_help(serve, reply):
    asked = []
    with pytest.raises(Failing, match="HTTP 429"):
        chat.content_of(asyncio.run(chat.ask(Judge("m", serve(lambda r: asked.append(r) or reply)), [])), "KEY")
    assert len(asked) == 1
