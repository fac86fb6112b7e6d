"""YAML as nodes. Built from the parser's events, since its own loaders guess types and recurse without limit."""

import re
from typing import Any

import yaml
from yaml import AliasEvent, DocumentStartEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent

from eval_core.suite.nodes import MAX_DEPTH, Node, Problems, Unreadable

MAX_ALIASED_VALUES = 2_000_000

_LOOKS_LIKE_TEXT = re.compile(r"[ \t]+(#\w\S*)")


def read_yaml(text: str, problems: Problems, first_line: int = 1) -> Node:
    try:
        return _Reader(text, problems, first_line).document()
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark if "simple key" in (error.context or "") else error.problem_mark
        cause = " ".join(filter(None, (error.problem, error.context)))
        raise Unreadable(
            first_line + (mark.line if mark else 0),
            f"this is not valid YAML: {cause}. Indent with spaces; quote text that holds `: ` or starts with a sign.",
        ) from None
    except yaml.reader.ReaderError as error:
        line = first_line + text.encode()[: error.position].count(b"\n")
        raise Unreadable(line, f"this is not valid YAML: {error.reason}. Remove the character.") from None


class _Reader:
    def __init__(self, text: str, problems: Problems, first_line: int) -> None:
        self._next: Any = yaml.CBaseLoader(text).get_event
        self._problems = problems
        self._first_line = first_line
        self._lines = text.split("\n") if "#" in text and _LOOKS_LIKE_TEXT.search(text) else None
        self._anchors: dict[str, Node] = {}
        self._sizes: dict[int, tuple[int, int]] = {}
        self._aliased = 0

    def document(self) -> Node:
        self._next()
        if type(self._next()) is not DocumentStartEvent:
            raise Unreadable(self._first_line, "the file is empty.")
        root = self._node(self._next(), 0)
        self._next()
        if type(self._next()) is DocumentStartEvent and getattr(second := self._next(), "value", None) != "":
            raise Unreadable(self._first_line + second.start_mark.line, "this is a second document. Remove the `---`.")
        return root

    def _node(self, event: Any, depth: int) -> Node:
        kind, line = type(event), self._first_line + event.start_mark.line
        if kind is ScalarEvent:
            node = Node(event.value, line, not event.style and event.tag is None)
            if self._lines and node.bare and event.value:
                self._check_comment(self._lines, event.end_mark)
        elif kind is AliasEvent:
            return self._alias(event.anchor, line, depth)
        elif depth >= MAX_DEPTH:
            raise Unreadable(line, f"this is nested more than {MAX_DEPTH} levels deep. Flatten it.")
        elif kind is MappingStartEvent:
            node = Node(self._mapping(depth + 1), line)
        else:
            node = Node(items := [], line)
            while type(item := self._next()) is not SequenceEndEvent:
                items.append(self._node(item, depth + 1))
        if event.tag is not None and not event.tag.endswith(":str"):
            self._problems.add(line, f"YAML reads `{event.tag}` as a tag. Put text that starts with ! in quotes.")
        if event.anchor is not None:
            self._anchors[event.anchor] = node
        return node

    def _mapping(self, depth: int) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        inherited: dict[str, Node] = {}
        while type(event := self._next()) is not MappingEndEvent:
            line = self._first_line + event.start_mark.line
            if type(event) is not ScalarEvent:
                raise Unreadable(line, "a key must be text. Put text that starts with { or [ in quotes.")
            key, node = event.value, self._node(self._next(), depth)
            node.line = line
            if key in entries:
                self._problems.add(line, f"`{key}` was already given on line {entries[key].line}. Keep one of them.")
            if key != "<<" or event.style:
                entries[key] = node
                continue
            for source in node.value if isinstance(node.value, list) else [node]:
                if not isinstance(source.value, dict):
                    raise Unreadable(line, "`<<` must be followed by the alias of a mapping.")
                inherited = source.value | inherited
        return inherited | entries if inherited else entries

    def _alias(self, anchor: str, line: int, depth: int) -> Node:
        if (target := self._anchors.get(anchor)) is None:
            raise Unreadable(line, f"no `&{anchor}` comes before `*{anchor}`. Put text that starts with * in quotes.")
        values, height = self._size(target)
        self._aliased += values
        if self._aliased > MAX_ALIASED_VALUES or depth + height > MAX_DEPTH:
            limits = f"{MAX_ALIASED_VALUES:,} values or {MAX_DEPTH} levels"
            raise Unreadable(line, f"the aliases expand to more than {limits}. Use `defaults`, or fewer aliases.")
        return Node(target.value, line, target.bare)

    def _size(self, node: Node) -> tuple[int, int]:
        """The number of values that a node expands to, long texts counting as several, and its height."""
        value = node.value
        if isinstance(value, str):
            return 1 + len(value) // 100, 0
        if id(value) not in self._sizes:
            sizes = [self._size(child) for child in (value.values() if isinstance(value, dict) else value)]
            self._sizes[id(value)] = 1 + sum(n for n, _ in sizes), 1 + max((h for _, h in sizes), default=0)
        return self._sizes[id(value)]

    def _check_comment(self, lines: list[str], end: Any) -> None:
        if end.line < len(lines) and (lost := _LOOKS_LIKE_TEXT.match(lines[end.line], end.column)):
            self._problems.add(
                self._first_line + end.line,
                f"YAML drops `{lost[1]}` as a comment. Put the text in quotes, or, for a comment, a space after the #.",
            )
