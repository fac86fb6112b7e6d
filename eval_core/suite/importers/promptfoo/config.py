"""promptfoo's config, list of tests or table. Each test becomes a case for each prompt, as it runs there."""

import math
import re
from collections.abc import Iterator
from functools import partial, reduce
from itertools import product
from typing import Any, NamedTuple

import msgspec

from eval_core.model.text import as_json, as_text, quote
from eval_core.portable.shapes.entries import is_conversation
from eval_core.portable.shapes.fields import get
from eval_core.portable.values import parsed
from eval_core.suite.importers.chat_log import set_conversation
from eval_core.suite.importers.draft import CustomCode, Draft, Translation, Untranslatable, as_list
from eval_core.suite.importers.headings import rank, role_of_heading, sounds_like_a_check
from eval_core.suite.importers.promptfoo.assertions import CODE, ONLY_SOME_NEED_HOLD, any_of, js_text, translate
from eval_core.suite.importers.promptfoo.table_rows import test_of_row
from eval_core.suite.importers.promptfoo.templates import Files, is_reference, names_in, render, resolved
from eval_core.suite.importers.source import Choices, Source, read_source
from eval_core.suite.validate import MAX_CASES

_PROMPT_FILE = re.compile(r"(file://|[a-z]+://|exec:).*|[^\s{]+\.(txt|md|j2|jsonl?|ya?ml|py|[cm]?[jt]s)(:[\w.]+)?")
_FIELD = re.compile(r"(?:output|JSON\.parse\(output\))\.(?!length$)(\w+)")


class _Test(msgspec.Struct, rename="camel"):
    description: Any = None
    vars: dict[str, Any] | str | list[str] | None = None
    assertions: list[dict[str, Any] | str] | None = msgspec.field(default=None, name="assert")
    options: dict[str, Any] | None = None
    metadata: dict[str, Any] | None = None
    threshold: float | None = None
    prompts: list[str] | None = None
    provider_output: Any = None
    assert_scoring_function: Any = None


class _Prompt(NamedTuple):
    """`template` is text or chat messages, or None if code makes the prompt."""

    template: Any
    label: str = ""


def import_tests(source: Source, choices: Choices) -> Iterator[Draft]:
    try:
        yield from _Promptfoo(source, choices).drafts()
    except Untranslatable as error:
        raise source.error(f"the tests cannot be read: {error}.") from None
    except msgspec.ValidationError as error:
        raise source.error(f"a test is not one that promptfoo would read: {error}.") from None


class _Promptfoo:
    def __init__(self, source: Source, choices: Choices) -> None:
        self._source = source
        keys = source.content.keys() if isinstance(source.content, dict) else None
        is_config = keys is not None and ("tests" in keys or keys.isdisjoint(("vars", "assert")))
        self._config: dict[str, Any] = source.content if is_config else {"tests": source.content}
        self._files = Files(source.path.parent, is_config)
        self._prompt_variable = next((name for name, role in choices.columns.items() if role == "prompt"), None)
        self._default = self._test(self._followed(self._config.get("defaultTest") or {}))
        providers = as_text(get(self._config, "providers", "targets"))
        # A model sees only the prompt. Code or a service may read any variable.
        self._provider_reads = not providers or bool(
            re.search(r'file://|"(https?|python|exec|ws)[:"]|\.(py|js)"', providers)
        )
        for key in ("redteam", "extensions", "derivedMetrics"):
            if self._config.get(key):
                source.note(f"NOT IMPORTED `{key}`: goldgate has nothing like it.")
        if "assert" in self._config:
            source.note("NOT IMPORTED `assert` at the top, which promptfoo ignores too. Move it under `defaultTest`.")
        if '"transform"' in providers:
            source.note("A provider's `transform` is not imported. Have the agent return what it gave.")

    def drafts(self) -> Iterator[Draft]:
        prompts = [] if self._prompt_variable else list(self._prompts(self._config.get("prompts") or []))
        if any(prompt.template is None for prompt in prompts):
            self._source.note("Code makes a prompt, so the agent is given the variables. Have it call that code.")
        prompts = list({repr(prompt.template): prompt for prompt in prompts}.values()) or [_Prompt(None)]
        for test in self._all_tests():
            # A test may name the prompts that it is for.
            named = [one for one in prompts if any(one.label.startswith(n.rstrip("*")) for n in test.prompts or ())]
            for variables, prompt in product(self._combinations(test), named or prompts):
                label = (prompt.label or f"prompt {prompts.index(prompt) + 1}") if len(prompts) > 1 else ""
                yield self._draft(test, variables, prompt, label)

    def _followed(self, value: Any) -> Any:
        """What a `file://` or a `$ref` stands for."""
        if is_reference(value):
            return self._files.content(value)
        if not isinstance(reference := get(value, "$ref") if isinstance(value, dict) else None, str):
            return value
        file, _, pointer = reference.partition("#")
        found = reduce(get, filter(None, pointer.split("/")), self._files.content(file) if file else self._config)
        if found is None:
            raise Untranslatable(f"{quote(reference)} points at nothing")
        return found

    def _test(self, raw: Any) -> _Test:
        if isinstance(raw, dict) and isinstance(raw.get("assert"), dict | str):
            raw = raw | {"assert": [raw["assert"]]}
        test = msgspec.convert(raw, _Test)
        if isinstance(test.vars, str | list):
            names = [test.vars] if isinstance(test.vars, str) else test.vars
            parts = msgspec.convert([self._files.content(name) for name in names], list[dict[str, Any]])
            test.vars = {name: value for part in parts for name, value in part.items()}
        return test

    def _tests(self, listed: Any, is_table: bool = False) -> Iterator[_Test]:
        for item in as_list(listed or []):
            if isinstance(item, dict) and item.keys() <= {"path", "config"} and "path" in item and not is_table:
                item = item["path"]
            if isinstance(item, str):
                for path in self._files.paths(item):
                    source = read_source(path)
                    yield from self._tests(source.content, source.is_table)
            elif isinstance(item, dict) and (is_table or any(key.startswith("__") for key in item)):
                yield self._test(test_of_row(item))
            else:
                yield self._test(self._followed(item))

    def _all_tests(self) -> Iterator[_Test]:
        scenarios = self._followed(self._config.get("scenarios")) or []
        tests = self._config.get("tests") or ([] if scenarios else [{}])
        for test in self._tests(tests, self._source.is_table):
            yield _merged(self._default, test)
        for listed in map(self._followed, as_list(scenarios)):
            for scenario in as_list(listed):
                tests = list(self._tests(get(scenario, "tests") or [{}]))
                for shared, test in product(self._tests(get(scenario, "config") or [{}]), tests):
                    yield _merged(self._default, _merged(shared, test))

    def _combinations(self, test: _Test) -> Iterator[dict[str, Any]]:
        """A list of texts, or a glob of files, gives a test for each."""
        variables = test.vars if isinstance(test.vars, dict) else {}
        expands = not get(test.options, "disableVarExpansion")
        options = []
        for value in variables.values():
            if expands and is_reference(value) and "*" in value:
                value = [f"file://{path.absolute()}" for path in self._files.paths(value)]
            is_many = expands and isinstance(value, list) and value and isinstance(value[0], str)
            options.append(value if is_many else [value])
        if math.prod(map(len, options)) > MAX_CASES:
            raise Untranslatable(f"the lists in one test's `vars` make over {MAX_CASES:,} cases")
        return (dict(zip(variables, values, strict=True)) for values in product(*options))

    def _prompts(self, listed: Any) -> Iterator[_Prompt]:
        if isinstance(listed, dict):
            listed = [{"raw": raw, "label": label} for raw, label in listed.items()]
        for item in as_list(listed):
            raw, label = (get(item, "raw", "id"), as_text(item.get("label"))) if isinstance(item, dict) else (item, "")
            if not isinstance(raw, str) or not _PROMPT_FILE.fullmatch(raw):
                yield _Prompt(raw if isinstance(raw, list) else _as_messages(as_text(raw)), label)
                continue
            try:
                paths = self._files.paths(raw)
            except CustomCode:
                yield _Prompt(None, label)
                continue
            for path in paths:
                content = self._files.content(str(path.absolute()), path.suffix in (".yaml", ".yml"))
                is_several = path.suffix == ".txt"
                for part in re.split(r"(?m)^[ \t]*---[ \t]*$", content) if is_several else [content]:
                    if part and (not isinstance(part, str) or (part := part.strip())):
                        yield _Prompt(_as_messages(part), label or (path.stem if len(paths) > 1 else ""))

    def _draft(self, test: _Test, variables: dict[str, Any], prompt: _Prompt, label: str) -> Draft:
        draft = Draft()
        draft.metadata = dict(test.metadata or {})
        if description := as_text(test.description).strip():
            draft.set("description", description)
        try:
            inner = names_in(" ".join(value for value in variables.values() if isinstance(value, str)))
            variables = resolved(variables, self._files)
            self._ask(draft, test, variables, prompt, inner)
        except Untranslatable as error:
            draft.metadata["vars"] = variables
            draft.skip(str(error))
        draft.title, draft.suffix = description or _title(variables), label
        if get(test.options, "transformVars") or test.provider_output is not None:
            draft.skip("it has `transformVars` or `providerOutput`, which cannot be imported")
        for assertion in test.assertions or ():
            self._assert(draft, assertion, test, variables)
        if test.assert_scoring_function or (test.threshold is not None and len(test.assertions or ()) > 1):
            draft.remarks.append("CHANGED: every check must hold, where promptfoo weighs them into one score.")
            self._source.note("Some tests passed by a weighted score. Now each of their checks must hold.")
        return draft

    def _ask(self, draft: Draft, test: _Test, variables: dict[str, Any], prompt: _Prompt, inner: set[str]) -> None:
        """`inner` are the variables that others hold."""
        rest = dict(variables)
        if prompt.template is not None:
            used = names_in(as_text(prompt.template))
            if "_conversation" in used:
                raise Untranslatable("its prompt goes on from earlier tests; write them as `turns`")
            asked = _filled(prompt.template, variables)
            rest = {name: value for name, value in rest.items() if name not in used}
        elif name := self._prompt_variable or _likely_prompt(variables):
            if name not in rest:
                raise Untranslatable(f"it has no variable {quote(name)}")
            asked = as_text(rest.pop(name))
        else:
            asked = None
        if isinstance(asked, str) and asked.startswith("[") and is_conversation(messages := parsed(asked)):
            asked = messages
        if isinstance(asked, list):
            set_conversation(draft, asked)
        elif asked is not None:
            prefix, suffix = (as_text(get(test.options, key)) for key in ("prefix", "suffix"))
            draft.set("prompt", prefix + as_text(asked) + suffix)
        if asked is not None:
            rest = {name: value for name, value in rest.items() if name not in inner}
        # What only assertions use may be the answer, and must not reach the agent.
        private = names_in(as_json(test.assertions)) if rest and asked is not None else set()
        is_read = self._provider_reads or prompt.template is None
        given = {k: v for k, v in rest.items() if is_read and k not in private and not sounds_like_a_check(k)}
        if given:
            draft.set("input", given)
        draft.metadata |= {name: value for name, value in rest.items() if name not in given}

    def _assert(self, draft: Draft, raw: Any, test: _Test, variables: dict[str, Any]) -> None:
        try:
            assertion = self._followed(raw)
        except Untranslatable as error:
            draft.lose("assertion", str(error), raw)
            return
        members = assertion if isinstance(assertion, list) else None
        if get(assertion, "type") == "assert-set" and assertion.get("threshold") in (None, 1):
            members = assertion.get("assert")
        if isinstance(members, list):
            for member in members:
                self._assert(draft, member, test, variables)
            return
        kind = as_text(get(assertion, "type")) or "assertion"
        original = get(assertion, "value") if kind in CODE and "config" not in assertion else assertion
        draft.carry(kind, original, partial(self._translate, assertion, test, variables))

    def _translate(self, assertion: Any, test: _Test, variables: dict[str, Any]) -> Translation:
        kind, value, threshold = assertion["type"], assertion.get("value"), assertion.get("threshold")
        if kind.removeprefix("not-") in CODE:
            raise CustomCode
        steps = [get(test.options, "transform", "postprocess"), get(assertion, "transform")]
        transform = " then ".join(map(as_text, filter(None, steps)))
        if kind == "llm-rubric" and isinstance(value, str) and (field := _FIELD.fullmatch(transform.strip())):
            value = f"Judge only the field `{field[1]}` of the answer. {self._value(value, variables)}"
        elif transform and kind not in ("latency", "cost") and not kind.startswith("trajectory:"):
            raise CustomCode("it looks at what a `transform` makes of the answer; write it as a `validator`")
        if assertion.get("weight") == 0:
            raise Untranslatable("with a weight of 0 it never fails in promptfoo")
        if kind == "assert-set":
            members = [self._followed(member) for member in assertion["assert"]]
            if not 0 < threshold * len(members) <= 1 or any("weight" in member for member in members):
                raise Untranslatable(ONLY_SOME_NEED_HOLD)
            return any_of([self._translate(member, test, variables) for member in members])
        value = (
            [self._value(item, variables) for item in value]
            if isinstance(value, list)
            else self._value(value, variables)
        )
        translation = translate(kind, value, threshold, variables)
        if "judge" in translation.checks and (get(assertion, "rubricPrompt") or get(test.options, "rubricPrompt")):
            return translation._replace(differs="the judge has its own instructions, and not your `rubricPrompt`")
        return translation

    def _value(self, value: Any, variables: dict[str, Any]) -> Any:
        if is_reference(value):
            return self._files.content(value)
        return render(value, variables) if isinstance(value, str) else value


def _merged(default: _Test, test: _Test) -> _Test:
    inherited = [] if get(test.options, "disableDefaultAsserts") else default.assertions or []
    mappings = {
        key: (getattr(default, key) or {}) | (getattr(test, key) or {}) for key in ("vars", "options", "metadata")
    }
    others = {key: getattr(default, key) for key in _Test.__struct_fields__ if getattr(test, key) is None}
    return msgspec.structs.replace(test, **others | mappings | {"assertions": [*inherited, *(test.assertions or ())]})


def _as_messages(template: Any) -> Any:
    return messages if is_conversation(messages := parsed(template)) else template


def _filled(template: Any, variables: dict[str, Any]) -> Any:
    if isinstance(template, dict):
        return {key: _filled(item, variables) for key, item in template.items()}
    if isinstance(template, list):
        return [_filled(item, variables) for item in template]
    return render(template, variables, is_strict=False) if isinstance(template, str) else template


def _likely_prompt(variables: dict[str, Any]) -> str | None:
    texts = [name for name, value in variables.items() if isinstance(value, str)]
    usual = [name for name in texts if role_of_heading(name) == "prompt"]
    return min(
        usual, key=lambda name: rank(name, "prompt"), default=texts[0] if len(variables) == len(texts) == 1 else None
    )


def _title(variables: dict[str, Any]) -> str:
    """A filled-in template starts alike in every case, so the variables tell more."""
    if name := _likely_prompt(variables):
        return str(variables[name])
    return " ".join(js_text(value)[:40] for value in variables.values() if isinstance(value, str | int | float))
