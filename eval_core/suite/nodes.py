"""What every file format is read into: text, lists and mappings that know their line."""

from difflib import get_close_matches

from msgspec import Struct

from eval_core.errors import Mistake, UsageError

MAX_DEPTH = 50
MOST_PROBLEMS_SHOWN = 50


class Node(Struct, gc=False):
    """A `bare` scalar had no quotes, so it may stand for a number, a truth value or null."""

    value: "str | list[Node] | dict[str, Node]"
    line: int
    bare: bool = False


class Unreadable(Exception):
    def __init__(self, line: int, cause: str) -> None:
        self.line, self.cause = line, cause


def decoded(raw: bytes) -> str:
    try:
        return raw.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise Unreadable(line, 'the file is not UTF-8 text. Save it as UTF-8 ("CSV UTF-8" in a spreadsheet).') from None


class Problems:
    """Gathers mistakes, so that all are reported at once. `file` is the one being read."""

    def __init__(self, file: str) -> None:
        self.file = file
        self.found: list[Mistake] = []

    def add(self, line: int, cause: str) -> None:
        self.found.append(Mistake(self.file, line, cause))

    def raise_any(self) -> None:
        mistakes = sorted(set(self.found))
        lines = list(map(str, mistakes))
        if len(lines) > MOST_PROBLEMS_SHOWN:
            lines[MOST_PROBLEMS_SHOWN:] = [f"... and {len(lines) - MOST_PROBLEMS_SHOWN:,} more."]
        if lines:
            raise UsageError("\n".join(lines), mistakes)


def did_you_mean(word: str, choices: "list[str] | tuple[str, ...]") -> str:
    close = get_close_matches(word.lower(), choices, n=1)
    if close:
        return f"Did you mean `{close[0]}`?"
    return f"Choose from: {', '.join(choices[:40])}." if choices else "There are none to choose from."
