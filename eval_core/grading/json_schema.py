"""JSON Schema, with a time limit on every pattern. It is slow to import."""

import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jsonschema
import referencing.exceptions

from eval_core.grading import needles
from eval_core.grading.evidence import BrokenCheck
from eval_core.model.text import quote

_SEARCHERS = [
    module
    for name, module in list(sys.modules.items())
    if name.startswith("jsonschema.") and getattr(module, "re", None) is re
]
_LOCK = threading.Lock()


class _TimedRe:
    """The `re` module, but for a `search` that gives up."""

    def search(self, pattern: str, text: str) -> bool:
        return needles.search(pattern, text) is not None

    def __getattr__(self, name: str) -> Any:
        return getattr(re, name)


@contextmanager
def _timed_patterns() -> Iterator[None]:
    """Overriding keywords is not enough: helpers search too, and a nested `$schema` brings the stock keywords back."""
    with _LOCK:
        try:
            for module in _SEARCHERS:
                vars(module)["re"] = _TimedRe()
            yield
        finally:
            for module in _SEARCHERS:
                vars(module)["re"] = re


def misfit(answer: Any, schema: dict[str, Any]) -> jsonschema.ValidationError | None:
    """The error that best explains why the answer does not fit, if it does not."""
    # An empty registry, or a remote $ref would be fetched.
    checker = jsonschema.validators.validator_for(schema)(schema, registry=referencing.Registry())
    try:
        with _timed_patterns():
            error: jsonschema.ValidationError | None = jsonschema.exceptions.best_match(checker.iter_errors(answer))
    except (referencing.exceptions.Unresolvable, RecursionError) as problem:
        raise BrokenCheck(f"a `$ref` in the schema cannot be followed: {quote(problem)}") from None
    return error
