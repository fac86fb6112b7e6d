"""Finding out what a ban of a tool could be mistaken about. When in doubt, its parameters are unknown."""

from __future__ import annotations

import inspect
import re
from typing import Any

from eval_core.portable.tool_facts import ToolFacts
from eval_core.worker.tools.arguments import INJECTED
from eval_core.worker.tools.layers import Layer

# A lone parameter may hold all the model's arguments, unless its type is made of these.
_SIMPLE_TYPES = {"str", "int", "float", "bool", "None", "typing", "Optional", "Union"}
_SIMPLE_START = re.compile(r"(typing\.)?(list|List|Literal|Annotated\[(str|int|float|bool|list))\b")
_HOLDER_NAMES = {"args", "arguments", "params", "parameters", "input", "inputs", "tool_input", "payload", "data"}
_CONTEXT_NAMES = {"self", "cls", "ctx", "context"}


def tool_facts(tool: Any, layers: list[Layer]) -> ToolFacts:
    # A method's name, or that of a function with bound arguments, says little about which tool it is.
    names = [layer.function.__name__ for layer in layers if layer.role == "core" and not layer.marks]
    try:
        return ToolFacts(names, _parameters(tool, layers))
    except Exception:  # a signature or a schema that cannot be had
        return ToolFacts(names)


def _parameters(tool: Any, layers: list[Layer]) -> list[str] | None:
    cores = [layer for layer in layers if layer.role == "core"]
    if not cores or any(layer.role == "suspect" or layer.binder.takes_json for layer in layers):
        return None
    names = _in_schema(tool)
    for layer in cores:
        parameters = list(inspect.signature(layer.function).parameters.values())
        if any(each.kind is each.VAR_KEYWORD or "alias=" in str(each) for each in parameters):
            return None
        own = [each for each in parameters if each.name not in layer.marks and not _is_context(each)]
        if len(own) == 1 and _may_be_spread(own[0]):
            return None
        names += [each.name for each in parameters if each.name not in ("self", "cls")]
    names += [name for layer in layers if layer.role == "wrapper" for name in layer.binder.names]
    return list(dict.fromkeys(names))


def _in_schema(tool: Any) -> list[str]:
    """The names that the model is given, which may be aliases. LangChain is the one that keeps a schema apart."""
    schema = getattr(tool, "args_schema", {})
    if schema is None:
        return ["__arg1"] if hasattr(tool, "func") else []
    return list((schema if isinstance(schema, dict) else schema.model_json_schema()).get("properties", ()))


def _type_of(parameter: inspect.Parameter) -> str:
    annotation = parameter.annotation
    return annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)


def _is_context(parameter: inspect.Parameter) -> bool:
    words = re.findall(r"\w+", _type_of(parameter))
    return parameter.name in _CONTEXT_NAMES or not INJECTED.isdisjoint(words)


def _may_be_spread(parameter: inspect.Parameter) -> bool:
    if parameter.annotation is parameter.empty:
        return parameter.name in _HOLDER_NAMES
    text = _type_of(parameter)
    return not (_SIMPLE_START.match(text) or _SIMPLE_TYPES.issuperset(re.findall(r"\w+", text)))
