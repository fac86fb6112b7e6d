"""The adapter through which a suite calls the agent that was found."""

import json
import os
import re
import textwrap

from eval_core.cli.starter import template
from eval_core.project.survey.find import Find
from eval_core.project.survey.listing import ADAPTER

TITLES = {
    "langgraph": "a LangGraph graph",
    "langchain": "a LangChain AgentExecutor",
    "openai_agents": "an agent of the OpenAI Agents SDK",
    "pydantic_ai": "a Pydantic AI agent",
    "adk": "a Google ADK agent",
    "adk_app": "a Google ADK app",
    "smolagents": "a smolagents agent",
    "strands": "a Strands agent",
    "function": "a Python function",
    "vercel_route": "a route of the Vercel AI SDK",
    "vercel_agent": "an agent of the Vercel AI SDK",
    "node": "a Node function",
}
_IMPORT = "from my_agent import agent\n"
_CALL = 'agent([*history, {"role": "user", "content": prompt}])'


def is_for_node(find: Find) -> bool:
    return find.kind in ("vercel_route", "vercel_agent", "node")


def adapter_name(find: Find) -> str:
    return f"{ADAPTER}.mjs" if is_for_node(find) else f"{ADAPTER}.py"


def gap_of(find: Find) -> str:
    is_out_of_reach = find.name and not find.module and not is_for_node(find)
    gap = f"import {find.name} from a file whose path Python can import" if is_out_of_reach else find.gap
    doubt = f"check that {find.name} is the agent that your users reach, and not one step of your own code"
    return "; ".join(filter(None, [doubt if find.is_a_guess else "", gap]))


def adapter(find: Find) -> str:
    """One with a gap stops as it is loaded, so that it can neither pass nor be recorded as a baseline."""
    gap = gap_of(find)
    unfinished = gap and json.dumps(f"Finish {adapter_name(find)}: {gap}. Then delete this line.", ensure_ascii=False)
    return _for_node(find, unfinished) if is_for_node(find) else _for_python(find, unfinished)


def _for_node(find: Find, unfinished: str) -> str:
    text = template(f"adapters/{find.kind}.mjs.txt")
    stop = f"throw new Error({unfinished});\n" if unfinished else ""
    if not find.name:
        # Imports are loaded before any statement runs.
        return stop + text.replace("import { agent }", "// import { agent }")
    if find.name not in ("agent", "POST"):
        text = text.replace("{ agent }", f"{{ {find.name} as agent }}")
    return stop + text.replace('"./my_agent.ts"', json.dumps(f"./{find.file.relative_to(find.root)}"))


def _for_python(find: Find, unfinished: str) -> str:
    text = template(f"adapters/{find.kind.removesuffix('_app')}.py.txt")
    if find.kind == "adk_app":
        text = text.replace("agent=agent", "app=agent")
    if find.module:
        text = _with_imports(find, text)
    stop = f"raise NotImplementedError({unfinished})\n\n" if unfinished else ""
    return f'"""How goldgate calls the agent. It is yours to edit."""\n\n{stop}{text}'


def _with_imports(find: Find, text: str) -> str:
    is_renamed = not find.expression and find.name != "agent"
    names = {find.module: [f"{find.name} as agent" if is_renamed else find.name]}
    listed = () if find.tool_list else find.tools
    for tool in listed:
        names.setdefault(tool.module, []).append(tool.name)
    lines = [_wrapped(f"from {module} import ", each, "()") for module, each in names.items()]
    if find.kind == "function":
        # The adapter's own function is called `run`.
        alias = "agent" if find.name in ("run", "prompt", "history") else find.name
        lines[0] += f" as {alias}" if alias != find.name else ""
        text = text.replace(_CALL, find.expression.replace(find.name, alias, 1))
        if not re.search(r"[*=]history\b", find.expression):  # so that a case with a history is left unjudged
            text = text.replace("def run(prompt, history)", "def run(prompt)")
    elif find.expression:
        lines.append(f"\nagent = {find.expression}")
    if listed:
        lines.append("\n" + _wrapped("TOOLS = ", [tool.name for tool in listed], "[]"))
    text = text.replace(_IMPORT, "\n".join(lines) + "\n")
    if find.import_folder in (None, find.root):
        return text
    folder = json.dumps(os.path.relpath(find.import_folder or "", find.root), ensure_ascii=False)
    return (
        f"import sys\nfrom pathlib import Path\n\nsys.path.insert(0, str(Path(__file__).parent / {folder}))\n\n{text}"
    )


def _wrapped(start: str, names: list[str], brackets: str) -> str:
    listed = ", ".join(names)
    if len(start + listed) <= 110:
        return start + (listed if brackets == "()" else f"[{listed}]")
    lines = textwrap.fill(listed, 110, initial_indent="    ", subsequent_indent="    ")
    return f"{start}{brackets[0]}\n{lines},\n{brackets[1]}"
