"""promptfoo's variables and prompts: Nunjucks templates, which Jinja reads nearly alike, and `file://` references."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from eval_core.errors import UsageError
from eval_core.model.text import as_json, quote
from eval_core.project.paths import matching
from eval_core.suite.importers.draft import CustomCode, Untranslatable
from eval_core.suite.importers.promptfoo.assertions import js_text
from eval_core.suite.importers.source import read_source, text_of

_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_SCRIPT = re.compile(r"package:.*|.*\.(py|rb|sh|[cm]?[jt]s)(:[\w.]+)?")
_REMOTE = re.compile(r"(?!file:)[a-z]+://\S+")
_DATA = (".json", ".jsonl", ".yaml", ".yml")


def is_reference(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(("file://", "package:"))


class Files:
    """Paths start from the config's folder. A file of tests does not say where that is, so those above it are tried."""

    def __init__(self, folder: Path, is_config: bool) -> None:
        self._folders = [folder] if is_config else [folder, *folder.absolute().parents[:3]]
        self.paths = cache(self._paths)
        self.content = cache(self._content)

    def _paths(self, reference: str) -> list[Path]:
        name = reference.removeprefix("file://")
        if _SCRIPT.fullmatch(name):
            raise CustomCode(f"{quote(name)} is custom code")
        if _REMOTE.fullmatch(name):
            raise Untranslatable(f"{quote(name)} is not a file; download it")
        for folder in self._folders if "\0" not in name and len(name) < 250 else ():
            if found := [path for path in matching(folder, name) if path.is_file()]:
                return found
        raise Untranslatable(f"there is no file {quote(name)}")

    def _content(self, reference: str, as_data: bool = True) -> Any:
        path = self.paths(reference)[0]
        try:
            return read_source(path).content if as_data and path.suffix in _DATA else text_of(path).strip()
        except UsageError as error:
            raise Untranslatable(str(error).rstrip(".")) from None


def render(template: str, variables: dict[str, Any], is_strict: bool = True) -> str:
    """Unless it `is_strict`, a missing variable is empty, as in promptfoo."""
    if "{{" not in template and "{%" not in template:
        return template
    if (names := _simple_names(template)) is not None and all(name in variables for name in names):
        return _VARIABLE.sub(lambda match: _shown(variables[match[1]]), template)
    try:
        return str(_compiled(template, is_strict).render(variables))
    except Exception as error:  # a template can raise anything
        raise Untranslatable(f"its template cannot be filled in: {quote(error)}") from None


@cache
def _simple_names(template: str) -> list[str] | None:
    """Those of a template that has nothing but plain variables, which is quicker to fill in without Jinja."""
    return None if re.search(r"\{[{%#]", _VARIABLE.sub("", template)) else _VARIABLE.findall(template)


@cache
def _compiled(template: str, is_strict: bool) -> Any:
    from jinja2 import StrictUndefined, Undefined
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    environment = ImmutableSandboxedEnvironment(
        undefined=StrictUndefined if is_strict else Undefined,
        keep_trailing_newline=True,
        finalize=lambda value: value if isinstance(value, Undefined) else _shown(value),
    )
    environment.filters["dump"] = as_json
    return environment.from_string(template)


def _shown(value: Any) -> str:
    return "" if value is None else js_text(value)


def names_in(text: str) -> set[str]:
    """The words that a template, or an assertion's code, may use as variables."""
    tags = re.findall(r"\{\{[^{}]*\}\}|\{%[^%]*%\}|vars\W{1,3}\w+", text)
    return set(re.findall(r"\w+", " ".join(tags)))


def resolved(variables: dict[str, Any], files: Files) -> dict[str, Any]:
    """With their files read, and one another filled in."""
    values = {name: files.content(value, False) if is_reference(value) else value for name, value in variables.items()}
    values = {name: value.removesuffix("\n") if isinstance(value, str) else value for name, value in values.items()}

    def fill(value: Any) -> Any:
        if not isinstance(value, str) or "{{" not in value:
            return value
        return _VARIABLE.sub(lambda match: _shown(values.get(match[1], match[0])), value)

    for _ in range(2):
        values = {name: fill(value) for name, value in values.items()}
    return values
