"""From a suite file, and the files that it includes, to a `Suite`."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from eval_core.errors import Mistake, UsageError
from eval_core.model.case import ANSWER_CHECKS, Case, CaseSettings, Text
from eval_core.model.policy import Accept
from eval_core.model.suite import Suite, SuiteSettings
from eval_core.project.paths import matching
from eval_core.suite.decode import build, decode_fields, decoder
from eval_core.suite.formats import JSON_SUFFIXES, TABLE_SUFFIXES
from eval_core.suite.formats.csv_file import is_for_people, key_of, read_csv
from eval_core.suite.formats.json_file import read_json
from eval_core.suite.formats.yaml_file import read_yaml
from eval_core.suite.nodes import Node, Problems, Unreadable, decoded
from eval_core.suite.validate import case_mistakes, suite_mistakes

MAX_FILE_BYTES = 64 << 20
MAX_VALUES = 4_000_000

_SPLIT_IT = "Split it, and list the parts in `include`."
_CASE_KEYS = frozenset(Case.__struct_fields__)


class SuiteFile(SuiteSettings, frozen=True, kw_only=True):
    """A goldgate suite. Paths and module names are relative to this file."""

    include: Annotated[tuple[Text, ...], Meta(description="Files of cases: YAML, CSV, JSON or JSON Lines.")] = ()
    defaults: CaseSettings | None = None


def load_suite(path: str | os.PathLike[str], content: bytes = b"") -> Suite:
    """With `content`, as it would be if the file held that."""
    path = Path(path)
    if not path.is_file():
        raise UsageError(f"{path}: there is no such suite file. Give its path, or make one with `goldgate init`.")
    problems = Problems(str(path))
    root = _read(path, problems, content)
    has_agent = root is not None and isinstance(root.value, dict) and "agent" in root.value
    if not has_agent and _point_to_import(path, problems, 0, is_included=False):
        problems.raise_any()
    if root is None or not isinstance(root.value, dict):
        problems.raise_any()
        mistake = Mistake(
            str(path), 1, "a suite is a mapping with `agent` and `cases`. List files of cases in `include`."
        )
        raise UsageError(str(mistake), [mistake])

    lines = {key: node.line for key, node in root.value.items()}
    entries = dict(root.value)
    listed, defaults_node = entries.pop("cases", None), entries.pop("defaults", None)
    values = decode_fields(SuiteFile, Node(entries, root.line), path.name, problems)
    settings = build(SuiteFile, values, root, path.name, problems)
    defaults = decode_fields(CaseSettings, defaults_node, "defaults", problems) if defaults_node else {}
    reader = _CaseReader(problems, defaults, None if problems.found else settings)

    included = list(_included(path, values.pop("include", ()), lines.get("include", 1), problems))
    if listed:
        reader.read(listed, path.name)
    for file in included:
        problems.file, known = str(file), len(problems.found)
        if node := _read(file, problems):
            reader.read(_cases_in(node, file, problems), os.path.relpath(file, path.parent))
        if len(problems.found) > known:
            _point_to_import(file, problems, known)
    problems.file = str(path)
    problems.raise_any()

    values["cases"] = tuple(reader.cases)
    suite = Suite(**values, root=path.absolute().parent.resolve(), file=path.name, positions=reader.positions)
    for key, cause in suite_mistakes(suite):
        problems.add(lines.get(key, 1), cause)
    problems.raise_any()
    return suite


def accept_entries(text: str, path: Path) -> tuple[Accept, ...]:
    """Those of another commit's suite file, whatever else may be wrong with it."""
    problems = Problems(str(path))
    try:
        root = (read_json if path.suffix.lower() in JSON_SUFFIXES else read_yaml)(text.removeprefix("\ufeff"), problems)
    except Unreadable:
        return ()
    node = root.value.get("accept") if isinstance(root.value, dict) else None
    return tuple(filter(None, decoder(tuple[Accept, ...])(node, "accept", problems))) if node else ()


def _read(path: Path, problems: Problems, content: bytes = b"") -> Node | None:
    suffix = path.suffix.lower()
    read = read_csv if suffix in TABLE_SUFFIXES else read_json if suffix in JSON_SUFFIXES else read_yaml
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise Unreadable(1, f"the file is over {MAX_FILE_BYTES >> 20} MB. {_SPLIT_IT}")
        text = decoded(content or path.read_bytes())
        if has_too_many_values(text):
            raise Unreadable(1, f"the file has over {MAX_VALUES:,} lines and separators. {_SPLIT_IT}")
        return read(text, problems)
    except Unreadable as error:
        problems.add(error.line, error.cause)
    except OSError as error:
        problems.add(0, f"the file cannot be read: {error.strerror}.")
    return None


def has_too_many_values(text: str) -> bool:
    """A value takes far more memory than its text, and nearly every one ends at one of these."""
    return sum(map(text.count, ",;\t\n")) > MAX_VALUES


def _point_to_import(path: Path, problems: Problems, known: int, is_included: bool = True) -> bool:
    """A file that was never meant for us gets one message, in place of all that were found after the `known`."""
    from eval_core.suite.importers.recognition import advice_to_import

    is_small = path.stat().st_size <= MAX_FILE_BYTES and not any(_SPLIT_IT in one.cause for one in problems.found)
    if is_small and (advice := advice_to_import(path, is_included)):
        del problems.found[known:]
        problems.add(0, advice)
        return True
    return False


def _included(suite: Path, patterns: tuple[str | None, ...], line: int, problems: Problems) -> Iterator[Path]:
    seen = {suite.resolve()}
    for pattern in filter(None, patterns):
        files = [file for file in matching(suite.parent, pattern) if file.is_file()]
        if not files:
            problems.add(line, f"`{pattern}` matches no file beside the suite. Correct it, or remove it.")
        for file in files:
            if file.resolve() not in seen:
                seen.add(file.resolve())
                yield file


def _cases_in(node: Node, file: Path, problems: Problems) -> Node:
    """An included file holds a list of cases, alone or under `cases`, or a single case."""
    if isinstance(node.value, dict):
        if "cases" not in node.value:
            node = Node([node], node.line)
        else:
            for key in node.value.keys() - {"cases"}:
                problems.add(
                    node.value[key].line, f"an included file holds only cases. Move `{key}` to the suite file."
                )
            node = node.value["cases"]
    if file.suffix.lower() in JSON_SUFFIXES and isinstance(node.value, list):
        return Node([_as_exported(case, problems) for case in node.value], node.line)
    return node


def _as_exported(case: Node, problems: Problems) -> Node:
    """JSON made from a table has its headings as keys, and null for its empty cells."""
    if not isinstance(case.value, dict):
        return case
    entries = {key_of(key): node for key, node in case.value.items()}
    if len(entries) < len(case.value):
        problems.add(case.line, "two keys of this case differ only in spelling. Keep one of them.")
    filled = {k: n for k, n in entries.items() if k == "expected_output" or not (n.bare and n.value == "null")}
    return Node(filled, case.line)


class _CaseReader:
    def __init__(self, problems: Problems, defaults: dict[str, Any], settings: SuiteSettings | None) -> None:
        self._problems = problems
        self._defaults = defaults
        self._settings = settings
        self.cases: list[Case] = []
        self.positions: dict[str, tuple[str, int]] = {}

    def read(self, listed: Node, file: str) -> None:
        if not isinstance(listed.value, list):
            self._problems.add(listed.line, "`cases` must be a list, in which each case starts with `- name:`.")
            return
        # Taken from the end, so that each case's nodes are freed as soon as it is built.
        listed.value.reverse()
        while listed.value:
            self._read_case(listed.value.pop(), file)

    def _read_case(self, node: Node, file: str) -> None:
        problems, known = self._problems, len(self._problems.found)
        if isinstance(node.value, dict) and not _CASE_KEYS.issuperset(node.value):
            node = Node({key: child for key, child in node.value.items() if not is_for_people(key)}, node.line)
        own = decode_fields(Case, node, "cases", problems)
        values = self._defaults | own
        if any(getattr(turn, "expected_error", None) for turn in own.get("turns", ())) or "expected_error" in own:
            values = {key: value for key, value in values.items() if key in own or key not in ANSWER_CHECKS}
        if own.get("mock_tools") and self._defaults.get("mock_tools"):
            values["mock_tools"] = self._defaults["mock_tools"] | own["mock_tools"]
        case = build(Case, values, node, "cases", problems)
        is_well_formed = len(problems.found) == known and (self._settings or not self._defaults)
        if case is None or not isinstance(node.value, dict):
            return
        if case.name and (first := self.positions.get(case.name)):
            problems.add(
                node.line, f"the name `{case.name}` is also used at {first[0]}:{first[1]}. Rename one of them."
            )
        self.positions[case.name] = file, node.line
        self.cases.append(case)
        if is_well_formed:
            for key, cause in case_mistakes(case, self._settings):
                problems.add(node.value.get(key, node).line, cause)
