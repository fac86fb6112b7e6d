"""Agents that stream."""

import json
import socket
import threading

import pytest

from eval_core.errors import UsageError
from eval_core.portable.failure import Failing
from eval_core.portable.http_body import body_of
from eval_core.portable.streams.assembly import read_stream
from eval_core.suite.load import load_suite
from tests.conftest import OK, ROOT
from tests.judging import said, turn

SERVICE, COMMAND = {"http": {"url": "-"}}, {"command": "-"}
RECORDED = ROOT / "tests/fixtures/streams"


def sse(*events):
    """An event is its data, or its name and its data."""
    named = [event if isinstance(event, tuple) else ("", event) for event in events]
    return "".join(
        f"event: {name}\n" * bool(name) + f"data: {data if isinstance(data, str) else json.dumps(data)}\n\n"
        for name, data in named
    )


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def chunk(finish=None, **delta):
    return {"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def ui(kind, **fields):
    return {"type": kind, **fields}


def adk(text, **fields):
    return {"author": "shop", "invocationId": "1", "content": {"role": "model", "parts": [{"text": text}]}, **fields}


def item(kind, text):
    return {"type": "thread.item.done", "item": {"type": kind, "content": [{"text": text}]}}


def paths(**given):
    return SERVICE | {"stream": given}


def read(text, agent=SERVICE):
    try:
        return read_stream(text, agent, None)
    except Failing as failing:
        return failing.failure


CHAT = [chunk(reasoning_content="Hmm."), chunk(content="A vou"), chunk(content="cher."), chunk("stop")]
TEXT = [ui("text-start", id="0"), ui("text-delta", id="0", delta="A vou"), ui("text-delta", id="0", delta="cher.")]
TOKENS = [{"token": "A "}, {"token": "vou"}, {"token": "cher."}]
AS_MESSAGES = [{"role": "assistant", "content": text, "tool_calls": None} for text in ("A vou", "cher.")]
SO_FAR = [{"text": "A"}, {"text": "A vou"}, {"text": "A voucher."}]
PIECES = [adk("A vou", partial=True), adk("cher.", partial=True)]
MESSAGE = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "A voucher."}]}
RESPONSES = [
    ui("response.created", response={"status": "in_progress", "output": []}),
    ui("response.reasoning_summary_text.delta", output_index=0, delta="Hmm."),
    ui("response.output_text.delta", output_index=1, delta="A vou"),
    ui("response.output_text.delta", output_index=1, delta="cher."),
    ui("response.completed", response={"status": "completed", "output": [MESSAGE]}),
]
ANTHROPIC = [
    ui("message_start", message={"type": "message", "role": "assistant", "content": []}),
    ui("content_block_start", index=0, content_block={"type": "text", "text": "A vou"}),
    ui("content_block_delta", index=0, delta={"type": "text_delta", "text": "cher."}),
    ui("message_stop"),
]
STATE = {"messages": [{"type": "human", "content": "Hi"}, {"type": "ai", "content": "A voucher."}]}
ASSISTANTS = "[type=thread.item.done].item[type=assistant_message].content.*.text"

WHOLE = {
    "chat": (sse(*CHAT, "[DONE]"), SERVICE),
    "chat, as Windows saves it": ("\ufeff: hello\r\n\r\n" + sse(*CHAT).replace("\n", "\r\n").rstrip(), SERVICE),
    "chat, in lines": (lines(*CHAT), SERVICE),
    "chat, run together": ("".join(map(json.dumps, CHAT)), SERVICE),
    "chat, among logs": ("> start\n" + sse(*CHAT[:2]) + "warming up\n" + sse(*CHAT[2:]) + "bye\n", COMMAND),
    "responses": (sse(*RESPONSES), SERVICE),
    "anthropic": (sse(*ANTHROPIC), SERVICE),
    "vercel, by hand": (sse(*TEXT, ui("text-end", id="0"), "[DONE]"), SERVICE),
    "adk": (sse(*PIECES, adk("A voucher.")), SERVICE),
    "langgraph": (sse(("metadata", {"run_id": "1"}), ("values", {"messages": []}), ("values", STATE)), SERVICE),
    "tokens": (sse(*TOKENS), paths(delta="token")),
    "tokens, printed": ("starting\n" + lines(*TOKENS), COMMAND | {"stream": {"delta": "token"}}),
    "plain text": (sse("A", " vou", "cher.", ("end", "")), paths(delta="[event=].data", end="[event=end]")),
    "ended": (sse(*TOKENS, "[DONE]"), paths(delta="token", end="[DONE]")),
    "snapshots": (sse(*SO_FAR), paths(message="text")),
    "pieces, then all": (sse(*TOKENS, SO_FAR[-1]), paths(delta="token", message="text")),
    "output, once": (sse(*TOKENS, SO_FAR[-1]), {"http": {"output": "text"}}),
    "chatkit": (sse(item("user_message", "Hi"), item("assistant_message", "A voucher.")), paths(message=ASSISTANTS)),
}


@pytest.mark.parametrize(("text", "agent"), WHOLE.values(), ids=WHOLE)
def test_the_answer_is_said_once(text, agent):
    reply = read(text, agent)
    assert (reply.output, reply.gaps) == ("A voucher.", None)


UNJUDGED = {
    "no end": (sse(*CHAT[:3]), SERVICE, "cut off"),
    "no end to the second response": (sse(*CHAT, "[DONE]", CHAT[1]), SERVICE, "cut off"),
    "no end to responses": (sse(*RESPONSES[:-1]), SERVICE, "cut off"),
    "an open text": (sse(*TEXT, "[DONE]"), SERVICE, "cut off"),
    "aborted": (sse(*TEXT, ui("abort"), ui("finish")), SERVICE, "cut off"),
    "only pieces": (sse(*PIECES), SERVICE, "cut off"),
    "only pieces, printed": (lines(*PIECES), COMMAND, "cut off"),
    "half an event": (sse(*TOKENS)[:-6], paths(delta="token"), "cut off"),
    "half a line": (lines(*TOKENS)[:-4], COMMAND, "cut off"),
    "no stated end": (sse(*TOKENS), paths(delta="token", end="[type=done]"), "cut off"),
    "no message after the pieces": (sse(*TOKENS), paths(delta="token", message="text"), "path of `message`"),
    "unknown": (sse(*TOKENS), SERVICE, "an event with `token`; say where"),
    "unknown lines": (lines({"t": "A vou"}, {"t": "cher"}), SERVICE, "not known"),
    "unknown, printed": (lines(*TOKENS), COMMAND, "not known"),
    "unknown, deep down": (lines({"x": {"t": "A"}}, {"x": {"t": " vou"}}, {"x": {"t": "cher"}}), COMMAND, "not known"),
    "plain text": (sse("A", " vou", "cher."), SERVICE, "`{delta: data}`"),
    "pieces as messages": (sse(*AS_MESSAGES), SERVICE, "may be pieces of one"),
    "pieces as messages, printed": (lines(*AS_MESSAGES), COMMAND, "may be pieces of one"),
    "a strange event": (sse(*TEXT, ui("hologram"), ui("finish")), SERVICE, "`hologram`"),
    "a strange chunk": (sse(*CHAT, {"extra": "x"}), SERVICE, "`extra`"),
    "a broken event": (sse(TOKENS[0], '{"token": "vou', TOKENS[2]), paths(delta="token"), "not whole JSON"),
    "a broken line": (lines(CHAT[1]) + '{"choi\n' + lines(*CHAT[2:]), COMMAND, "no event"),
    "a piece with a bare line": (sse("A\nvoucher", "."), paths(delta="data"), "no event"),
    "a piece that is no text": (sse(TEXT[0], ui("text-delta", id="0", delta=[]), ui("finish")), SERVICE, "shape"),
    "a tool's words": (sse(chunk(role="tool", content="x"), *CHAT), SERVICE, "tools' results"),
    "a wrong path": (sse(*TOKENS), paths(delta="tokn"), "path of `delta`"),
    "no stream": ("A voucher.", paths(delta="token"), "neither"),
    "pieces as output": (sse(*TOKENS), {"http": {"output": "token"}}, "fits several events"),
    "snapshots as pieces": (sse(*SO_FAR), paths(delta="text"), "name that path as `message`"),
    "the whole as a piece": (sse(*TOKENS, {"token": "A voucher."}), paths(delta="token"), "repeats all the others"),
}


@pytest.mark.parametrize(("text", "agent", "why"), UNJUDGED.values(), ids=UNJUDGED)
def test_what_cannot_be_assembled_is_not_judged(text, agent, why):
    failure = read(text, agent)
    assert failure.kind == "error"
    assert why in failure.summary


@pytest.mark.parametrize(
    "text",
    [
        "data: 5 rows\n",
        "id: 7\nname: kettle\n",
        '3:"a" is the answer',
        "Like this:\n```\n" + sse(*CHAT) + "```\n",
        lines({"id": 1}, {"id": 2}),
        lines({"level": 40, "error": "slow"}, *TOKENS, {"output": "ok", "tool_calls": []}),
        json.dumps(TOKENS, indent=0),
    ],
)
def test_what_is_no_stream(text):
    assert read(text, COMMAND) is None


@pytest.mark.parametrize(
    ("event", "kind"),
    [
        (ui("error", errorText="An error occurred."), "exception"),
        (ui("error", errorText="Failed after 3 attempts. Last error: Rate limit reached for m"), "outage"),
        (ui("error", error={"type": "overloaded_error", "message": "Overloaded"}), "outage"),
        ({"error": {"message": "KeyError: 'order 503'", "type": "server_error"}}, "exception"),
        ({"error": {"message": "upstream", "code": 502}}, "outage"),
        ({"error": {"message": "Incorrect API key provided: sk-12"}}, "error"),
        (("error", {"error": "APIStatusError", "message": "Error code: 503 - down"}), "outage"),
        (("error", "boom"), "exception"),
    ],
)
def test_an_error_inside(event, kind):
    for start, agent in [(CHAT[:2], SERVICE), (TEXT, SERVICE), (PIECES, SERVICE), (TOKENS, paths(delta="token"))]:
        failure = read(sse(*start, event, "[DONE]"), agent)
        assert failure.kind == kind
        assert "sk-12" not in failure.detail


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (lines({"t": "A vou"}, {"t": "cher."}), "error"),
        (lines({"t": ["优"]}, {"t": ["惠券"]}), "error"),
        ("starting\n" + lines("A vou", "cher."), "error"),
        ("".join(json.dumps(row, indent=1) + "\n" for row in TOKENS), "error"),
        (lines({"zip": "123"}, {"zip": "456"}), "passed"),
        (lines({"a": "A vou"}, {"b": "cher."}), "passed"),
    ],
    ids=range(6),
)
def test_a_ban_is_not_missed_in_lines_that_were_taken_for_text(answer, outcome):
    assert said(turn(answer), expected_not_contains=["voucher", "优惠券", {"regex": r"\d{6}"}])[0] == outcome


def test_another_speaker_starts_another_message():
    assert read(sse(AS_MESSAGES[0], AS_MESSAGES[1] | {"name": "b"})).output == "cher."


def test_all_that_the_user_saw_is_the_answer():
    assert read(sse(*CHAT, chunk(content="Bye."), chunk("stop"))).output == "A voucher.\n\nBye."
    assert read(sse(*TOKENS, {"text": "No."}), paths(delta="token", message="text")).output == "A voucher.\n\nNo."
    assert read(sse(*SO_FAR, {"text": "Bye."}), paths(message="text")).output == "A voucher.\n\nBye."


def test_calls_and_usage():
    start = chunk(tool_calls=[{"index": 0, "id": "1", "function": {"name": "find", "arguments": '{"id"'}}])
    rest = chunk("tool_calls", tool_calls=[{"index": 0, "function": {"arguments": ": 7}"}}])
    reply = read(sse(start, rest, {"choices": [], "usage": {"total_tokens": 9}}, "[DONE]"))
    assert ([(call.name, call.args) for call in reply.calls], reply.usage.total_tokens) == ([("find", {"id": 7})], 9)
    assert read(sse(*CHAT)).calls is None

    events = [
        {"type": "tool_call", "id": "1", "name": "find", "args": {"id": 7}, "spent": 4},
        {"type": "tool_result", "id": "1", "error": "gone"},
        {"type": "tool_call", "id": "1", "name": "wipe", "spent": 5},
        *TOKENS,
    ]
    reply = read(sse(*events), paths(delta="token", tool_calls="[type=tool_call|tool_result]", usage="spent"))
    assert [(call.name, call.failed) for call in reply.calls] == [("find", True), ("wipe", False)]
    assert reply.usage.total_tokens == 9
    assert "nothing at the path" in read(sse(*events), paths(delta="token", tool_calls="call")).gaps.calls


@pytest.mark.parametrize(("name", "tokens"), [("vercel-4.txt", 30), ("vercel-5.txt", None), ("vercel-6.txt", 30)])
def test_what_the_vercel_sdk_wrote(name, tokens):
    text = (RECORDED / name).read_text()
    reply = read(text)
    assert reply.output == "Let me look.\n\nA voucher."
    assert [(c.name, c.args, c.result) for c in reply.calls] == [("find", {"id": 7}, {"state": "lost"})]
    assert (reply.usage and reply.usage.total_tokens, reply.gaps) == (tokens, None)
    # Wherever it is cut, no shorter answer is judged.
    for end in range(text.index("\n") + 1, len(text), 7):
        cut = read(text[:end])
        assert cut == reply or cut.kind == "error"


def test_a_service_and_a_command(project, serve):
    replies = {"found": sse(*CHAT), "banned": lines(*CHAT), "cut": sse(*CHAT[:2]), "raises": sse(("error", "boom"))}
    cases = {name: {"expected_not_contains": ["voucher"]} for name in replies}
    cases["found"] = {"expected_output": "A voucher."}
    url = serve(lambda request: (200, replies[json.loads(request.body)["prompt"]], {"Content-Type": "text/plain"}))
    for name, text in replies.items():
        project.write(f"replies/{name}", text)
    for agent in ({"http": {"url": url}}, {"command": 'cat "$GOLDGATE_ROOT/replies/$(cat)"'}):
        project.suite(cases, agent)
        result = project.run()
        assert list(result.statuses.values()) == ["passed", "failed", "error", "failed"]
        assert "reported an error in its stream: `boom`" in result.why("raises")


def test_a_connection_that_breaks_between_events(project):
    def answer(server):
        with server.accept()[0]:  # the probe
            pass
        with server.accept()[0] as connection, connection.makefile("rb") as request:
            while request.read(1) != b"}":
                pass
            body = sse(*TOKENS[:2]).encode()
            connection.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n" % (len(body), body))

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=answer, args=(server,), daemon=True).start()
        agent = {"http": {"url": f"http://127.0.0.1:{server.getsockname()[1]}"}, "stream": {"delta": "token"}}
        project.suite({"a": {"expected_not_contains": ["voucher"]}}, agent)
        result = project.run()
    assert (result.statuses, "cut off" in result.why("a")) == ({"a": "error"}, True)


def test_messages_as_the_vercel_sdk_takes_them():
    assert body_of("{{ui_messages}}", "Why?", [{"role": "assistant", "content": "No."}], "", None) == [
        {"id": "0", "role": "assistant", "parts": [{"type": "text", "text": "No."}]},
        {"id": "1", "role": "user", "parts": [{"type": "text", "text": "Why?"}]},
    ]


@pytest.mark.parametrize(
    ("agent", "why"),
    [
        (COMMAND | {"stream": {}}, "needs `delta` or `message`"),
        ({"stream": {"delta": "token"}}, "`stream` is for a `command`"),
        ({"directory": "project"}, "`directory` is only for"),
    ],
)
def test_settings_that_could_do_nothing(project, agent, why):
    project.suite({"a": OK}, agent)
    with pytest.raises(UsageError, match=why):
        load_suite(project.root / "goldgate.yaml")
