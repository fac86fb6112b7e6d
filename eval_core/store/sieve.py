"""Finding which of many needles a text holds, in a time that hardly depends on how many there are."""

from collections import defaultdict
from typing import Literal

# Looking up each word of a text takes as long as searching it for this many needles, if a word is one byte.
_SEARCHES_PER_PASS = 96


class Sieve:
    def __init__(self) -> None:
        self._meshes = (_Mesh("Q", 8), _Mesh("I", 4))
        self._tiny: set[bytes] = set()

    def add(self, needle: bytes) -> None:
        for mesh in self._meshes:
            if len(needle) >= mesh.shortest:
                mesh.add(needle)
                return
        self._tiny.add(needle)

    def found_in(self, text: bytes) -> list[bytes]:
        long, short = self._meshes
        return [needle for needle in (*long.suspects(text), *short.suspects(text), *self._tiny) if needle in text]


class _Mesh:
    """Reads a text as machine words. A needle of `shortest` bytes covers one of them, wherever it starts."""

    def __init__(self, code: Literal["Q", "I"], width: int) -> None:
        self._code: Literal["Q", "I"] = code
        self._width = width
        self.shortest = 2 * width - 1
        self._needles: set[bytes] = set()
        self._by_word: dict[int, list[bytes]] = defaultdict(list)

    def add(self, needle: bytes) -> None:
        self._needles.add(needle)
        end = needle[-self.shortest :]  # keys of one kind begin alike
        for start in range(self._width):
            self._by_word[self._words(end[start:])[0]].append(needle)

    def suspects(self, text: bytes) -> set[bytes]:
        if len(self._needles) <= _SEARCHES_PER_PASS // self._width:
            return self._needles
        return {needle for word in self._by_word.keys() & self._words(text) for needle in self._by_word[word]}

    def _words(self, text: bytes) -> memoryview:
        return memoryview(text)[: len(text) - len(text) % self._width].cast(self._code)
