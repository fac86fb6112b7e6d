"""What one exception of a client library says, read without importing any such library."""

from __future__ import annotations

import re
import traceback
from typing import Any

from eval_core.portable.refusals import Refusal

_MOST_TEXT = 4000
# These have a `status_code` too, but it is the one that the agent's own web handler would answer with.
_WEB_FRAMEWORKS = {"starlette", "fastapi"}
_WITH_STATUS_OR_CODE = {"HTTPError", "APIError", "GoogleAPICallError", "ClientResponseError"}

_UNREACHABLE = {"APIConnectionError", "ConnectError", "ConnectTimeout", "ConnectionRefusedError", "gaierror"}
_UNREACHABLE |= {"EndpointConnectionError", "requests.ConnectionError", "botocore.ConnectionError"}
_UNREACHABLE |= {"aiohttp.ClientConnectorError", "httpx.ProxyError", "urllib3.NewConnectionError"}
_TIMED_OUT = {"APITimeoutError", "httpx.ReadTimeout", "httpx.WriteTimeout", "requests.ReadTimeout"}
_TIMED_OUT |= {"urllib3.ReadTimeoutError", "botocore.ReadTimeoutError", "aiohttp.ServerTimeoutError"}
_BROKEN = {"RemoteProtocolError", "RemoteDisconnected", "httpx.NetworkError", "http.IncompleteRead"}
_BROKEN |= {"requests.ChunkedEncodingError", "urllib3.ProtocolError", "aiohttp.ClientPayloadError"}
_BROKEN |= {"aiohttp.ServerDisconnectedError", "aiohttp.ClientOSError", "aiohttp.ClientConnectionResetError"}
_BROKEN |= {"botocore.ConnectionClosedError", "botocore.ResponseStreamingError", "botocore.IncompleteReadError"}

_HTTP_CLIENT = re.compile(r"/(http/client|aiohttp/\w+)\.py$")
_SOCKET_CODE = re.compile(r"/(http/client|aiohttp/\w+|socket|ssl)\.py$")
# The Responses API fails a stream with an event, of which frameworks keep only the text.
_FAILED_RESPONSE = re.compile(
    r"(?:^|ResponseError\(code='|terminal event `error`\. code=)"
    r"(server_error|server_is_overloaded|rate_limit_exceeded|insufficient_quota)[':;]"
)


def kinds_of(error: BaseException) -> set[str]:
    """Its classes, each also as `package.Class`: a name such as `ReadError` means other things elsewhere."""
    kinds = set()
    for kind in type(error).__mro__:
        package = str(kind.__module__).partition(".")[0]
        kinds |= {kind.__name__, package, f"{re.sub('^http(x|core)2?$', 'httpx', package)}.{kind.__name__}"}
    return kinds


def connection_trouble(error: BaseException) -> str | None:
    kinds = kinds_of(error)
    if kinds & _TIMED_OUT or (kinds & {"TimeoutError", "socket.timeout"} and _is_from_http_client(error)):
        return "the provider did not answer in time"
    if kinds & _UNREACHABLE:
        return "the provider could not be reached"
    if kinds & _BROKEN or (kinds & {"ConnectionError", "SSLEOFError"} and _is_from_http_client(error)):
        return "the connection to the provider broke"
    return None


def _is_from_http_client(error: BaseException) -> bool:
    """Python's own exceptions also come from the agent's deadlines, pipes and sockets."""
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
    return any(map(_HTTP_CLIENT.search, files)) and bool(_SOCKET_CODE.search(files[-1]))


def refusal_in(error: BaseException) -> Refusal | None:
    kinds, response = kinds_of(error), attribute(error, "response")
    if kinds & _WEB_FRAMEWORKS:
        return None
    if "botocore.ClientError" in kinds:
        metadata = _field(response, "ResponseMetadata")
        code = str(_field(response, "Error", "Code") or "")
        status = None if "EventStreamError" in kinds else _error_status([_field(metadata, "HTTPStatusCode"), 400])
        return Refusal(status, code, text_of(error), _field(metadata, "HTTPHeaders"))

    candidates = [attribute(error, "status_code"), attribute(response, "status_code")]
    if kinds & _WITH_STATUS_OR_CODE:
        candidates += [attribute(error, "status"), attribute(error, "code")]
    status, body = _error_status(candidates), attribute(error, "body")
    is_in_stream = "APIError" in kinds and isinstance(body, (dict, str)) and attribute(error, "request") is not None
    if status is None and not is_in_stream:
        failed = _FAILED_RESPONSE.search(text_of(error))
        return Refusal(None, failed[1], failed[1], None) if failed else None
    details = _field(body, "error") or body
    code = " ".join(str(_field(details, name) or "") for name in ("type", "code"))
    headers = attribute(error if response is None else response, "headers")
    return Refusal(status, code, f"{code} {text_of(error)} {_reply_text(error, response, status)}", headers)


def _error_status(candidates: list[Any]) -> int | None:
    numbers = [int(found) for found in candidates if isinstance(found, int) or re.fullmatch(r"\d{3}", str(found))]
    return next((number for number in numbers if 400 <= number < 600), None)


def _reply_text(error: BaseException, response: Any, status: int | None) -> str:
    """Plain HTTP clients leave the body out of their message. Only these statuses can mean several things."""
    if status not in (400, 429):
        return ""
    try:
        is_unread = "urllib.HTTPError" in kinds_of(error)
        content = attribute(error, "read")(_MOST_TEXT) if is_unread else response._content
        return str(content[:_MOST_TEXT].decode(errors="replace"))
    except Exception:
        return ""


def _field(data: Any, *path: str) -> Any:
    for name in path:
        data = data.get(name) if isinstance(data, dict) else None
    return data


def attribute(owner: Any, name: str) -> Any:
    """Some are properties that raise until the client has set them."""
    try:
        return getattr(owner, name, None)
    except Exception:
        return None


def text_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return ""
