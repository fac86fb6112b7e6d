"""A recorded response names the replay's directory and session, however its stream was cut."""

import json
import random
import struct
import zlib
from itertools import pairwise

import pytest

from eval_core.capture.exchange import Address, Received, Sent
from eval_core.capture.formats import read_call
from eval_core.capture.formats.bodies import events_in
from eval_core.capture.replay.restating import lean, restated
from tests import providers
from tests.providers import Served, aws_frame, on_the_wire, server_sent

SSE, AWS = "text/event-stream", "application/vnd.amazon.eventstream"
OLD, NEW = "/tmp/trial-old", "/var/run/trial-new"
ROUTES = [
    ("chat", "/v1/chat/completions", False),
    ("chat", "/v1/chat/completions", True),
    ("responses", "/v1/responses", False),
    ("responses", "/v1/responses", True),
    ("anthropic", "/v1/messages", False),
    ("anthropic", "/v1/messages", True),
    ("anthropic", "/model/anthropic.m/invoke-with-response-stream", True),
    ("gemini", "/v1beta/models/m:generateContent", False),
    ("gemini", "/v1beta/models/m:streamGenerateContent", True),
    ("gemini", "/v1beta/models/m:streamGenerateContent?alt=sse", True),
    ("bedrock", "/model/m/converse", False),
    ("bedrock", "/model/m/converse-stream", True),
]
SWAPS = [
    {OLD: NEW, "5f0c9a7e": "b1d2"},
    {"/tmp/é 目录": "/tmp/ü😀", "s-1": "session-22"},
    {"/tmp/a1": "/tmp/b2", "/tmp/b2": "/tmp/a1"},
    {"/tmp/a": "/x", "/tmp/a/work": "/y"},
]


def response(route, directory, session, is_call):
    api, target, is_streamed = route
    text = f'See "{directory}/a.txt"\nand {directory} of {session}'
    calls = [("c1", "read", {"path": text, directory: [session]}), ("c2", "list", {"path": directory})] * is_call
    content_type, pieces = on_the_wire(
        Served(1, api, "m", "", is_streamed, calls, text * (not is_call), 1, 1, target, {}, {})
    )
    return b"".join(pieces), content_type


def reply_in(route, body, content_type):
    sent = Sent("POST", Address("localhost", 80), route[1], {}, b"{}")
    call = read_call(sent, Received(200, {"content-type": content_type}, body))
    assert not call.unread and not call.failure
    return call.reply


def has_sound_frames(body):
    while body:
        size, _, checksum = struct.unpack_from(">III", body)
        if checksum != zlib.crc32(body[:8]) or body[size - 4 : size] != struct.pack(">I", zlib.crc32(body[: size - 4])):
            return False
        body = body[size:]
    return True


def deltas(*texts):
    return b"".join(server_sent({"delta": text}) for text in texts)


@pytest.mark.parametrize("route", ROUTES, ids=str)
@pytest.mark.parametrize("is_call", [False, True])
def test_every_api_reads_as_if_the_model_had_said_the_new_text(route, is_call, monkeypatch):
    chance = random.Random(1)

    def shreds(text):
        cuts = sorted(chance.sample(range(1, len(text)), chance.randrange(len(text)))) if text else []
        return [text[start:end] for start, end in pairwise([0, *cuts, len(text)]) if text]

    monkeypatch.setattr(providers, "halves", shreds)
    for swaps in SWAPS * 3:
        body, content_type = response(route, *swaps, is_call)
        changed = restated(body, content_type, swaps)
        assert reply_in(route, changed, content_type) == reply_in(route, *response(route, *swaps.values(), is_call))
        assert len(events_in(changed, content_type) or ()) == len(events_in(body, content_type) or ())
        assert content_type != AWS or has_sound_frames(changed)


@pytest.mark.parametrize("route", ROUTES, ids=str)
@pytest.mark.parametrize("swaps", [{}, {OLD: OLD}, {"": NEW}, {"/elsewhere": NEW}, {"/tmp/other-old": NEW}])
def test_with_nothing_to_swap_it_is_the_same_object(route, swaps):
    body, content_type = response(route, OLD, "s", is_call=True)
    assert restated(body, content_type, swaps) is body
    assert lean(body, content_type) is body


def test_a_text_is_found_wherever_it_is_cut():
    for first in range(len(OLD) + 1):
        for second in range(first, len(OLD) + 1):
            body = deltas("in " + OLD[:first], OLD[first:second], OLD[second:] + " now")
            assert (
                "".join(event["delta"] for event in events_in(restated(body, SSE, {OLD: NEW}), SSE)) == f"in {NEW} now"
            )


@pytest.mark.parametrize(
    "event",
    [
        lambda index, text: {"choices": [{"index": 0, "delta": {"tool_calls": [{"index": index, "arguments": text}]}}]},
        lambda index, text: {"output_index": index, "delta": text},
        lambda index, text: {"contentBlockIndex": index, "delta": text},
        lambda index, text: {"candidates": [{"text": text, **({"index": index} if index or "t-" in text else {})}]},
    ],
)
def test_parallel_texts_may_interleave(event):
    def stream(*texts):
        return b"".join(server_sent(event(number % 2, text)) for number, text in enumerate(texts))

    changed = restated(stream("/o", "/old/", "ld/t-1", "t-1"), SSE, {"/old/t-1": "/new/t-2"})
    assert events_in(changed, SSE) == events_in(stream("/n", "/new/", "ew/t-2", "t-2"), SSE)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            b': hi\r\nid: 1\r\ndata:{"a": "/old"}\r\n\r\ndata: {"b":  1}\r\n',
            b': hi\r\nid: 1\r\ndata:{"a":"/new"}\r\n\r\ndata: {"b":  1}\r\n',
        ),
        (b'data: {"a":\ndata: "/o"}\n\ndata: {"a":"ld"}\n\n', b'data: {"a":"/n"}\n\ndata: {"a":"ew"}\n\n'),
        (b'data: {"a":"\\/o"}\n\ndata: {"a":"ld"}\n\n', b'data: {"a":"/n"}\n\ndata: {"a":"ew"}\n\n'),
        (b'data: {"a":"\\u002fold"}\n\n', b'data: {"a":"/new"}\n\n'),
        (
            b'data: {"a":"/old\\ud83d"}\n\ndata: {"a":"\\ude00"}\n\n',
            b'data: {"a":"/new\\ud83d"}\n\ndata: {"a":"\\ude00"}\n\n',
        ),
        (b'data: {"a":"/old","n":NaN}\n\ndata: [DONE]\n\n', b'data: {"a":"/new","n":NaN}\n\ndata: [DONE]\n\n'),
        (b'data: {"a":"/old"}\n\ndata: {"a":"/old', b'data: {"a":"/new"}\n\ndata: {"a":"/new'),
        ('[{"a": "é/o"}\r\n,{"a": "ld"}\r\n,{"a'.encode(), '[{"a":"é/n"}\r\n,{"a":"ew"}\r\n,{"a'.encode()),
        (b'{"a":  "\\/old", "b": "{\\"c\\": \\"\\\\/old\\"}"}', b'{"a":  "\\/new", "b": "{\\"c\\": \\"\\\\/new\\"}"}'),
        (b"no file /old \xff", b"no file /new \xff"),
    ],
)
def test_all_else_stays_as_it_was(body, expected):
    assert restated(body, "", {"/old": "/new"}) == expected


def test_a_damaged_frame_is_not_mended():
    frame = aws_frame("contentBlockDelta", {"text": OLD})
    damaged = frame[:-1] + bytes([frame[-1] ^ 1])
    changed = restated(frame + damaged, AWS, {OLD: NEW})
    assert changed.endswith(damaged) and NEW.encode() in changed


@pytest.mark.parametrize("route", ROUTES, ids=str)
def test_no_bytes_make_it_raise(route):
    chance = random.Random(2)
    body, content_type = response(route, OLD, "obfuscation", is_call=True)
    deep = f'data: {"[" * 700}"{OLD}","obfuscation"{"]" * 700}\n\n'.encode()
    for _ in range(20):
        start, end = sorted(chance.choices(range(len(body)), k=2))
        for broken in (body[:end], body[start:], body[:start] + chance.randbytes(3) + body[end:]):
            assert isinstance(restated(broken, content_type, {OLD: NEW, "\ud83d": "\ude00"}), bytes)
            assert isinstance(lean(broken, content_type), bytes)
    assert isinstance(restated(deep, content_type, {OLD: NEW}), bytes)


def test_only_the_padding_is_dropped():
    events = [{"delta": '{"obfuscation":"é"}'}, {"tools": [{"obfuscation": "kept"}]}]
    body = b"".join(server_sent(event | {"obfuscation": "x9Qz"}) for event in events) + server_sent("[DONE]")
    assert events_in(lean(body, SSE), SSE) == [*events, {"type": "[DONE]"}]
    whole = json.dumps({"obfuscation": "kept"}).encode()
    assert lean(whole, "application/json") is whole
