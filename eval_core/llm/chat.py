"""Asking an OpenAI-compatible model."""

import asyncio
import os
import threading
from concurrent.futures import Future
from typing import Any

import requests
from requests.adapters import HTTPAdapter, Retry

from eval_core.model.suite import Judge
from eval_core.portable.failure import Failing

TIMEOUT_SECONDS = 120
DEFAULT_BASE_URL = "https://api.openai.com/v1"

# A provider's Retry-After may be a day, so it is not followed.
_RETRY = Retry(
    total=3,
    read=0,
    backoff_factor=0.5,
    status_forcelist=(408, 429, *range(500, 600)),
    allowed_methods=None,
    respect_retry_after_header=False,
    raise_on_status=False,
)


def ask(model: Judge, messages: list[dict[str, str]]) -> asyncio.Future[Any]:
    """The reply's content, or `Failing`. On a daemon thread, since an executor's would hold up Ctrl-C."""
    future: Future[Any] = Future()

    def work() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(_post(model, messages))
            except Failing as failing:
                future.set_exception(failing)
            except Exception as error:
                future.set_exception(Failing("error", "could not be asked", str(error)))

    threading.Thread(target=work, daemon=True).start()
    return asyncio.wrap_future(future)


def _post(model: Judge, messages: list[dict[str, str]]) -> Any:
    base_url = model.base_url or os.environ.get("OPENAI_BASE_URL") or DEFAULT_BASE_URL
    key = os.environ.get(model.api_key_env, "").strip()
    with requests.Session() as session:
        session.mount(base_url, HTTPAdapter(max_retries=_RETRY))
        response = session.post(
            f"{base_url.rstrip('/')}/chat/completions",
            json={"model": model.model, "messages": messages},
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=TIMEOUT_SECONDS,
        )
    if not response.ok:
        raise Failing("error", f"answered HTTP {response.status_code}", response.text, status=response.status_code)
    try:
        return response.json()["choices"][0]["message"]["content"]
    except (ValueError, LookupError, TypeError):
        raise Failing("error", "gave an unclear reply", response.text) from None
