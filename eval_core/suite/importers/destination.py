"""The suite or file of cases that `goldgate import FILE >> goldgate.yaml` adds to."""

from pathlib import Path
from typing import Any, NamedTuple

import yaml

from eval_core.errors import UsageError
from eval_core.suite.formats import YAML_SUFFIXES
from eval_core.suite.importers.source import read_source, text_of


class Destination(NamedTuple):
    """`lead` must be written before the cases. `names` are those of the cases that it has."""

    indent: int = 2
    lead: str = ""
    names: tuple[str, ...] = ()


def destination_at(path: Path, indent: int) -> Destination:
    """`indent` is for a file with no list to go on with."""
    if path.suffix.lower() not in YAML_SUFFIXES or not path.is_file() or not (text := text_of(path)).strip():
        return Destination(indent)
    content = read_source(path).content
    last: Any = yaml.compose(text, yaml.CBaseLoader)
    lead = "" if text.endswith("\n") else "\n"
    if isinstance(content, dict) and not last.flow_style:
        key, last = last.value[-1]
        if "cases" not in content:
            return Destination(key.start_mark.column + indent, f"{lead}{' ' * key.start_mark.column}cases:\n")
        content = content["cases"] if key.value == "cases" else None
        if key.value == "cases" and last.value == "":
            return Destination(key.start_mark.column + indent, lead)
    if last is None:
        return Destination(indent, lead)
    if not isinstance(content, list) or last.flow_style:
        raise UsageError(
            f"{path}: nothing was added, since this file does not end with a list of cases. "
            "Send them to a new file with `> cases.yaml`, and `include` that."
        )
    names = tuple(str(case.get("name")) for case in content if isinstance(case, dict))
    return Destination(last.start_mark.column, lead + "\n", names)
