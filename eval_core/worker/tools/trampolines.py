"""Code that stands in for a function's own, and hands each call to a hook.

It is of the same kind as the original and claims the same place in the source, so `inspect` gives the same answers.
"""

from __future__ import annotations

import functools
import inspect
from types import CellType, CodeType, FunctionType
from typing import Any, Callable

PLAIN, COROUTINE, GENERATOR, STREAM = 0, inspect.CO_COROUTINE, inspect.CO_GENERATOR, inspect.CO_ASYNC_GENERATOR

_BODIES = {
    PLAIN: "def forward({}): {}return {}",
    COROUTINE: "async def forward({}): {}return await {}",
    GENERATOR: "def forward({}): {}return (yield from {})",
    STREAM: """async def forward({}):
        {}_gg_stream = {}
        _gg_step = _gg_stream.asend(None)
        while True:
            try: _gg_item = await _gg_step
            except StopAsyncIteration: return
            try: _gg_step = _gg_stream.asend((yield _gg_item))
            except GeneratorExit: await _gg_stream.aclose(); raise
            except BaseException as _gg_error: _gg_step = _gg_stream.athrow(_gg_error)""",
}
_ANY = ("*_gg_args, **_gg_kwargs", "_gg_args, _gg_kwargs")


class Hook:
    """A constant of the code. `enter(scope, args, kwargs)` finds the function's globals and closure on `scope`."""

    def __init__(self, enter: Callable[..., Any]) -> None:
        self.enter = enter

    def __reduce__(self) -> Any:
        raise TypeError("a tracked tool can be pickled only by name; define it at the top of a module")


def kind_of(tool: Any) -> int:
    while isinstance(tool, functools.partial):
        tool = tool.func
    code = getattr(tool if inspect.isroutine(tool) else type(tool).__call__, "__code__", None)
    return _kind(code) if isinstance(code, CodeType) else PLAIN


def _kind(code: CodeType) -> int:
    return code.co_flags & (COROUTINE | GENERATOR | STREAM)


def parameter_names(code: CodeType) -> tuple[str, ...]:
    starred = bool(code.co_flags & inspect.CO_VARARGS) + bool(code.co_flags & inspect.CO_VARKEYWORDS)
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + starred]


def in_front_of(tool: Any, enter: Callable[..., Any]) -> Any:
    """A new function that looks like the tool."""
    code = _hooked(_template(kind_of(tool), *_ANY, 0, ""), enter)
    front = functools.wraps(tool)(FunctionType(code, globals()))
    # What a cache offers is on its type, where `wraps` does not look.
    vars(front).update({key: getattr(tool, key) for key in ("cache_info", "cache_clear") if hasattr(tool, key)})
    return front


def taking_anything(code: CodeType, enter: Callable[..., Any]) -> CodeType:
    """The hook sees just what was passed, even if it does not fit. The function's signature must be kept apart."""
    # Some frameworks look for a parameter in co_varnames.
    unused = "".join(f"0 and ({name} := 0); " for name in parameter_names(code))
    return _like(code, _template(_kind(code), *_ANY, len(code.co_freevars), unused), enter)


def with_same_parameters(code: CodeType, enter: Callable[..., Any]) -> CodeType:
    """For functions that are yet to be made from it. The hook sees defaults as if they had been passed."""
    names = list(parameter_names(code))
    more = [f"**{names.pop()}"] if code.co_flags & inspect.CO_VARKEYWORDS else []
    rest = [f"*{names.pop()}"] if code.co_flags & inspect.CO_VARARGS else []
    positional, named = names[: code.co_argcount], names[code.co_argcount :]
    star = ["*"] if named and not rest else rest
    declared = [*positional, *star, *named, *more]
    if code.co_posonlyargcount:
        declared.insert(code.co_posonlyargcount, "/")
    args, kwargs = "".join(f"{n}, " for n in positional + rest), ", ".join([f"{n!r}: {n}" for n in named] + more)
    doc = FunctionType(code, {}, closure=tuple(CellType() for _ in code.co_freevars)).__doc__
    first = "" if doc is None else f"{doc!r}; "
    template = _template(_kind(code), ", ".join(declared), f"({args}), {{{kwargs}}}", len(code.co_freevars), first)
    return _like(code, template, enter)


def _like(code: CodeType, template: CodeType, enter: Callable[..., Any]) -> CodeType:
    copied = ("co_name", "co_qualname", "co_filename", "co_firstlineno", "co_freevars")
    return _hooked(template, enter).replace(**{key: getattr(code, key) for key in copied if hasattr(code, key)})


def _hooked(template: CodeType, enter: Callable[..., Any]) -> CodeType:
    return template.replace(co_consts=tuple(Hook(enter) if c == "<hook>" else c for c in template.co_consts))


@functools.cache
def _template(kind: int, declared: str, passed: str, free_variables: int, first: str) -> CodeType:
    """A function's code can only be replaced by code with as many free variables."""
    cells = ", ".join(f"_gg_{index:04}" for index in range(free_variables))
    forward = _BODIES[kind].format(declared, first, f"'<hook>'.enter(lambda: [{cells}], {passed})")
    scope: dict[str, Any] = {}
    exec(compile(f"def outer({cells}):\n    {forward}\n    return forward", __file__, "exec"), scope)
    return scope["outer"](*[None] * free_variables).__code__  # type: ignore[no-any-return]
