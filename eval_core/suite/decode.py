"""Nodes as the model's types. The type decides what a scalar means, so text stays as it was typed.

A decoder that meets a mistake notes it and carries on, so that one pass finds them all.
"""

import math
import re
from collections.abc import Callable
from datetime import date
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec

from eval_core.model.case import Case, HistoryMessage, Mock
from eval_core.model.policy import Policy
from eval_core.suite.nodes import Node, Problems, did_you_mean

Decoder = Callable[[Node, str, Problems], Any]

_NULLS = ("", "~", "null", "Null", "NULL")
_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,99})(\.\d+)?([eE][-+]?\d{1,2})?", re.ASCII)
_HOMES = {
    **dict.fromkeys(Case.__struct_fields__, "in a case"),
    **dict.fromkeys(Policy.__struct_fields__, "under `gate`"),
    **dict.fromkeys(("python", "command", "http", "tools", "isolation", "setup"), "under `agent`"),
    **dict.fromkeys(("agent", "cases", "gate", "accept", "include", "defaults", "workspace"), "at the top level"),
}


def data(node: Node, *_: object) -> Any:
    """Free-form data. Only what JSON would spell the same way is a number or a truth value."""
    value = node.value
    if isinstance(value, list):
        return [data(item) for item in value]
    if isinstance(value, dict):
        return {key: data(item) for key, item in value.items()}
    if not node.bare:
        return value
    if value in _NULLS:
        return None
    if value.lower() in ("true", "false"):
        return value.lower() == "true"
    if number := _NUMBER.fullmatch(value):
        return float(value) if number[2] or number[3] else int(value)
    return value


def _message(node: Node, key: str, problems: Problems) -> Any:
    """Free-form, since each framework has its own spelling. But a user who says `7` has still written text."""
    if not isinstance(node.value, dict):
        return _mistake(node, key, "a list of mappings such as {role: user, content: TEXT}", problems)
    for name, item in node.value.items():
        if item.bare and not item.value and name != "content":
            problems.add(item.line, f"`{name}` in `{key}` has no value. Text that holds a comma needs quotes.")
    message = data(node)
    if isinstance(message.get("content"), int | float):
        message["content"] = node.value["content"].value
    return message


@cache
def decoder(kind: Any) -> Decoder:
    if kind == HistoryMessage:
        return _message
    base = _base(kind)
    origin = get_origin(base)
    if base is Any:
        return data
    if origin in (Union, UnionType):
        return _union([option for option in get_args(base) if option is not NoneType])
    if origin is tuple:
        return _list(decoder(get_args(base)[0]))
    if origin is dict:
        return _mapping(*map(decoder, get_args(base)))
    if _is_struct(base):
        return _struct(base)
    return _scalar(kind, base)


def _base(kind: Any) -> Any:
    return get_args(kind)[0] if get_origin(kind) is Annotated else kind


def _is_struct(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, msgspec.Struct)


def _mistake(node: Node, key: str, expected: str, problems: Problems) -> None:
    if isinstance(node.value, str) and not node.value:
        hint = " Text that starts with # needs quotes." if node.bare else ""
        problems.add(node.line, f"`{key}` has an empty value. Give {expected}, or remove it.{hint}")
        return
    found = {list: "a list", dict: "a mapping"}.get(type(node.value)) or f"`{str(node.value)[:60]}`"
    hint = " Text that holds `: ` or starts with a bracket needs quotes." if expected == "text" else ""
    problems.add(node.line, f"`{key}` must be {expected}, not {found}.{hint}")


def _union(options: list[Any]) -> Decoder:
    if len(options) == 1:
        return decoder(options[0])
    bases = {_base(option): decoder(option) for option in options}
    first = decoder(options[0])
    for_list = next((read for base, read in bases.items() if get_origin(base) is tuple), first)
    for_mapping = next((read for base, read in bases.items() if _is_struct(base) or get_origin(base) is dict), for_list)

    def decode(node: Node, key: str, problems: Problems) -> Any:
        if not isinstance(node.value, str):
            return (for_list if isinstance(node.value, list) else for_mapping)(node, key, problems)
        if bool in bases and isinstance(truth := data(node), bool):
            return truth
        return (bases.get(str) or bases.get(float) or first)(node, key, problems)

    return decode


def _list(item: Decoder) -> Decoder:
    def decode(node: Node, key: str, problems: Problems) -> Any:
        return tuple([item(child, key, problems) for child in (node.value if isinstance(node.value, list) else [node])])

    return decode


def _mapping(name: Decoder, item: Decoder) -> Decoder:
    def decode(node: Node, key: str, problems: Problems) -> Any:
        if not isinstance(node.value, dict):
            return _mistake(node, key, "a mapping", problems)
        return {name(Node(k, v.line), key, problems): item(v, k, problems) for k, v in node.value.items()}

    return decode


@cache
def _field_types(kind: type[msgspec.Struct]) -> dict[str, Any]:
    return {
        name: hint for base in reversed(kind.__mro__) for name, hint in getattr(base, "__annotations__", {}).items()
    }


def decode_fields(kind: type[msgspec.Struct], node: Node, key: str, problems: Problems) -> dict[str, Any]:
    if not isinstance(node.value, dict):
        _mistake(node, key, f"a mapping with keys such as `{kind.__struct_fields__[0]}`", problems)
        return {}
    values, decoders = {}, _field_decoders(kind)
    for name, child in node.value.items():
        if name not in decoders:
            if name not in kind.__struct_fields__:
                fix = f"It belongs {_HOMES[name]}." if name in _HOMES else did_you_mean(name, kind.__struct_fields__)
                fix = "Put what the tool returns under `result`." if kind is Mock else fix
                problems.add(child.line, f"unknown key `{name}` in `{key}`. {fix}")
                continue
            decoders[name] = decoder(_field_types(kind)[name])
        values[name] = decoders[name](child, name, problems)
    return values


@cache
def _field_decoders(kind: type[msgspec.Struct]) -> dict[str, Decoder]:
    """Filled in as keys are met, since a suite uses few of them."""
    return {}


def build(kind: type[msgspec.Struct], values: dict[str, Any], node: Node, key: str, problems: Problems) -> Any:
    try:
        return kind(**values)
    except TypeError:
        for field in msgspec.structs.fields(kind):
            if field.required and field.name not in values and isinstance(node.value, dict):
                problems.add(node.line, f"`{field.name}` is missing in `{key}`. Add it.")
        return None


def _struct(kind: type[msgspec.Struct]) -> Decoder:
    return lambda node, key, problems: build(kind, decode_fields(kind, node, key, problems), node, key, problems)


def _scalar(kind: Any, base: Any) -> Decoder:
    metas = get_args(kind)[1:] if kind is not base else ()
    if base is str and not any(meta.pattern for meta in metas):
        return _text(may_be_empty=not any(meta.min_length for meta in metas))
    choices = get_args(base) if get_origin(base) is Literal else ()
    expected = f"one of {', '.join(choices)}" if choices else _describe(base, metas)

    def decode(node: Node, key: str, problems: Problems) -> Any:
        value: Any = node.value
        if isinstance(value, str):
            value = _TRUTHS.get(value.lower(), value) if base is bool else value.lower() if choices else value
        try:
            converted = msgspec.convert(
                value, int if base is float and not metas and _is_whole(value) else kind, strict=False
            )
        except msgspec.ValidationError:
            return _mistake(node, key, expected, problems)
        if isinstance(converted, float) and not math.isfinite(converted):
            return _mistake(node, key, expected, problems)
        return converted

    return decode


def _is_whole(value: object) -> bool:
    """Such a number keeps all its digits, which a float would not."""
    return isinstance(value, str) and value.removeprefix("-").isdecimal()


def _text(may_be_empty: bool) -> Decoder:
    def decode(node: Node, key: str, problems: Problems) -> Any:
        value = node.value
        if isinstance(value, str) and (value.strip() or (may_be_empty and not node.bare)):
            return value
        return _mistake(Node("", node.line, node.bare) if isinstance(value, str) else node, key, "text", problems)

    return decode


def _describe(base: Any, metas: tuple[msgspec.Meta, ...]) -> str:
    noun = {
        int: "a whole number",
        float: "a number",
        bool: "true or false",
        date: "a date such as 2027-03-31",
        str: "written as module:name",
    }[base]
    words = {"gt": "above", "ge": "at least", "le": "at most"}
    bounds = [
        f"{word} {getattr(m, key):,}" for m in metas for key, word in words.items() if getattr(m, key) is not None
    ]
    return f"{noun}, {' and '.join(bounds)}" if bounds else noun
