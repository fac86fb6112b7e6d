"""Settings and errors as they may be stored: with no credential, and no file's data."""

import re
from typing import Any

from eval_core.capture.formats.media import placeholder
from eval_core.portable.shapes.fields import snake

_CREDENTIAL = re.compile(
    r"(^|_)(headers?|auth|authorization|authentication|token|key|key_id|apikey|secrets?|password|credentials?|cookies?"
    r"|connection_string)$"
)
_SCHEMAS = {"schema", "json_schema", "response_schema", "response_json_schema"}
_URL = re.compile(r"(\w+://)(?:[^/?#]*@)?([^/?#]*)")


def scrubbed(value: Any) -> Any:
    if isinstance(value, dict):
        return placeholder(value) or {
            name: item if snake(name) in _SCHEMAS else scrubbed(item)
            for name, item in value.items()
            if not _CREDENTIAL.search(snake(name))
        }
    if isinstance(value, list):
        return [scrubbed(item) for item in value]
    # An MCP server's address often has its key in the path or the query.
    return url[1] + url[2] if isinstance(value, str) and (url := _URL.match(value)) else value
