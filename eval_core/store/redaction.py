"""Keeping secrets out of everything that we write."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from eval_core.store import secret_files, spellings
from eval_core.store.secret_names import Suspicion, is_location, looks_ordinary, of_variable
from eval_core.store.secret_parts import secrets_in
from eval_core.store.sieve import Sieve

_MASK = re.compile(r"\[redacted [^][]+\]")
# Also as JSON and a repr spell them.
_COLOURS = re.compile(r"(?:\x1b|\\{1,8}(?:u001b|x1b))\[[0-?]*[ -/]*[@-~]")
_PLAIN_WORD = re.compile(r"[A-Z]?[a-z]{1,11}|[A-Z]{1,11}|\d{1,11}")
_SHORTEST_INSIDE_WORDS = 4
# What precedes a word may be an escape that ends in a letter or digit, as `\n` and `%20` do.
_WORD_STARTS = re.compile(r"(?<!\w)(?!(?<=\d\.)\d)|(?<=\\[nrt])|(?<=%\w\w)|(?<=\\x\w\w)|(?<=\\u\w{4})", re.ASCII)
_WORD_ENDS = re.compile(r"(?!\w)", re.ASCII)
_LONG_TOKEN = re.compile(r"[\w+/=.-]{24,}", re.ASCII)
_PIECE = 16


class _Sought(NamedTuple):
    """`text` is the `whole` of a secret's spelling, or a piece of it that begins at `offset`."""

    text: str
    mask: str
    whole: str
    offset: int = 0
    only_as_word: bool = False


class Redactor:
    """`named` variables hold secrets, whatever they are called and however short."""

    def __init__(self, variables: Mapping[str, str], named: Iterable[str] = ()) -> None:
        self._named = set(named)
        self._seen: set[tuple[str, str]] = set()
        self._folders = [Path()]
        self._masks: set[str] = set()
        self._sought: dict[bytes, _Sought] = {}
        self._sieve = Sieve()
        self.learn(variables)

    def learn(self, variables: Mapping[str, str]) -> None:
        for name, value in variables.items():
            if (name, value) not in self._seen:
                self._seen.add((name, value))
                self._learn_variable(name, value)

    def learn_from_files(self, folders: list[Path]) -> None:
        """The suite's folder comes first. Its `.env` files count, and relative paths may start from any of them."""
        self._folders += folders
        for name, value in sorted(self._seen):
            self._learn_named_file(name, value, folders)
        for file in secret_files.env_files(folders):
            if file.parent not in self._folders:
                self._folders.append(file.parent)
            self.learn(secret_files.variables_in(file))

    def __call__(self, text: str) -> str:
        if not text or not self._sought:
            return text
        # Colour codes are dropped before a text is shown, which would join the parts of a secret.
        if "\x1b" in text or "1b[" in text:
            colourless = _COLOURS.sub("", text)
            if colourless != text and (clean := self(colourless)) != colourless:
                return clean
        # A mask ends a word, so that what stood beside it may now be a secret on its own.
        return text if (clean := self._masked(text)) == text else self(clean)

    def data(self, value: Any) -> Any:
        """JSON data, keys included. A number that holds a secret becomes text."""
        if isinstance(value, dict):
            clean: dict[str, Any] = {}
            for key, item in value.items():
                name = masked = self(key)
                if masked != key and (masked in clean or masked in value):
                    name = f"{masked} ({len(clean) + 1})"
                clean[name] = self.data(item)
            return clean
        if isinstance(value, list):
            return [self.data(item) for item in value]
        if value is None or isinstance(value, bool):
            return value
        text = str(value)
        return value if (masked := self(text)) == text else masked

    def ends_mid_secret(self, text: str) -> bool:
        """Whether what is still to come could make a secret of its last words."""
        wholes = {sought.whole for sought in self._sought.values()}
        first = len(text) - max(map(len, wholes), default=0)
        tails = [text[word.start() :] for word in _WORD_STARTS.finditer(text, first, len(text) - 1)]
        return any(whole.startswith(tail) and whole != tail for whole in wholes for tail in tails)

    def may_be_in_json(self, encoded: bytes) -> bool:
        """A quick look at what msgspec wrote, which spares most traces a walk through every value."""
        if not self._sought:
            return False
        if self._sieve.found_in(encoded):
            return True
        return b"1b[" in encoded and bool(self._sieve.found_in(_bytes(_COLOURS.sub("", encoded.decode()))))

    def _learn_variable(self, name: str, value: str) -> None:
        is_named = name in self._named
        if is_named and (whole := value.strip()):
            self._add(name, whole, only_as_word=len(whole) < _SHORTEST_INSIDE_WORDS)
        names_file = self._learn_named_file(name, value, self._folders)
        if is_named or not names_file:
            self._add_all(name, secrets_in(name, value, Suspicion.SURE if is_named else of_variable(name)))

    def _learn_named_file(self, name: str, value: str, folders: list[Path]) -> bool:
        """Returns whether the value is the path of a file of credentials."""
        may_be_path = is_location(name) or "/" in value or "." in value
        if not (may_be_path and (of_variable(name) or name in self._named)):
            return False
        path = os.path.expanduser(value) if value.startswith("~/") else value
        files = {folder / path for folder in folders}
        texts = [text.strip() for file in files if (text := secret_files.text_of(file))]
        for text in texts:
            self._add_all(name, secrets_in("", text, Suspicion.SOME if "\n" in text else Suspicion.SURE))
        return bool(texts)

    def _add_all(self, name: str, secrets: set[str]) -> None:
        for secret in sorted(secrets):
            self._add(name, secret, only_as_word=bool(_PLAIN_WORD.fullmatch(secret)))

    def _add(self, name: str, secret: str, only_as_word: bool) -> None:
        mask = f"[redacted {name}]"
        self._masks.add(mask)
        for form in spellings.escaped(secret):
            self._seek(_Sought(form, mask, form, only_as_word=only_as_word))
        for form in spellings.in_base64(secret):
            self._seek(_Sought(form, mask, form))
        for offset in _piece_offsets(secret):
            self._seek(_Sought(secret[offset : offset + _PIECE], mask, secret, offset))

    def _seek(self, sought: _Sought) -> None:
        raw = _bytes(sought.text)
        for needle in {raw, msgspec.json.encode(raw.decode(errors="replace"))[1:-1]}:
            known = self._sought.get(needle)
            if known is None:
                self._sieve.add(needle)
            # A needle that is only there for `may_be_in_json` gives way, and so does one that is sought as a word.
            if known is None or (needle == raw and (known.text != sought.text or known.only_as_word)):
                self._sought[needle] = sought

    def _masked(self, text: str) -> str:
        if not (needles := self._sieve.found_in(_bytes(text))):
            return text
        sought = [self._sought[needle] for needle in needles]
        parts, done = [], 0
        for mask in _MASK.finditer(text):
            if mask[0] in self._masks:
                parts += [_covered(text[done : mask.start()], sought), mask[0]]
                done = mask.end()
        return "".join([*parts, _covered(text[done:], sought)])


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _piece_offsets(secret: str) -> list[int]:
    """Agents cut and wrap what they print, so a long token is also known by its pieces."""
    if not _LONG_TOKEN.fullmatch(secret):
        return []
    first = secret.rfind(".") + 1 if secret.startswith("eyJ") else 0  # JSON Web Tokens all begin alike
    last = len(secret) - _PIECE
    return [at for at in (*range(first, last, _PIECE), last) if not looks_ordinary(secret[at : at + _PIECE])]


def _covered(text: str, sought: list[_Sought]) -> str:
    """Secrets that overlap get one mask: that of the first, or of the longest if they start together."""
    spans = [(start, -end, one.mask) for one in sought for start, end in _spans(text, one)]
    parts, done = [], 0
    for start, negated_end, mask in sorted(spans):
        if start >= done:
            parts += [text[done:start], mask]
        done = max(done, -negated_end)
    return "".join([*parts, text[done:]])


def _spans(text: str, sought: _Sought) -> Iterator[tuple[int, int]]:
    before, after = sought.whole[: sought.offset], sought.whole[sought.offset + len(sought.text) :]
    start = text.find(sought.text)
    while start >= 0:
        end = start + len(sought.text)
        if not sought.only_as_word or (_WORD_STARTS.match(text, start) and _WORD_ENDS.match(text, end)):
            reach_back = _agreeing(text[max(0, start - len(before)) : start][::-1], before[::-1])
            yield start - reach_back, end + _agreeing(text[end : end + len(after)], after)
        start = text.find(sought.text, end)


def _agreeing(found: str, expected: str) -> int:
    return next((at for at, character in enumerate(found) if character != expected[at]), len(found))
