"""Finding the tool objects that an agent has made with a framework."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator
from typing import Any

_TOOL_CLASSES = {
    "langchain_core.tools.base": "BaseTool",
    "agents.tool": "FunctionTool",
    "pydantic_ai.tools": "Tool",
    "smolagents.tools": "Tool",
}


def tool_classes() -> list[type]:
    """Of the frameworks that are already imported."""
    found = [getattr(sys.modules.get(module), name, None) for module, name in _TOOL_CLASSES.items()]
    return [each for each in found if isinstance(each, type)]


def framework_tools() -> list[Any]:
    """This is quick, since preloaded libraries are frozen and the collector leaves their objects out."""
    # By id, since `isinstance` and `hash` would run the code of proxies and metaclasses.
    kinds = {id(kind) for base in tool_classes() for kind in (base, *descendants(base))}
    return [each for each in gc.get_objects() if id(type(each)) in kinds] if kinds else []


def descendants(owner: type) -> Iterator[type]:
    subclass: type
    for subclass in type.__subclasses__(owner):
        yield subclass
        yield from descendants(subclass)
