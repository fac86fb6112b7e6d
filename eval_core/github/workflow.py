"""Speaking to the runner: annotations, outputs and the job summary."""

import os
import secrets
from collections.abc import Mapping
from typing import Literal

_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def annotate(level: Literal["error", "warning", "notice"], message: str, **place: object) -> None:
    properties = ",".join(f"{key}={str(value).translate(_IN_PROPERTY)}" for key, value in place.items())
    line = f"::{level}{' ' if properties else ''}{properties}::{message.translate(_IN_MESSAGE)}"
    # The runner obeys this older form anywhere in a line.
    print(line.replace("##[", "## ["), flush=True)


def set_outputs(outputs: Mapping[str, object]) -> None:
    delimiter = secrets.token_hex(16)
    texts = {name: "" if value is None else str(value) for name, value in outputs.items()}
    entries = (
        f"{name}<<{delimiter}\n{value}\n{delimiter}\n" if "\n" in value else f"{name}={value}\n"
        for name, value in texts.items()
    )
    _append("GITHUB_OUTPUT", "".join(entries))


def add_summary(markdown: str) -> None:
    _append("GITHUB_STEP_SUMMARY", markdown)


def _append(variable: str, text: str) -> None:
    if path := os.environ.get(variable):
        with open(path, "a", encoding="utf-8") as file:
            file.write(text)
