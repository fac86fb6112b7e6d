"""A request as one text, less only what cannot change the model's reply. What is not known to be such counts."""

import hashlib
import re
from collections.abc import Container, Iterable, Iterator
from typing import Any
from urllib.parse import parse_qsl, urlencode

import msgspec

from eval_core.capture.destinations import LOOPBACK
from eval_core.capture.exchange import Sent
from eval_core.capture.formats.bodies import NotRead, loaded, unpacked
from eval_core.capture.formats.scrubbing import scrubbed

_CREDENTIAL = re.compile(
    r"(x-)?(goog-|auth-|access[-_])?(authorization|cookie|key|api[-_]?key|token|code|sig)|.*-subscription-key", re.I
)
_SCHEMES = ("bearer", "basic", "token", "api-key", "aws4-hmac-sha256")
# What an unset variable becomes in a text.
_BLANKS = ("", "none", "null", "undefined")
# A client's own timeout does count: the replay would never meet it.
_IDLE_HEADER = re.compile(
    r"host|accept(-encoding|-language)?|connection|keep-alive|proxy-.*|content-(length|encoding)|transfer-encoding|te"
    r"|expect|upgrade|http2-settings|sec-fetch-.*|(x-)?(\w+-)?user-agent|x-stainless-(?!.*timeout).*|x-goog-api-client"
    r"|x-amz-(date|security-token|content-sha256)|amz-sdk-.*|x-amzn-trace-id|idempotency-key|.*(request|correlation)-id"
    r"|traceparent|tracestate|baggage|sentry-trace|b3|x-b3-.*|x-datadog-.*|x-cloud-trace-context|langsmith-trace"
    r"|openai-(organization|project)|x-goog-user-project"
)
_SHOWN_HEADER = re.compile(r"content-type|.*-(beta|version|timeout)")
# Gateways may route on these, so they are idle only at the providers' own hosts.
_FIRST_PARTY = re.compile(r"(.*\.)?api\.openai\.com|.*\.openai\.azure\.com|api\.anthropic\.com")
_LABELS = ("prompt_cache_key", "user", "safety_identifier", "metadata")
_FIRST_EPHEMERAL_PORT = 32_768

_HISTORIES = ("messages", "input", "contents")
_HOLDERS = ["tool_calls", "content", "parts", "toolUse", "toolResult"]
_HOLDERS += ["functionCall", "functionResponse", "function_call", "function_response"]
_DESCRIBING = {"function", "input_schema", "functionDeclarations", "function_declarations", "tools", "strict"}
_ID_FIELDS = ("id", "call_id", "tool_call_id", "tool_use_id", "toolUseId")
_ISSUED = re.compile(rb'"(?:id|call_id|toolUseId)":\s*"([^"]+)"')

_encode = msgspec.json.Encoder().encode


def ids_in(bodies: Iterable[bytes]) -> set[str]:
    """Those that these responses issued."""
    return {found.decode(errors="replace") for body in bodies for found in set(_ISSUED.findall(body))}


def canonical(sent: Sent, issued: Container[str], keys: Container[str]) -> str:
    """Its address, its headers, an empty line and its body. It holds no credential. `keys` are those in variables."""
    return "\n".join([f"{sent.method} {_address(sent, keys)}", *sorted(_headers(sent, keys)), "", _body(sent, issued)])


def _address(sent: Sent, keys: Container[str]) -> str:
    host, port = sent.address
    path, _, query = sent.target.partition("?")
    fields = [(name, _form_of(text, keys) if _CREDENTIAL.fullmatch(name) else text) for name, text in parse_qsl(query)]
    query = urlencode(fields)
    is_ephemeral = host in LOOPBACK and port >= _FIRST_EPHEMERAL_PORT
    return f"{'localhost' if is_ephemeral else sent.address}{path}{'?' if query else ''}{query}"


def _headers(sent: Sent, keys: Container[str]) -> Iterator[str]:
    for name, value in sent.headers.items():
        if _IDLE_HEADER.fullmatch(name):
            continue
        if _CREDENTIAL.fullmatch(name) or value.rpartition(" ")[2] in keys:
            yield f"{name}: {_form_of(value, keys)}"
        elif _SHOWN_HEADER.fullmatch(name):
            yield f"{name}: {value}"
        else:
            yield f"{name}: {_digest(value.encode())}"


def _form_of(credential: str, keys: Container[str]) -> str:
    """A provider would refuse another scheme, or the default that stands in for a misspelt variable."""
    words = credential.split()
    scheme = [words.pop(0).lower()] if words and words[0].lower() in _SCHEMES else []
    key = "".join(words)
    return "-".join([*scheme, "blank" if key.lower() in _BLANKS else "variable" if key in keys else "other"])


def _body(sent: Sent, issued: Container[str]) -> str:
    try:
        body = loaded(unpacked(sent.body, sent.headers))
    except NotRead:
        body = None
    if not isinstance(body, dict):
        return _digest(sent.body) if sent.body else ""
    if _FIRST_PARTY.fullmatch(sent.address.host):
        body |= {key: _shape(body[key]) for key in _LABELS if key in body}
    body |= {key: _without_credentials(value) for key, value in body.items() if key not in (*_HISTORIES, *_LABELS)}
    invented: dict[str, str] = {}
    for holder in _holders([body.get(key) for key in _HISTORIES]):
        for field in holder.keys() & _ID_FIELDS:
            if isinstance(identity := holder[field], str) and identity and identity not in issued:
                holder[field] = invented.setdefault(identity, f"⟨id {len(invented) + 1} of length {len(identity)}⟩")
    # Only these are sorted: the order of a schema's keys is the order in which the model writes them.
    return _encode(dict(sorted(body.items()))).decode()


def _without_credentials(setting: Any) -> Any:
    """Such as an MCP server's. They still count, by their digest. A function's parameters may have any name."""
    if isinstance(setting, list):
        return list(map(_without_credentials, setting))
    if not isinstance(setting, dict) or not _DESCRIBING.isdisjoint(setting) or (clean := scrubbed(setting)) == setting:
        return setting
    return clean | {"⟨withheld⟩": _digest(_encode(setting))} if isinstance(clean, dict) else setting


def _holders(value: Any) -> Iterator[dict[str, Any]]:
    """The messages and their parts, but not the arguments or results within, whose ids are data."""
    if isinstance(value, list):
        for item in value:
            yield from _holders(item)
    elif isinstance(value, dict):
        yield value
        is_result = "toolUseId" in value or "tool_use_id" in value or "tool_call_id" in value
        for key in () if is_result else _HOLDERS:
            if key in value:
                yield from _holders(value[key])


def _shape(value: Any) -> Any:
    """The provider would refuse another type."""
    return {key: _shape(item) for key, item in value.items()} if isinstance(value, dict) else type(value).__name__


def _digest(data: bytes) -> str:
    return f"⟨{hashlib.sha256(data).hexdigest()[:12]}⟩"
