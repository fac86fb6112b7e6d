"""Secrets in a logged conversation. We were never told them, so they are known by their shape or by their label."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec

from eval_core.portable.values import parsed
from eval_core.store.redaction import Redactor
from eval_core.store.secret_names import Suspicion, looks_ordinary, of_field
from eval_core.store.secret_parts import secrets_in

# Nearly all text has none of these, and is spared a closer look.
_LABELS = 'passw passc passp pass" pass\\ pass= pass: pw secret token key auth bearer basic cookie cred jwt cvv cvc'
_PREFIXES = ":// sk- k_live_ ghp_ gho_ ghs_ ghu_ _pat glpat- xox hf_ gsk_ aiza akia asia eyj"
_HINTS = (*_LABELS.split(), *_PREFIXES.split(), "pin ", "pin:", '"pin')
_MANY_DIGITS = re.compile(r"[2-6][0-9 -]{15}")
_SHAPES = re.compile(r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b|\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*")
_CARD = re.compile(r"(?<![\w.-])[2-6]\d{3}(?:[ -]?\d{4}){3}(?![\w-])")
_LABEL = r"\b(pass(?:word|code|phrase)|secret|token|key|pin|cv[vc])(?: (?:is|was|to)\b:?|:)"
_TOLD = re.compile(_LABEL + r""" +["'`]?([^\s"'`]*[^\s"'`.,;)])""", re.IGNORECASE)
_SHORT_SECRETS = ("pin", "cvv", "cvc", "passcode")


class LogScrubber:
    """Masks these, and the secrets that `known` knows. `count` is of the records that had any."""

    def __init__(self, known: Redactor) -> None:
        self._known = known
        self.count = 0

    def __call__(self, record: Any) -> Any:
        encoded = msgspec.json.encode(record)
        clean = self._known.data(record) if self._known.may_be_in_json(encoded) else record
        if _has_hint(encoded.decode()) and (found := frozenset(_secrets("", clean))):
            clean = _redactor(found).data(clean)
        self.count += clean != record
        return clean


def _has_hint(text: str) -> bool:
    return any(map(text.lower().__contains__, _HINTS)) or _MANY_DIGITS.search(text) is not None


@lru_cache(maxsize=64)
def _redactor(secrets: frozenset[str]) -> Redactor:
    named = {f"secret {number}": secret for number, secret in enumerate(sorted(secrets), 1)}
    return Redactor(named, named)


def _secrets(field: str, value: Any) -> Iterator[str]:
    if isinstance(value, str) and value[:1] in ("[", "{") and _has_hint(value):
        value = parsed(value)
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _secrets(key, item)
    elif isinstance(value, list):
        for item in value:
            yield from _secrets(field, item)
    elif field.lower() in _SHORT_SECRETS and str(value).isdigit():
        yield str(value)
    elif isinstance(value, str | int):
        yield from _in_text(field, str(value))


@lru_cache(maxsize=4096)
def _in_text(field: str, text: str) -> tuple[str, ...]:
    suspicion = _suspicion(field)
    if not suspicion and not _has_hint(text):
        return ()
    found = [*secrets_in(field, text, suspicion), *_SHAPES.findall(text), *filter(_passes_luhn, _CARD.findall(text))]
    found += [told for label, told in _TOLD.findall(text) if _is_secret(label.lower(), told)]
    return tuple(secret for secret in found if "[redacted" not in secret)


@lru_cache(maxsize=1024)
def _suspicion(field: str) -> Suspicion:
    return of_field(field, Suspicion.NONE)


def _is_secret(label: str, told: str) -> bool:
    """In "my password is wrong", it is not."""
    if label in _SHORT_SECRETS:
        return told.isdigit() and len(told) > 2
    is_word = told.replace("-", "").rstrip("!?").isalpha()
    return len(told) > 5 and (not looks_ordinary(told) or (label.startswith("pass") and not is_word))


def _passes_luhn(card: str) -> bool:
    digits = [int(digit) for digit in card if digit.isdigit()]
    return (sum(digits[1::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[::2])) % 10 == 0
