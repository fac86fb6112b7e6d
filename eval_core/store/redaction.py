"""Keeping secrets out of everything that we write."""

import base64
import contextlib
import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus

import msgspec

SHORTEST_SECRET = 6

_SECRET_NAME = re.compile(
    r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|COOKIE|WEBHOOK)S?(?![A-Z])(?<!MAX_TOKENS)"
    r"|(?<![A-Z])(PAT|PASS|AUTH|AUTHORIZATION|DSN|JWT|BEARER|CONNECTION_STRING)(?![A-Z])",
    re.IGNORECASE,
)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")


class Redactor:
    def __init__(self, variables: Mapping[str, str], named: Iterable[str] = ()) -> None:
        self._named = set(named)
        self._masks: dict[str, str] = {}
        self._in_json: list[bytes] = []
        self.learn(variables)

    def learn(self, variables: Mapping[str, str]) -> None:
        known = len(self._masks)
        for name, value in variables.items():
            secrets = _URL_PASSWORD.findall(value)
            if name in self._named or _SECRET_NAME.search(name):
                secrets += [value.strip(), *map(str.strip, value.splitlines())]
            for secret in secrets:
                if len(secret) >= (1 if name in self._named and secret == value else SHORTEST_SECRET):
                    self._masks.update(dict.fromkeys(_spellings(secret), f"[redacted {name}]"))
        if len(self._masks) > known:
            self._masks = dict(sorted(self._masks.items(), key=lambda item: -len(item[0])))
            self._in_json = [
                msgspec.json.encode(secret.encode(errors="replace").decode())[1:-1] for secret in self._masks
            ]

    def learn_from_files(self, folders: list[Path]) -> None:
        """Agents load .env files themselves, in any language and at any moment."""
        for file in (file for folder in folders for file in folder.glob(".env*")):
            if file.is_file() and file.suffix not in (".example", ".sample", ".template"):
                from dotenv import dotenv_values

                with contextlib.suppress(OSError), file.open(encoding="utf-8-sig", errors="replace") as stream:
                    self.learn({name: value or "" for name, value in dotenv_values(stream=stream).items()})

    def __call__(self, text: str) -> str:
        if text:
            for secret, mask in self._masks.items():
                if secret in text:
                    text = text.replace(secret, mask)
        return text

    def data(self, value: Any) -> Any:
        """JSON data, keys included. A number that holds a secret becomes text."""
        if isinstance(value, dict):
            return {self(key): self.data(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.data(item) for item in value]
        if value is None or isinstance(value, bool):
            return value
        text = str(value)
        return value if (clean := self(text)) == text else clean

    def may_be_in_json(self, encoded: bytes) -> bool:
        """A quick look at what msgspec wrote, which spares most traces a walk through every value."""
        return any(map(encoded.__contains__, self._in_json))


def _spellings(secret: str) -> set[str]:
    """As it is, and as it turns up in JSON, a repr, a URL or a header."""
    raw = secret.encode(errors="replace")
    escaped = {json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1], repr(secret)[1:-1]}
    return {secret, *escaped, quote(raw, safe=""), quote_plus(raw), base64.b64encode(raw).decode().rstrip("=")}
