"""What stored values have in common."""

from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import asdict


class Value(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """Unknown keys are ignored, so a field with a default can be added within a format."""


V = TypeVar("V", bound=Value)


def fields_of(value: V, kind: type[V]) -> dict[str, Any]:
    """The fields that `value` has as a `kind`, to build another subclass of `kind` from."""
    if type(value) is kind:
        return asdict(value)
    return {name: getattr(value, name) for name in kind.__struct_fields__}
