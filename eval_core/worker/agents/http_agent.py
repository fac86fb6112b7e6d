"""An agent that is a running service."""

from __future__ import annotations

import json
import socket
import time
import urllib.request
from dataclasses import replace
from http.client import HTTPException, HTTPResponse
from typing import Any
from urllib.parse import urlsplit

from eval_core.portable.calls import Gaps
from eval_core.portable.failure import Failing
from eval_core.portable.http_body import body_of
from eval_core.portable.refusals import NOT_A_SERVICES_FAULT, from_status
from eval_core.portable.shapes.returned import Reply, read_output, read_result
from eval_core.portable.streams.assembly import read_stream
from eval_core.portable.streams.json_paths import reply_paths, value_at
from eval_core.portable.streams.splitting import cut_off
from eval_core.portable.values import MISSING, parsed
from eval_core.portable.wire import MAX_TRIAL_BYTES, Briefing
from eval_core.worker.agents import Adapter, Conversation

_BROKE_OFF = "closed the connection without a whole reply"
_PIECE_BYTES = 1 << 16


class HttpAgent(Adapter):
    def __init__(self, briefing: Briefing) -> None:
        self._agent, self._settings = briefing.agent, briefing.agent["http"]
        self._headers = {"Content-Type": "application/json", **self._settings.get("headers", {})}
        # Without the handlers that raise on errors and follow redirects, which would carry secret headers along.
        self._opener = urllib.request.OpenerDirector()
        for handler in (urllib.request.ProxyHandler, urllib.request.HTTPHandler, urllib.request.HTTPSHandler):
            self._opener.add_handler(handler())

    def wait_until_ready(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while problem := self._readiness_problem():
            if time.monotonic() > deadline:
                raise Failing("error", f"the agent's service was not ready within {seconds:g} s", problem)
            time.sleep(0.2)

    def _readiness_problem(self) -> str | None:
        try:
            if ready := self._settings.get("ready"):
                with self._opener.open(urllib.request.Request(ready, headers=self._headers), timeout=2) as response:
                    return None if response.status < 300 else f"{ready} answered HTTP {response.status}"
            url = urlsplit(self._settings["url"])
            if url.scheme not in urllib.request.getproxies() or urllib.request.proxy_bypass(url.netloc):
                socket.create_connection((url.hostname, url.port or (443 if url.scheme == "https" else 80)), 2).close()
        except (OSError, HTTPException) as error:
            return f"{ready or self._settings['url']}: {error}"
        return None

    def ask(self, prompt: Any, conversation: Conversation) -> Reply:
        template, history = self._settings.get("body", MISSING), conversation.history
        body = json.dumps(body_of(template, prompt, history, conversation.session, conversation.input)).encode()
        try:
            with self._opener.open(urllib.request.Request(self._settings["url"], body, self._headers)) as response:
                data, is_whole = _body_in(response)
        except (ConnectionResetError, HTTPException) as error:
            raise Failing("exception", _BROKE_OFF, str(error)) from None
        except OSError as error:
            raise Failing("outage", "the agent's service could not be reached", str(error)) from None
        text, content_type = data.decode(errors="replace"), response.headers.get_content_type()
        if response.status in NOT_A_SERVICES_FAULT:
            raise from_status(response.status, response.headers, "the agent's service", text)
        if response.status >= 300:
            raise Failing("exception", f"replied with HTTP {response.status}", text)
        since_prompt = conversation.since(prompt)
        # Read even if it broke off, since an error in it says why.
        streamed = read_stream(text, self._agent, since_prompt, content_type)
        if not is_whole:
            raise cut_off() if streamed else Failing("exception", _BROKE_OFF)
        return streamed or self._read(text, since_prompt)

    def _read(self, text: str, since_prompt: str | None) -> Reply:
        paths = reply_paths(self._settings)
        if not paths:
            return read_output(text, since_prompt)
        data = parsed(text)
        trace = {key: value_at(data, path) for key, path in paths.items()}
        # Usage is needed only by a check on tokens, which says so itself.
        if missing := [key for key in ("output", "tool_calls") if trace.get(key) is MISSING]:
            raise Failing("error", f"the reply has no field `{paths[missing[0]]}` (agent.http.{missing[0]})", text)
        whole = read_result(data, since_prompt)
        usage = None if trace.get("usage") is MISSING else trace.get("usage")
        picked = read_result({**trace, "tool_calls": trace.get("tool_calls") or [], "usage": usage})
        answer, calls, tokens = (picked if key in trace else whole for key in ("output", "tool_calls", "usage"))
        of_answer, of_calls, of_usage = (reply.gaps or Gaps() for reply in (answer, calls, tokens))
        gaps = replace(of_answer, calls=of_calls.calls, usage=of_usage.usage)
        return Reply(answer.output, calls.calls, tokens.usage, whole.model_calls, None if gaps == Gaps() else gaps)


def _body_in(response: HTTPResponse) -> tuple[bytearray, bool]:
    """As much as came, and whether that is all of it."""
    data = bytearray()
    try:
        while piece := response.read1(_PIECE_BYTES):
            data += piece
            if len(data) > MAX_TRIAL_BYTES:
                raise Failing("exception", f"replied with more than {MAX_TRIAL_BYTES >> 20} MB")
    except (ConnectionResetError, HTTPException):
        return data, False
    return data, not response.length
