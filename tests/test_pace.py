"""Rate limits, in virtual time."""

import asyncio

from eval_core.llm.pace import Pace
from eval_core.llm.turnstile import now
from eval_core.portable.failure import Failure
from tests.virtual_time import run_virtually

THROTTLE = Failure("outage", status=429)


def send_all(count, answer):
    pace = Pace()

    async def attempt():
        return answer()

    async def main():
        return await asyncio.gather(*(pace.send(attempt, lambda failure: failure) for _ in range(count))), now()

    return run_virtually(main())


def test_requests_wait_for_nothing_until_one_is_throttled():
    assert send_all(50, lambda: None) == ([None] * 50, 0)


def test_throttled_requests_are_resent():
    assert send_all(50, lambda: THROTTLE if now() < 2 else None)[0] == [None] * 50


def test_an_endpoint_that_only_throttles_is_given_up():
    responses, seconds = send_all(8, lambda: THROTTLE)
    assert responses == [THROTTLE] * 8
    assert seconds < 8
