"""Which requests count as the same, and how a difference is told."""

import json

import pytest

from eval_core.capture.exchange import Address, Sent
from eval_core.capture.replay.canonical import canonical
from eval_core.capture.replay.changed_lines import changed_lines
from eval_core.capture.replay.telling import of_request

SCHEMA = {"type": "object", "properties": {"a": {}, "b": {}}}
HEADERS = {"authorization": "Bearer one", "user-agent": "client/1", "x-stainless-read-timeout": "600"}


def tool(name, description="", parameters=SCHEMA, **more):
    return {
        "type": "function",
        "function": {"name": name, "description": description, "parameters": parameters, **more},
    }


def called(*identities, answered=None, result="5"):
    calls = [{"id": each, "function": {"name": "stock", "arguments": "{}"}} for each in identities]
    results = [{"role": "tool", "tool_call_id": each, "content": result} for each in answered or identities]
    return [{"role": "assistant", "tool_calls": calls}, *results]


def text(host="api.openai.com", port=443, query="", headers=(), **fields):
    body = {"model": "m", "messages": called("issued"), "tools": [tool("stock"), tool("order")]} | fields
    sent = Sent("POST", Address(host, port), f"/v1/chat/completions{query}", HEADERS | dict(headers), b"")
    return canonical(sent._replace(body=json.dumps(body).encode()), {"issued"}, {"one", "two"})


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}),
        ({}, {"headers": {"authorization": "Bearer two", "user-agent": "client/2", "traceparent": "00"}}),
        ({"query": "?key=one&alt=sse"}, {"query": "?key=two&alt=sse"}),
        ({"prompt_cache_key": "a", "metadata": {"run": "1"}}, {"prompt_cache_key": "b", "metadata": {"run": "2"}}),
        ({"messages": called("aaa", "bbb")}, {"messages": called("ccc", "ddd")}),
        ({"host": "127.0.0.1", "port": 40001}, {"host": "localhost", "port": 50002}),
    ],
)
def test_the_same(one, other):
    assert text(**one) == text(**other)


@pytest.mark.parametrize(
    ("one", "other", "told"),
    [
        ({}, {"host": "openrouter.ai"}, "the request went to another address"),
        ({"host": "localhost", "port": 8000}, {"host": "localhost", "port": 8001}, "another address"),
        ({"query": "?api-version=1"}, {"query": "?api-version=2"}, "another address"),
        ({}, {"headers": {"x-stainless-read-timeout": "1"}}, "the request's headers changed"),
        ({}, {"headers": {"x-api-key": "one"}}, "the request's headers changed"),
        *(
            ({}, {"headers": {"authorization": broken}}, "the request's headers changed")
            for broken in ("one", "Token one", "Bearer ", "Bearer None", "Bearer undefined")
        ),
        ({"query": "?key=one"}, {"query": "?key=None"}, "another address"),
        ({"headers": {"x-route": "a"}}, {"headers": {"x-route": "b"}}, "the request's headers changed"),
        ({}, {"headers": {"authorization": "Bearer changeme"}}, "the request's headers changed"),
        ({"headers": {"x-country-code": "US"}}, {"headers": {"x-country-code": "DE"}}, "the request's headers changed"),
        ({"mcp_servers": [{"token": "a"}]}, {"mcp_servers": [{"token": "b"}]}, "the setting `mcp_servers` changed"),
        ({}, {"temperature": 1}, "the setting `temperature` changed"),
        ({"metadata": {"run": "1"}}, {"metadata": {"run": 1}}, "the setting `metadata` changed"),
        ({"host": "openrouter.ai", "user": "a"}, {"host": "openrouter.ai", "user": "b"}, "the setting `user` changed"),
        ({}, {"tools": [tool("stock")]}, "the model is no longer offered `order`"),
        ({}, {"tools": [tool("stock"), tool("buy")]}, "the model is offered `buy` in place of `order`"),
        ({}, {"tools": [tool("order"), tool("stock")]}, "the tools are in another order"),
        ({}, {"tools": [tool("stock", "Counts."), tool("order")]}, "the description of `stock` changed"),
        (
            {},
            {"tools": [tool("stock", parameters=SCHEMA | {"properties": {"b": {}, "a": {}}}), tool("order")]},
            "the parameters of `stock` changed",
        ),
        ({}, {"tools": [tool("stock", strict=True), tool("order")]}, "the request changed"),
        ({}, {"messages": called("issued", result="6")}, "`stock` returned something else"),
        ({}, {"messages": called("issuee")}, "passed back differently"),
        ({"messages": called("a", "b")}, {"messages": called("a", "b", answered="ba")}, "passed back differently"),
        (
            {"messages": called("a", result={"id": "1"})},
            {"messages": called("a", result={"id": "2"})},
            "something else",
        ),
        ({}, {"messages": [{"role": "user", "content": "Hi"}, *called("issued")]}, "the model is sent other messages"),
    ],
)
def test_a_difference(one, other, told):
    assert text(**one) != text(**other)
    assert told in of_request(text(**other), [text(**one)]).what


def test_no_headers_value_is_kept_unless_it_is_known_to_be_no_secret():
    shown = text(query="?key=hush", headers={"x-tenant": "hush", "cookie": "hush", "anthropic-beta": "tools-2"})
    shown += text(tools=[{"type": "mcp", "headers": {"X-Auth": "hush"}}], mcp_servers=[{"authorization_token": "hush"}])
    assert "hush" not in shown
    assert "Bearer" not in shown
    assert "anthropic-beta: tools-2" in shown


@pytest.mark.parametrize(
    ("before", "now", "lines"),
    [
        ("a\nb\nc\nd", "a\nb\nC\nd", "  b\n- c\n+ C"),
        ("a b", "a  b", "- 'a b'\n+ 'a  b'"),
        ("x" * 500 + "old", "x" * 500 + "new", f"- …{'x' * 60}old\n+ …{'x' * 60}new"),
        ("", "\n".join("abcdefghijklmnopqr"), "".join(f"+ {c}\n" for c in "abcdefghijklmnop") + "  … 2 more lines"),
    ],
)
def test_the_changed_lines(before, now, lines):
    assert changed_lines(before, now) == lines
