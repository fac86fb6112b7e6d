"""One trial on one host: begin, take each turn, and ask the validators."""

import dataclasses
import os
import re
import time
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from eval_core.model.case import Case
from eval_core.model.model_call import ModelCall
from eval_core.model.text import printable
from eval_core.model.trace import Ruling, TurnTrace
from eval_core.portable import wire
from eval_core.portable.calls import ToolCall
from eval_core.portable.failure import Failure
from eval_core.runner import witnesses
from eval_core.runner.host_link import GARBLED, HostLink
from eval_core.runner.monitor import Monitor
from eval_core.suite.fingerprints import validator_question

# Python's and Node's stack traces quote the program's source, where the expected error is sure to be named.
_STACK = re.compile(
    r'^Traceback \(.*\n|^[ |]+File ".*\n(?:[ |]* {4}.*\n)*|^ +at .*\n|^.*:\d+\n.*\n[ \t]*\^+\n', re.MULTILINE
)


async def converse(
    host: HostLink, case: Case, startup_sec: float, has_preparations: bool, monitor: Monitor
) -> tuple[tuple[TurnTrace, ...], Failure | None]:
    """The turns, and why they broke off if they did. Preparations are a setup function or files to copy."""
    files: list[str] = []
    bans: list[str] = []
    for checks in case.all_checks:
        files += checks.expected_files or ()
        for ban in checks.forbidden_tools:
            bans.append(ban if isinstance(ban, str) else ban.name)
    requests = [wire.TakeTurn(prompt, files) for prompt in case.prompts]
    if case.expects_error:
        requests[-1] = requests[-1]._replace(may_raise=True)
    is_instant = host.begun_at is not None and not has_preparations
    host.begun_at = host.begun_at if is_instant else None
    host.calls.clear()  # those of threads that an earlier trial left running
    session = host.places["session id"] = os.urandom(16).hex()
    mocks = _mocks(case) if case.mock_tools else {}
    begin = wire.Begin(case.name, mocks, bans, is_instant, session, list(case.history), case.input_beside)
    written = host.bytes_written
    await host.send(begin, requests[0])
    if not is_instant and not isinstance(begun := await host.answer(startup_sec), wire.Begun):
        failure = failure_of(host, begun)
        host.discard()  # it is half loaded
        if failure.kind == "timeout":
            failure = Failure("outage", f"loading the agent {failure.summary or 'timed out'} (`agent.startup_sec`)")
        return (), failure

    monitor.begin_turns(None if is_instant else host.begun_at)
    turns: list[TurnTrace] = []
    seconds_left = case.timeout_sec
    for request in requests:
        if turns and monitor.has_diverged:
            break
        if turns:
            written = host.bytes_written
            await host.send(request)
        began = time.monotonic()
        answer = await host.answer(seconds_left, case.timeout_sec)
        news, host.calls = host.calls, []
        tracked, spotted = (witnesses.tracked_calls(news), witnesses.spotted_calls(news)) if news else ([], ())
        if not isinstance(answer, wire.TurnTaken):
            calls = tuple(call for call, _ in tracked) or None
            seconds = time.monotonic() - began
            cut = TurnTrace(request.prompt, tool_calls=calls, spotted_calls=spotted, seconds=seconds, finished=False)
            return (*turns, monitor.of_turn(cut)), failure_of(host, answer)
        if answer.error and not answer.error.detail:  # a program tells of its error in what it prints
            printed = _STACK.sub("", printable(host.written_since(written))).strip()
            answer = answer._replace(error=dataclasses.replace(answer.error, detail=printed))
        turn = _turn(request.prompt, answer, tracked, spotted)
        await monitor.let_calls_end()
        turns.append(monitor.of_turn(turn))
        seconds_left -= turns[-1].seconds
        if case.mock_tools and (call := witnesses.evading(turn.tool_calls or (), case.mock_tools)):
            summary = "the agent got round a mock, by not using the function in agent.tools"
            return tuple(turns), Failure("error", summary, call.name)
    return tuple(turns), None


async def validate(
    host: HostLink, requests: Iterable[tuple[int, wire.Validate]], digests: Mapping[str, str], seconds: float
) -> tuple[Ruling, ...]:
    rulings = []
    for place, request in requests:
        await host.send(request)
        answer = await host.answer(seconds)
        question = validator_question(request.reference, digests[request.reference], request.expected)
        if isinstance(answer, wire.Validated):
            rulings.append(Ruling("validator", place, question, answer.value))
        else:
            rulings.append(Ruling("validator", place, question, failure=failure_of(host, answer)))
    return tuple(rulings)


def failure_of(host: HostLink, answer: wire.Answer) -> Failure:
    """For an answer that is not the one asked for."""
    if isinstance(answer, wire.Failed):
        return answer.failure
    host.discard()
    return GARBLED


def _mocks(case: Case) -> dict[str, Any]:
    mocks = case.mock_tools or {}
    modifiers = {"ignore_case": bool(case.ignore_case)}
    return {
        name: [{"result": each}] if isinstance(each, str) else [msgspec.to_builtins(mock) | modifiers for mock in each]
        for name, each in mocks.items()
    }


def _turn(
    prompt: Any, taken: wire.TurnTaken, tracked: list[witnesses.Tracked], spotted: tuple[ToolCall, ...]
) -> TurnTrace:
    is_tracked = taken.tracked_tools is not None
    calls = witnesses.join(taken.reported_calls or (), tracked) if is_tracked else taken.reported_calls
    return TurnTrace(
        prompt=prompt,
        answer=taken.answer,
        answer_is_data=taken.answer_is_data,
        tool_calls=calls,
        spotted_calls=spotted,
        tracked_tools=taken.tracked_tools,
        tracker_only=is_tracked and taken.reported_calls is None,
        watched_tools=taken.watched_tools,
        gaps=taken.gaps,
        model_calls=tuple([ModelCall(model=reply.model, usage=reply.usage) for reply in taken.model_calls]),
        usage=taken.usage,
        seconds=round(taken.seconds, 6),
        files=taken.files,
        error=taken.error,
    )
