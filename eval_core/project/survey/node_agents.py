"""Finding the agent in a Node project, by the look of its text."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from eval_core.project.survey.find import Find
from eval_core.project.survey.listing import NODE, home_of, text_of

_FROM_THE_SDK = re.compile(r"""from ["']ai["']""")
_GENERATES = re.compile(r"\b(streamText|generateText|createAgentUIStreamResponse|createUIMessageStream)\(")
_FROM_ANOTHER = re.compile(
    r"""(?:from |require\()["'](openai|@openai/|@anthropic-ai/|@langchain/|@mastra/|@google/gen)"""
)
_ROUTE = re.compile(r"^export (?:async function|function|const) POST\b", re.MULTILINE)
_AGENT = re.compile(r"^export const (\w+)[^=\n]*= new (?:ToolLoop|Experimental_)?Agent\b", re.MULTILINE)
_BODY = re.compile(r"\{([^{}]*)\}\s*(?::\s*(?:\{[^{}]*\}|\w+)\s*)?=\s*\(?await \w+\.json\(\)")
_SENT = ("", "id", "messages")


def node_finds(top: Path, files: list[Path]) -> Iterator[Find]:
    for file in (file for file in files if file.suffix in NODE):
        text = text_of(file)
        has_sdk = _FROM_THE_SDK.search(text)
        if not has_sdk and not _FROM_ANOTHER.search(text):
            continue
        find = Find(kind="node", root=home_of(file, top, "package.json"), file=file)
        if has_sdk and _ROUTE.search(text) and _GENERATES.search(text):
            yield replace(find, kind="vercel_route", name="POST", gap=_gap_in_body(text), links=1)
        elif has_sdk and (names := _AGENT.findall(text)):
            yield from (replace(find, kind="vercel_agent", name=name) for name in names)
        elif not has_sdk or _GENERATES.search(text):
            yield replace(find, gap="call your agent")


def _gap_in_body(text: str) -> str:
    """A field with a default need not be sent."""
    if not (body := _BODY.search(text)):
        return "make `body` what your route reads"
    fields = [field.partition(":")[0].strip() for field in body[1].split(",") if "=" not in field]
    lacking = [field for field in fields if field not in _SENT and field.isidentifier()]
    return f"add {', '.join(lacking)} to `body`" if lacking else ""
