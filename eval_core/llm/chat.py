"""Asking an OpenAI-compatible model."""

import asyncio
import os
import threading
from concurrent.futures import Future
from typing import Any

import requests
from requests.adapters import HTTPAdapter, Retry

from eval_core.llm.pace import pace_for
from eval_core.model.suite import Judge
from eval_core.portable.failure import Failing, Failure
from eval_core.portable.refusals import Refusal, from_refusal, is_throttle

TIMEOUT_SECONDS = 120
DEFAULT_BASE_URL = "https://api.openai.com/v1"

# A provider's Retry-After may be a day, so it is not followed here. A 429 is left to the `Pace`.
_RETRY = Retry(
    total=3,
    read=0,
    backoff_factor=0.5,
    status_forcelist=(408, *range(500, 600)),
    allowed_methods=None,
    respect_retry_after_header=False,
    raise_on_status=False,
)

# A job has one event loop, so its two sides share these. Providers limit each model separately.


async def ask(model: Judge, messages: list[dict[str, str]]) -> requests.Response:
    base_url = model.base_url or os.environ.get("OPENAI_BASE_URL") or DEFAULT_BASE_URL
    pace = pace_for(base_url, model.model)
    return await pace.send(lambda: _post_aside(base_url, model, messages), _throttle_in)


def content_of(response: requests.Response) -> Any:
    if not response.ok:
        raise Failing("error", f"answered HTTP {response.status_code}", response.text, status=response.status_code)
    try:
        return response.json()["choices"][0]["message"]["content"]
    except (ValueError, LookupError, TypeError, RecursionError):
        raise Failing("error", "gave an unclear reply", response.text) from None


def _throttle_in(response: requests.Response) -> Failure | None:
    failure = None if response.ok else from_refusal(Refusal(response.status_code, "", response.text, response.headers))
    return failure if failure and is_throttle(failure) else None


def _post_aside(base_url: str, model: Judge, messages: list[dict[str, str]]) -> asyncio.Future[requests.Response]:
    """On a daemon thread, since an executor's would hold up Ctrl-C."""
    future: Future[requests.Response] = Future()

    def work() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(_post(base_url, model, messages))
            except Exception as error:
                future.set_exception(Failing("error", "could not be asked", str(error)))

    threading.Thread(target=work, daemon=True).start()
    return asyncio.wrap_future(future)


def _post(base_url: str, model: Judge, messages: list[dict[str, str]]) -> requests.Response:
    key = os.environ.get(model.api_key_env, "").strip()
    with requests.Session() as session:
        session.mount(base_url, HTTPAdapter(max_retries=_RETRY))
        return session.post(
            f"{base_url.rstrip('/')}/chat/completions",
            json={"model": model.model, "messages": messages},
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=TIMEOUT_SECONDS,
        )
