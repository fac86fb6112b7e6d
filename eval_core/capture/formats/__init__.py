"""Reads the requests and responses of providers' APIs. Nothing here raises, whatever the bytes."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from eval_core.capture.exchange import Received, Sent
from eval_core.capture.formats.asking import with_request
from eval_core.capture.formats.bodies import NotRead, events_in, loaded, readable_encodings, unpacked
from eval_core.capture.formats.complaints import error_in, failure_in, refused
from eval_core.capture.formats.endpoints import api_of, is_harmless, is_telemetry, model_in
from eval_core.capture.formats.joining import Joined, join
from eval_core.capture.formats.metering import billed_apart, embedded_in, usage_in
from eval_core.capture.formats.replies import read_response
from eval_core.llm.prices import cost_of
from eval_core.model.model_call import Api, Message, ModelCall
from eval_core.model.suite import Price
from eval_core.portable.failure import Failure
from eval_core.portable.shapes.fields import word

__all__ = ["api_of", "failure_in", "is_harmless", "is_telemetry", "read_call", "readable_encodings"]

# What the readers raise where JSON has another shape than its API's.
_MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError, RecursionError)
_CUT_SHORT = "an end that was cut off"


def read_call(sent: Sent, received: Received | None, prices: Mapping[str, Price] | None = None) -> ModelCall:
    """`received` is None if no response came. Whether a hang-up is a `failure` is left to the caller."""
    api = api_of(sent.method, sent.target)
    call = ModelCall(api, str(sent.address), model_in(sent.target) or None, status=received and received.status)
    call = _with_request(call, sent) if api else call
    if received is None:
        return call
    if not 200 <= received.status < 300:
        failure, complaint = refused(received) if received.status >= 400 else (None, "")
        # Groq refuses a request if the model's own call does not fit the tool.
        unread = "a tool call that the provider refused" if b"tool_use_failed" in received.body else ""
        return replace(call, failure=failure, complaint=complaint, unread=unread)
    if api is None:
        return replace(call, unread="a format that is not known")
    try:
        joined = _joined(api, received)
        call = _with_response(call, api, joined, received.is_whole)
    except (NotRead, *_MISSHAPEN) as error:
        unread = str(error) if isinstance(error, NotRead) else "a shape that is not its API's"
        return replace(call, unread="" if api == "embeddings" else unread)
    url = f"https://{sent.address.host}{sent.target.partition('?')[0]}"
    tier = word(joined.response, "service_tier")
    cost = cost_of((call.served_by, call.model), call.usage, prices, url, billed_apart(joined.response), tier)
    return replace(call, cost=cost)


def _with_request(call: ModelCall, sent: Sent) -> ModelCall:
    try:
        request = loaded(unpacked(sent.body, sent.headers))
        if isinstance(request, dict):
            return with_request(call, request)
    except (NotRead, *_MISSHAPEN):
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


def _with_response(call: ModelCall, api: Api, joined: Joined, is_whole: bool) -> ModelCall:
    response = joined.response
    error = error_in(response)
    if error is None and is_whole and not joined.is_complete and not joined.unread:
        error = Failure("outage", "the provider's stream ended early"), ""
    failure, complaint = error or (None, "")
    served_by = word(response, "model", "model_version") or None
    call = replace(call, served_by=served_by, failure=failure, complaint=complaint)
    if api == "embeddings":
        return replace(call, usage=embedded_in(response))

    said = read_response(api, response)
    earlier = {asked.id for message in call.messages for asked in message.calls if asked.id}
    if any(result.call_id not in earlier for result in said.results):
        said.may_hide_calls("a tool's result without its call")
    is_empty = error is not None and not said.text and not said.asked
    cut_short = "" if joined.is_complete or error else _CUT_SHORT
    return replace(
        call,
        reply=None if is_empty else Message("assistant", said.text, tuple(said.asked)),
        # The counts so far are not the counts.
        usage=usage_in(response) if joined.is_complete else None,
        unread=joined.unread or cut_short or (said.calls_gap if not is_empty or joined.pieces else "") or call.unread,
    )
