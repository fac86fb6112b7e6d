"""What a request to a model's host is for, told by its method and path alone."""

import re
from urllib.parse import unquote

from eval_core.model.model_call import Api

_APIS: dict[Api, re.Pattern[str]] = {
    "chat": re.compile(r"/chat/completions$"),
    "responses": re.compile(r"/responses(/compact)?$"),
    "anthropic": re.compile(
        r"(^|/v1|/anthropic)/messages$|/publishers/anthropic/models/(?!count-tokens)[^/]+:(rawPredict|streamRawPredict)$"
        r"|/model/.*anthropic\.[^/]+/invoke(-with-response-stream)?$"
    ),
    "gemini": re.compile(r":(generateContent|streamGenerateContent)$"),
    "bedrock": re.compile(r"/model/.+/converse(-stream)?$"),
    "embeddings": re.compile(
        r"/embeddings$|/api/embed$|:(embedContent|batchEmbedContents)$|/models/[^/]*embedding[^/]*:predict$"
        r"|/model/.*[.-]embed[^/]*/invoke$"
    ),
}
_MODEL = re.compile(r"/(?:models|deployments)/([^/:]+)|/((?:tunedModels|endpoints)/[^/:]+):|/model/(.+)/[a-z-]+$")
_TELEMETRY = re.compile(r"/v1/traces/ingest$|/api/event_logging(/v\d+)?/batch$")
_FREE = {
    "GET": re.compile(
        r"^$|/models(/[^/]+){0,2}$|/deployments$|/model/info$|/api/(tags|version|ps)$|/health(/\w+)?$|^/props$"
        r"|/v1(beta)?/files(/[^/]+(/content)?)?$"
    ),
    "POST": re.compile(
        r"/messages/count_tokens$|/responses/input_tokens$|:(countTokens|computeTokens)$|/count-tokens(:rawPredict)?$"
        r"|/(de)?tokenize$|/moderations$|/api/show$|/v1(beta)?/files$"
    ),
}


def api_of(method: str, target: str) -> Api | None:
    path = _path(target)
    return next((api for api, pattern in _APIS.items() if pattern.search(path)), None) if method == "POST" else None


def is_harmless(method: str, target: str) -> bool:
    """Whether it is surely no model call, and costs nothing. Fetching a stored response is not: it may hold calls."""
    if method in ("HEAD", "OPTIONS", "DELETE") or is_telemetry(method, target):
        return True
    return method in _FREE and bool(_FREE[method].search(_path(target)))


def is_telemetry(method: str, target: str) -> bool:
    """Whether nothing that the agent does depends on the reply."""
    return method == "POST" and bool(_TELEMETRY.search(_path(target)))


def model_in(target: str) -> str:
    found = _MODEL.search(_path(target))
    return "".join(found.groups("")) if found else ""


def _path(target: str) -> str:
    return unquote(target.partition("?")[0]).rstrip("/")
