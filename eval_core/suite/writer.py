"""Cases as YAML that is pleasant to edit, and that the literal loader reads back exactly.

PyYAML's emitter writes no comments, quotes by other rules than ours, and takes seconds for 10,000 cases.
"""

import json
import math
import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any

from eval_core.model.text import printable

WIDTH = 116
_LONGEST_SIMPLE_KEY = 250  # YAML allows 1,024 bytes

_NEEDS_ESCAPE = re.compile(
    "[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff]"
)
# Editors read YAML by its own rules, so what they would take for a date or a truth value is quoted too.
_STARTS_AS_TEXT = re.compile(r"[^\W\d]|[$(/^\\]|\d+ [^\W\d]")
_KEYWORDS = {"true", "false", "null", "yes", "no", "on", "off", "y", "n"}
_FLOW_SIGNS = re.compile(r"[,:?\[\]{}]")


def case_text(case: Mapping[str, Any], remarks: Iterable[str] = (), indent: int = 0) -> str:
    """One item of a list of cases, whose dash stands at `indent`. The case is JSON data, with the suite file's keys.

    The remarks become comments at its end.
    """
    margin = " " * (indent + 2)
    lines: list[str] = []
    _add_mapping(case, margin, lines)
    lines[0] = f"{margin[2:]}- {lines[0][len(margin) :]}"
    return "\n".join([*lines, *(comment(remark, len(margin)) for remark in remarks), ""])


def comment(text: str, indent: int = 0) -> str:
    lines = printable(text).replace("\ufeff", "").split("\n")
    return "\n".join([f"{' ' * indent}# {line}".rstrip() for line in lines])


def _add_mapping(mapping: Mapping[str, Any], margin: str, lines: list[str]) -> None:
    for key, value in mapping.items():
        name = _key(key)
        if len(name) > _LONGEST_SIMPLE_KEY:
            lines.append(f"{margin}? {name}")
            name = ""
        _add_value(f"{margin}{name}:", value, margin + "  ", lines)


def _add_value(lead: str, value: Any, margin: str, lines: list[str]) -> None:
    """`lead` is the key or dash before it, and `margin` is for the lines below that."""
    room = WIDTH - len(lead) - 1
    if isinstance(value, str):
        lines.append(f"{lead} {_text(value, room, margin)}")
    elif (line := _one_line(value, room)) is not None:
        lines.append(f"{lead} {line}")
    else:
        first = len(lines)
        if isinstance(value, dict):
            _add_mapping(value, margin, lines)
        else:
            for item in value:
                _add_value(f"{margin}-", item, margin + "  ", lines)
        if lead.endswith("-"):
            lines[first] = f"{lead} {lines[first][len(margin) :]}"
        else:
            lines.insert(first, lead)


def _one_line(value: Any, room: int) -> str | None:
    """None for a list, a mapping or a text that does not fit."""
    if isinstance(value, str):
        if len(value) > room or "\n" in value:
            return None
        return value if _is_plain(value) and not _FLOW_SIGNS.search(value) else _quoted(value)
    if not isinstance(value, dict | list | tuple):
        return _literal(value)
    is_mapping, parts = isinstance(value, dict), []
    for item in value:
        label = f"{_key(item)}: " if is_mapping else ""
        part = _one_line(value[item] if is_mapping else item, room - len(label) - 2)
        if part is None or (room := room - len(label) - len(part) - 2) < 0:
            return None
        parts.append(label + part)
    return f"{{{', '.join(parts)}}}" if is_mapping else f"[{', '.join(parts)}]"


def _literal(value: bool | float | None) -> str:
    if not isinstance(value, float):
        return "null" if value is None else str(value).lower()
    # The loader takes no exponent of three digits.
    return format(Decimal(repr(value)), "f") if 0 < abs(value) < 1e-99 and math.isfinite(value) else repr(value)


@lru_cache(maxsize=1024)
def _key(key: str) -> str:
    return key if _is_plain(key) and not _FLOW_SIGNS.search(key) else _quoted(key)


def _text(text: str, room: int, margin: str) -> str:
    if "\n" not in text and (len(text) <= room or " " not in text):
        return text if _is_plain(text) else _quoted(text)
    body = text.removesuffix("\n")
    if not body or body[0].isspace() or body[-1].isspace() or _NEEDS_ESCAPE.search(body):
        return _quoted(text)
    if "\n" in text:
        header, lines = "|-" if body == text else "|", body.split("\n")
    else:
        header, lines = ">-", _folded(text, max(WIDTH - len(margin), 40))
    return "\n".join([header, *[line and margin + line for line in lines]])


def _folded(text: str, width: int) -> list[str]:
    """YAML reads each line break back as one space, so only a space that stands alone may become one."""
    return re.findall(rf"(.{{1,{width}}}$|.{{1,{width}}}(?<! )(?= [^ ])|.+?(?:$|(?<! )(?= [^ ]))) ?", text)


def _is_plain(text: str) -> bool:
    return (
        _STARTS_AS_TEXT.match(text) is not None
        and text.isprintable()
        and text[-1] not in ": "
        and ": " not in text
        and " #" not in text
        and (len(text) > 5 or text.lower() not in _KEYWORDS)
    )


def _quoted(text: str) -> str:
    if text.isprintable() and ("\\" in text or '"' in text):
        return "'" + text.replace("'", "''") + "'"
    # Half of a surrogate pair is no character, and YAML has no way to write it.
    quoted = json.dumps(text.encode(errors="replace").decode(), ensure_ascii=False)
    return _NEEDS_ESCAPE.sub(lambda match: f"\\u{ord(match[0]):04x}", quoted)
