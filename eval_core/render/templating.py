"""The templates, and the files that they inline."""

import contextlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

_FOLDER = Path(__file__).with_name("templates")


class _Compiled(jinja2.FileSystemBytecodeCache):
    """Compiling takes a tenth of a small run, so the result is kept where Python keeps its own, if it can be."""

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with contextlib.suppress(OSError):
            super().dump_bytecode(bucket)


def asset(name: str) -> str:
    return (_FOLDER / name).read_text(encoding="utf-8")


@cache
def template(name: str, *filters: Callable[..., Any]) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(asset),
        bytecode_cache=_Compiled(str(_FOLDER.with_name("__pycache__"))),
        autoescape=not name.endswith(".md.j2"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        optimized=False,
    )
    environment.filters.update({function.__name__: function for function in filters})
    return environment.get_template(name)
