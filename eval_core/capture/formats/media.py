"""A few words in place of an image, a sound or a file."""

import re
from typing import Any

from eval_core.portable.shapes.fields import kind_of, snake, word

_KIND = re.compile(r"(?:input_|output_|computer_)?(image|screenshot|audio|video|file|document|inline)(?:_url|_data)?")
_HOLDERS = ("source", "image_url", "audio_url", "video_url", "input_audio", "file")
_DATA = ("data", "bytes", "file_data", "url", "image_url", "document_url", "file_url", "file_uri", "file_id")
_DATA_URL = re.compile(r"data:([\w.+/-]{0,60})[^,]{0,100},")


def placeholder(part: Any) -> str:
    """As in `[image/png, 4096 bytes]`. Empty if the part is no such thing."""
    if not isinstance(part, dict):
        return ""
    # Gemini and Bedrock tell a part by which field it has.
    for name, content in [(kind_of(part), part)] if "type" in part else part.items():
        if (kind := _KIND.fullmatch(snake(name))) and isinstance(content, dict):
            inner = next((content[key] for key in _HOLDERS if isinstance(content.get(key), dict)), content)
            if inner is not content or word(inner, *_DATA):
                return _described(kind[1], content, inner)
    return ""


def _described(kind: str, content: dict[str, Any], inner: dict[str, Any]) -> str:
    form = word(inner, "format") or word(content, "format")
    media_type = word(inner, "media_type", "mime_type") or (f"{kind}/{form}" if form else kind)
    if word(inner, "type") == "text":
        return f"[{media_type[:60]}, {len(word(inner, 'data').encode())} bytes]"
    if url := _DATA_URL.match(data := word(inner, *_DATA)):
        return encoded(url[1] or media_type, data[url.end() :])
    # An address may be signed, so it is left out.
    return encoded(media_type, data) if word(inner, "data", "bytes", "file_data") else f"[{media_type[:60]}]"


def encoded(media_type: str, base64: str) -> str:
    return f"[{media_type[:60]}, {len(base64.rstrip('=')) * 3 // 4} bytes]"


def without_media(result: Any) -> Any:
    """A tool's result may be a list of parts."""
    if isinstance(result, list):
        return [placeholder(part) or _without_ciphertext(part) for part in result]
    is_screenshot = isinstance(result, dict) and kind_of(result) == "computer_screenshot"
    return (is_screenshot and placeholder(result)) or result


def _without_ciphertext(part: Any) -> Any:
    if kind_of(part) != "web_search_result":
        return part
    return {name: value for name, value in part.items() if name != "encrypted_content"}
