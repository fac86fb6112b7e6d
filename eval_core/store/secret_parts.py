"""The secrets in a value: all of it, or the parts that an agent would take out of it and use."""

import base64
import json
import os
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote, unquote_plus

from eval_core.store.secret_names import Suspicion, is_location, is_several, looks_ordinary, of_field

SHORTEST_SECRET = 6

_DEEPEST = 8
_SHORTEST_TOKEN_AS_USER = 12
_SWITCHES = {"default", "enabled", "disabled", "required", "optional", "bearer"}

# A password may hold an `@` or a `/` that nobody escaped. Digits and then a slash are a port.
_URL_LOGIN = re.compile(r"://([^/\s:@]*)(?::(?!\d+/)((?:(?!://)[^\s@])*(?:@[^\s@?,;]*)*))?@")
_QUERY_FIELD = re.compile(r"[?&#]([\w.-]+)=([^&#\s]+)")
_FIELD = re.compile(
    r"""(?<![\w.?&#-]) ([\w.-]+) ( [ ]*=[ ]* | :[ ]+ | ["']:[ ]* )
    (?: "([^"]*)" | '([^']*)' | \{([^}]*)\} | ([^=,;\s] [^;\n]*?) (?= [;\n] | $ | [,\s][ ]?[\w.-]+=[^=,\s] ) )""",
    re.VERBOSE,
)
_SCHEME = re.compile(r"\b(?:bearer|basic|token|api-?key)(?: +|%20)([\w.~+/=%:-]+)", re.IGNORECASE)
_LOGIN = re.compile(r"(?:[\w.@+-]*:(?!//)|[a-z][a-z\d]*/(?!.*/))(\S+)")
_URL_THAT_ENDS_IN_A_TOKEN = re.compile(r"https?://[^\s?]+/([\w-]{16,})/?")
_WELL_KNOWN = re.compile(
    r"(?<![\w/-])(?:sk-|[sr]k_live_|gh[opsu]_|github_pat_|glpat-|xox[abp]-|hf_|gsk_|AIza)[\w-]{20,}"
    r"|(?<=hooks\.slack\.com/services/)[\w/]{20,}"
)
_BASE64 = re.compile(r"[\w+/\n-]{8,}={0,2}", re.ASCII)
_BASE64_OF_JSON = ("eyJ", "ewo", "ew0", "eyA")
_CLEARLY_A_PATH = re.compile(r"(?:~|\.\.?)/.*|[\w./-]+\.(?:json|pem|key|p12)")
_PATH = re.compile(r"/.*|[^{\n]*\.\w{1,8}")


def secrets_in(name: str, value: str, suspicion: Suspicion) -> set[str]:
    return {secret for secret in _secrets(name, value, suspicion, 0) if len(secret) >= SHORTEST_SECRET}


def _secrets(name: str, value: str, suspicion: Suspicion, depth: int) -> Iterator[str]:
    value = value.strip()
    if len(value) < SHORTEST_SECRET or _is_setting(name, value):
        return
    if "PRIVATE KEY-----" in value:
        suspicion = max(suspicion, Suspicion.SOME)
    if suspicion is Suspicion.SURE or (suspicion and not looks_ordinary(value)):
        yield value
    if depth < _DEEPEST:
        for part in set(_parts(name, value, suspicion)) - {(name, value, suspicion)}:
            yield from _secrets(*part, depth + 1)


def _is_setting(name: str, value: str) -> bool:
    if value.isdigit():
        return name.upper().endswith("TOKENS") and looks_ordinary(value)
    if name.endswith("PWD") and value.startswith("/"):
        return os.path.isdir(value)
    if value.lower() in _SWITCHES or _CLEARLY_A_PATH.fullmatch(value):
        return "PASS" not in name.upper()
    return is_location(name) and bool(_PATH.fullmatch(value)) and "://" not in value


_Part = tuple[str, str, Suspicion]


def _parts(name: str, value: str, suspicion: Suspicion) -> Iterator[_Part]:
    within = suspicion if is_several(name) else min(suspicion, Suspicion.SOME)
    if (data := _json(value)) is not None:
        yield from _leaves(name, data, suspicion, within)
        return
    if (suspicion or value.startswith(_BASE64_OF_JSON)) and (decoded := _from_base64(value)):
        yield name, decoded, suspicion
    yield from _url_parts(value)
    yield from (("", token, Suspicion.SOME) for token in _WELL_KNOWN.findall(value))
    for token in _SCHEME.findall(value):
        yield "", unquote(token), Suspicion.SURE if suspicion else Suspicion.SOME
    for field, joint, *quoted, bare in _FIELD.findall(value):
        own = of_field(field, within)
        may_be_prose = joint.startswith(":") and " " in bare and not suspicion
        yield field, "".join(quoted) or bare, min(own, Suspicion.SOME) if may_be_prose else own
    if suspicion:
        yield from _items(name, _FIELD.sub("", value), suspicion)


def _url_parts(value: str) -> Iterator[_Part]:
    for user, password in _URL_LOGIN.findall(value):
        readings = _decodings(password) | _decodings(password.partition("@")[0])
        yield from (("password", text, Suspicion.SURE) for text in readings)
        if len(user) >= _SHORTEST_TOKEN_AS_USER and not looks_ordinary(unquote(user)):
            yield from (("", text, Suspicion.SURE) for text in _decodings(user))
    for field, encoded in _QUERY_FIELD.findall(value):
        yield from ((field, text, of_field(field, Suspicion.NONE)) for text in _decodings(encoded))


def _decodings(encoded: str) -> set[str]:
    return {encoded, unquote(encoded), unquote_plus(encoded)}


def _items(name: str, value: str, suspicion: Suspicion) -> Iterator[_Part]:
    """Of a list, the lines of a key, `user:password` or a webhook's address."""
    for item in re.split(r"[,;|\n]|\\n", value):
        words = [word.strip("\"'[]") for word in item.split()]
        yield from ((name, word, suspicion if len(words) == 1 else Suspicion.SOME) for word in words)
    if found := _LOGIN.fullmatch(value) or _URL_THAT_ENDS_IN_A_TOKEN.fullmatch(value):
        yield name, found[1], suspicion


def _leaves(name: str, data: Any, suspicion: Suspicion, within: Suspicion) -> Iterator[_Part]:
    pending = [(name, data, suspicion, within)]
    while pending:
        name, data, suspicion, within = pending.pop()
        if isinstance(data, dict):
            for field, item in data.items():
                own = of_field(field, within)
                pending.append((field, item, own, own if is_several(field) else min(own, Suspicion.SOME)))
        elif isinstance(data, list):
            pending += [(name, item, suspicion, within) for item in data]
        elif isinstance(data, str | int):
            yield name, str(data), suspicion


def _json(value: str) -> Any:
    try:
        return json.loads(value, strict=False) if value.startswith(("{", "[", '"')) else None
    except (ValueError, RecursionError):
        return None


def _from_base64(value: str) -> str | None:
    """Only if it is text, which a random key hardly ever decodes to."""
    if not _BASE64.fullmatch(value):
        return None
    try:
        text = base64.urlsafe_b64decode(value + "==").decode()
    except ValueError:
        return None
    return text if "".join(text.split()).isprintable() else None
