"""The suite for an agent that was found."""

import json
import os
import re
import textwrap
from pathlib import Path

from eval_core.cli.starter import template
from eval_core.cli.starter.adapter_text import adapter_name, is_for_node
from eval_core.project.paths import folders_up
from eval_core.project.survey.find import Find
from eval_core.project.survey.listing import ADAPTER

ENV_EXAMPLES = (".env.example", ".env.sample", ".env.template", ".env.local.example")


def suite(find: Find) -> str:
    lines = [_entry(find)]
    if find.tools:
        lines.append(f"tools: {find.tool_list or f'{ADAPTER}:TOOLS'}  # tracked, so a case can mock them")
        names = ", ".join(tool.name for tool in find.tools)
        lines += [f"# {line}" for line in textwrap.wrap(f"They are: {names}.", 110)]
    if env_file := env_file_of(find):
        lines.append(f"env_file: {scalar(env_file)}  # loaded if it is there; it overrides nothing")
    return template("own_suite.yaml").replace(f"python: {ADAPTER}:run", "\n  ".join(lines))


def _entry(find: Find) -> str:
    if find.kind == "program":
        return "command: ./my-agent  # name yours: it reads the prompt on standard input, and prints the answer"
    if is_for_node(find):
        return f"command: node {'--import tsx ' if needs_tsx(find) else ''}{adapter_name(find)}"
    return f"python: {ADAPTER}:run"


def needs_tsx(find: Find) -> bool:
    return is_for_node(find) and ("ts" in find.file.suffix or (find.root / "tsconfig.json").exists())


def env_file_of(find: Find) -> str:
    """The one that is there, or else the one that an example asks for."""
    if find.env_file:
        return find.env_file
    folders = folders_up(find.file, find.root)
    names = (".env.local", ".env") if is_for_node(find) else (".env",)
    there = [folder / name for folder in folders for name in names if os.path.isfile(folder / name)]
    is_next = any(find.root.glob("next.config.*"))
    asked_for = [example.with_name(".env.local" if is_next else ".env") for example in env_examples(find)]
    return next((str(path.relative_to(find.root)) for path in (*there, *asked_for)), "")


def env_examples(find: Find) -> list[Path]:
    paths = (folder / name for folder in folders_up(find.file, find.root) for name in ENV_EXAMPLES)
    return list(filter(os.path.isfile, paths))


def scalar(text: str) -> str:
    """As YAML. A name of letters alone could be read as `no` or `null`."""
    return text if re.fullmatch(r"[\w-]*[./][\w./-]*[a-z]", text) else json.dumps(text, ensure_ascii=False)
