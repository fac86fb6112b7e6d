"""Reads the requests and responses of providers' APIs. Nothing here raises, whatever the bytes."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from eval_core.capture.exchange import Received, Sent
from eval_core.capture.formats.asking import with_request
from eval_core.capture.formats.bodies import NotRead, events_in, loaded, readable_encodings, unpacked
from eval_core.capture.formats.complaints import error_in, failure_in, refused
from eval_core.capture.formats.endpoints import api_of, is_harmless, is_telemetry, model_in
from eval_core.capture.formats.metering import billed_apart, embedded_in, has_several_models, stated_cost, usage_in
from eval_core.capture.formats.replies import read_response
from eval_core.llm.prices import cost_of
from eval_core.model.model_call import Api, Message, ModelCall
from eval_core.model.suite import Price
from eval_core.portable.failure import Failure
from eval_core.portable.shapes.fields import MISSHAPEN, word
from eval_core.portable.streams.joining import Joined, join

__all__ = ["api_of", "failure_in", "is_harmless", "is_telemetry", "read_call", "readable_encodings"]

_CUT_SHORT = "an end that was cut off"
# Groq answers with this error if the model's own call does not fit the tool.
_GROQ_REFUSAL = "tool_use_failed"
_REFUSED_CALL = "a tool call that the provider refused"


def read_call(sent: Sent, received: Received | None, prices: Mapping[str, Price] | None = None) -> ModelCall:
    """`received` is None if no response came. Whether a hang-up is a `failure` is left to the caller."""
    api = api_of(sent.method, sent.target)
    call = ModelCall(api, str(sent.address), model_in(sent.target) or None, status=received and received.status)
    call = _with_request(call, sent) if api else call
    if received is None:
        return call
    if not 200 <= received.status < 300:
        failure, complaint = refused(received) if received.status >= 400 else (None, "")
        unread = _REFUSED_CALL if _GROQ_REFUSAL.encode() in received.body else ""
        return replace(call, failure=failure, complaint=complaint, unread=unread)
    if api is None:
        return replace(call, unread="a format that is not known")
    try:
        joined = _joined(api, received)
        call = _with_response(call, api, joined, received)
        return replace(call, cost=_cost(call, sent, joined.response, prices))
    except (NotRead, *MISSHAPEN) as error:
        unread = str(error) if isinstance(error, NotRead) else "a shape that is not its API's"
        return replace(call, unread="" if api == "embeddings" else unread)


def _cost(call: ModelCall, sent: Sent, response: dict[str, Any], prices: Mapping[str, Price] | None) -> float | None:
    if has_several_models(response):
        return None
    url = f"https://{sent.address.host}{sent.target.partition('?')[0]}"
    tier = word(response, "service_tier")
    cost = cost_of((call.served_by, call.model), call.usage, prices, url, billed_apart(response), tier)
    return stated_cost(response) if cost is None and call.usage else cost


def _with_request(call: ModelCall, sent: Sent) -> ModelCall:
    try:
        request = loaded(unpacked(sent.body, sent.headers))
        if isinstance(request, dict):
            return with_request(call, request)
    except (NotRead, *MISSHAPEN):
        pass
    return replace(call, unread="" if call.api == "embeddings" else "a request that could not be read")


def _joined(api: Api, received: Received) -> Joined:
    body = unpacked(received.body, received.headers)
    events = events_in(body, received.headers.get("content-type", "").lower())
    if events is not None:
        return join(api, events)
    response: Any = loaded(body)
    if not isinstance(response, dict):
        raise NotRead("a body that could not be read as JSON" if received.is_whole else _CUT_SHORT)
    return Joined(response, is_complete=True)


def _with_response(call: ModelCall, api: Api, joined: Joined, received: Received) -> ModelCall:
    response = joined.response
    error = error_in(response)
    is_foreign = bool(joined.unread) and not joined.pieces
    if error is None and received.is_whole and not joined.is_complete and not is_foreign:
        error = Failure("outage", "the provider's stream ended early"), ""
    failure, complaint = error or (None, "")
    served_by = word(response, "model", "model_version") or None
    call = replace(call, served_by=served_by, failure=failure, complaint=complaint)
    if api == "embeddings":
        return replace(call, usage=embedded_in(response, received.headers))

    said = read_response(api, response)
    earlier = {asked.id for message in call.messages for asked in message.calls if asked.id}
    if any(result.call_id not in earlier for result in said.results):
        said.may_hide_calls("a tool's result without its call")
    is_only_error = error is not None and not (joined.pieces or said.text or said.asked)
    gaps = (
        joined.unread,
        "" if joined.is_complete or error else _CUT_SHORT,
        _REFUSED_CALL if word(response.get("error"), "code") == _GROQ_REFUSAL else "",
        "" if is_only_error else said.calls_gap,
    )
    return replace(
        call,
        reply=None if is_only_error else Message("assistant", said.text, tuple(said.asked)),
        usage=usage_in(response) if joined.is_complete else None,  # the counts so far are not the counts
        unread=next(filter(None, gaps), call.unread),
    )
