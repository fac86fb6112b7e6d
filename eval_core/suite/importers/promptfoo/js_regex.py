"""A JavaScript pattern without flags, as one that matches the same texts here."""

import re

from eval_core.suite.importers.draft import Untranslatable

_ESCAPE = r"\\(?:u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|c[A-Za-z]|k<\w+>|.)"
_TOKEN = re.compile(
    rf"{_ESCAPE}|\[(?:\\.|[^\]\\])*\]|\(\?(?:<?[=!]|:|<\w+>|[ims-]+:)?|(?:\{{\d+,?\d*\}}|[*+?])\+?|.", re.S
)
_IN_CLASS = re.compile(rf"{_ESCAPE}|\[", re.S)
# JavaScript's digits and letters are ASCII's, and its `$` does not match before a last line break.
_OUTSIDE = {r"\d": "[0-9]", r"\D": "[^0-9]", r"\w": "[A-Za-z0-9_]", r"\W": "[^A-Za-z0-9_]"}
_OUTSIDE |= {r"\b": r"(?a:\b)", r"\B": r"(?a:\B)", "$": r"\Z", "{": r"\{", "[^]": "(?s:.)", "[]": "(?!)"}
_INSIDE = {r"\d": "0-9", r"\D": r"\x00-/:-\U0010ffff", r"\w": "A-Za-z0-9_", r"\b": r"\x08", "[": r"\["}
_INSIDE |= {r"\W": r"\x00-/:-@\[-\^`{-\U0010ffff"}


def from_javascript(pattern: str) -> str:
    return _TOKEN.sub(lambda match: _token(match[0]), pattern)


def _token(token: str) -> str:
    if token == "(?" or (len(token) > 1 and token[0] in "{*+?" and token[-1] == "+"):
        raise Untranslatable("JavaScript does not accept this pattern, so it always fails in promptfoo")
    if token in _OUTSIDE:
        return _OUTSIDE[token]
    if token[0] == "[" and len(token) > 1:
        # Beside a class such as \w, a dash is itself.
        body = re.sub(r"(\\[dwsDWS])-|\\.", lambda match: f"{match[1]}\\-" if match[1] else match[0], token[1:])
        return "[" + _IN_CLASS.sub(lambda match: _INSIDE.get(match[0]) or _escape(match[0]), body)
    return _escape(token) if token[0] == "\\" and len(token) > 1 else token


def _escape(token: str) -> str:
    if token.startswith(r"\k<"):
        return f"(?P={token[3:-1]})"
    if token[1] == "c" and len(token) == 3:
        return f"\\x{ord(token[2]) % 32:02x}"
    # A letter that JavaScript gives no meaning, such as that of \A or \p, is itself.
    is_itself = len(token) == 2 and token[1].isalpha() and token[1] not in "sSfnrtv"
    return token[1] if is_itself else token
