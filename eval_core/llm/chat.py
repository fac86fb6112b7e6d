"""Asking an OpenAI-compatible model."""

import asyncio
import os
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from weakref import WeakSet

import requests
from requests.adapters import HTTPAdapter, Retry

from eval_core.llm.endpoint import DEFAULT_BASE_URL, Endpoint, endpoint_of
from eval_core.llm.pace import LONGEST_WAIT_SECONDS, Pace, pace_for
from eval_core.model.suite import Judge
from eval_core.portable.failure import Failing, Failure
from eval_core.portable.refusals import Refusal, from_refusal, is_throttle

TIMEOUT_SECONDS = 120
BACKOFF_SECONDS = (0, 1, 2)

_NONE: Mapping[str, str] = {}
_RECONNECT = Retry(total=3, read=0, backoff_factor=0.5, allowed_methods=None, respect_retry_after_header=False)
# Waiting as asked did not help with these, so later requests do not wait until one gets through.
_HOPELESS: WeakSet[Pace] = WeakSet()


async def ask(model: Judge, messages: list[dict[str, str]], in_file: Mapping[str, str] = _NONE) -> requests.Response:
    """Neither `temperature` nor `response_format` is sent, since many models refuse them."""
    base_url, key = _address_and_key(model, in_file)
    body = {"model": model.model, "messages": messages}
    pace = pace_for(base_url, model.model)
    for backoff in (*BACKOFF_SECONDS, None):
        response = await pace.send(lambda: _post_aside(base_url, model, key, body), _throttle_in)
        if (outage := _outage_in(response)) is None:
            _HOPELESS.discard(pace)
            break
        # The pace has already resent a throttled request, but gives up early on a first one that is told to wait long.
        wait = outage.retry_after or (None if is_throttle(outage) else backoff)
        if backoff is None and outage.retry_after:
            _HOPELESS.add(pace)
        if backoff is None or wait is None or wait > LONGEST_WAIT_SECONDS or (outage.retry_after and pace in _HOPELESS):
            break
        await asyncio.sleep(wait)
    return response


def _address_and_key(model: Judge, in_file: Mapping[str, str]) -> tuple[str, str]:
    """`agent.env_file` may hold the key. It never says where to send one, or a change could pick its judge."""
    base_url = model.base_url or os.environ.get("OPENAI_BASE_URL")
    exported, filed = (variables.get(model.api_key_env, "").strip() for variables in (os.environ, in_file))
    other_url = in_file.get("OPENAI_BASE_URL", "").rstrip("/") not in ("", DEFAULT_BASE_URL)
    if other_url and not (base_url or exported):
        cause = "does not take `OPENAI_BASE_URL` from `agent.env_file`"
        raise Failing("error", f"{cause}; put its address in `judge.base_url`")
    return base_url or DEFAULT_BASE_URL, exported or filed


def content_of(response: requests.Response, key_variable: str) -> str:
    if (status := response.status_code) >= 300:
        sent = (response.history or [response])[0].request.headers
        summary = f"answered HTTP {status}"
        if status in (401, 403) and "Authorization" not in sent and "api-key" not in sent:
            summary += f", and `{key_variable}` is not set"
        raise Failing("outage" if _outage_in(response) else "error", summary, response.text, status=status)
    try:
        choice = response.json()["choices"][0]
        # What was cut off may be thinking, with a ruling that it had yet to take back.
        if (ending := choice.get("finish_reason")) in ("length", "content_filter"):
            raise Failing("error", "was stopped before the end of its reply", ending)
        content = choice["message"]["content"] or ""
        if isinstance(content, str):
            return content
        return "".join(part["text"] for part in content if part.get("type", "text") in ("text", "output_text"))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise Failing("error", "gave an unclear reply", response.text) from None


def _outage_in(response: requests.Response) -> Failure | None:
    failure = None if response.ok else from_refusal(Refusal(response.status_code, "", response.text, response.headers))
    return failure if failure and failure.kind == "outage" else None


def _throttle_in(response: requests.Response) -> Failure | None:
    return failure if (failure := _outage_in(response)) and is_throttle(failure) else None


def _post_aside(base_url: str, model: Judge, key: str, body: object) -> asyncio.Future[requests.Response]:
    """On a daemon thread, since an executor's would hold up Ctrl-C."""
    future: Future[requests.Response] = Future()

    def work() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(_post(endpoint_of(base_url, model.model, key), body))
            except Exception as error:
                is_down = isinstance(error, requests.ConnectionError | requests.Timeout)
                future.set_exception(Failing("outage" if is_down else "error", "could not be asked", str(error)))

    threading.Thread(target=work, daemon=True).start()
    return asyncio.wrap_future(future)


def _post(endpoint: Endpoint, body: object) -> requests.Response:
    # On a redirect to another host, requests drops `Authorization` but would pass on any other header.
    may_redirect = "api-key" not in endpoint.headers
    with requests.Session() as session:
        session.mount(endpoint.url, HTTPAdapter(max_retries=_RECONNECT))
        return session.post(
            endpoint.url, json=body, headers=endpoint.headers, timeout=TIMEOUT_SECONDS, allow_redirects=may_redirect
        )
