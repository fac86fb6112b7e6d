"""The forms in which a secret turns up in text."""

import base64
import json
import re
from collections.abc import Iterator
from urllib.parse import quote, quote_plus

from eval_core.model.text import printable

_NEEDS_NO_ESCAPE = re.compile(r"[\w.-]*", re.ASCII)
_STRINGS_WITHIN_STRINGS = 3
# Any shorter, and it would turn up by chance in images and other encoded data.
_SHORTEST_BASE64 = 7
_URL_SAFE = str.maketrans("+/", "-_")
_HTML = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&#x27;"})


def escaped(secret: str) -> set[str]:
    """As it is, and as JSON, a repr, a URL, HTML and our own messages have it."""
    if _NEEDS_NO_ESCAPE.fullmatch(secret):
        return {secret}
    raw = secret.encode(errors="replace")
    in_json = json.dumps(secret, ensure_ascii=False)[1:-1]
    forms = {
        secret,
        repr(raw)[2:-1],
        in_json.replace("/", "\\/"),  # PHP
        re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", in_json),  # Go
    }
    for _ in range(_STRINGS_WITHIN_STRINGS):
        forms |= {quoted for form in forms for quoted in _in_string(form)}
    in_url = {quote(raw, safe=""), quote(raw), quote(raw, safe="!'()*"), quote_plus(raw)}
    in_url |= {re.sub("%..", lambda found: found[0].lower(), form) for form in in_url}
    return {*forms, *in_url, secret.translate(_HTML), printable(secret).replace("\n", " ")}


def _in_string(text: str) -> set[str]:
    among_both_quotes = repr(f'"{text}')[2:-1]
    return {json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1], repr(text)[1:-1], among_both_quotes}


def in_base64(secret: str) -> set[str]:
    """Alone, or at any offset in something longer, as a password is in a Basic header."""
    forms = {form for form in _encodings(secret.encode(errors="replace")) if len(form) >= _SHORTEST_BASE64}
    return forms | {form.translate(_URL_SAFE) for form in forms}


def _encodings(raw: bytes) -> Iterator[str]:
    yield base64.b64encode(raw).decode().rstrip("=")
    for offset in range(3):
        # The characters at either end also hold bits of what stands beside the secret.
        first, last = (offset * 8 + 5) // 6, (offset + len(raw)) * 8 // 6
        yield base64.b64encode(bytes(offset) + raw).decode()[first:last]
