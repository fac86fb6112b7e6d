"""Finding the agents that a Python project builds with a framework."""

import ast
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from eval_core.project.survey.find import Find
from eval_core.project.survey.listing import section_of
from eval_core.project.survey.python_functions import function_finds
from eval_core.project.survey.python_modules import (
    Codebase,
    Definition,
    Function,
    SourceModule,
    calls_in,
    definitions_in,
    dotted,
    required_parameters,
)
from eval_core.project.survey.python_tools import with_tools

# The whole names of what makes an agent.
_MAKERS = {
    "langgraph": r"(langgraph\.prebuilt\..*create_react_agent|langchain\..*create_agent|deepagents\.create_deep_agent"
    r"|langgraph(_supervisor|_swarm)?\..*(StateGraph|create_supervisor|create_swarm)\.compile)",
    "langchain": r"langchain(_classic)?\..*AgentExecutor",
    "openai_agents": r"agents(\.agent)?\.Agent",
    "pydantic_ai": r"pydantic_ai(\.agent)?\.Agent",
    "adk": r"google\.adk\.(.*Agent|apps\..*App)",
    "smolagents": r"smolagents\..*Agent",
    "strands": r"strands(\.agent)*\.Agent",
}
_PACKAGES = {"langgraph": "langgraph", "pydantic_ai": "pydantic_ai", "google.adk": "adk"}
_PACKAGES |= {"smolagents": "smolagents", "strands": "strands", "langchain.agents": "langgraph"}
# A line break is found many times faster than `^`.
_IMPORTS = re.compile(rf"\n(?: *(?:from|import) ({'|'.join(_PACKAGES)})\b|from agents import .*\b(?:Agent|Runner)\b)")
_MAY_MATTER = ("agent", "graph")
_PLACEHOLDER = re.compile(r"""(?:MessagesPlaceholder\(\s*(?:variable_name=)?["']|["']placeholder["'], ["']\{)(\w+)""")
_RUNS = ("run", "run_sync", "invoke", "stream", "launch")


class _Making(NamedTuple):
    kind: str
    module: SourceModule
    call: ast.Call
    maker: str


def python_finds(top: Path, files: list[Path]) -> Iterator[Find]:
    code = Codebase(top, files)
    agents: dict[Definition, _Making] = {}
    for module in code.modules.values():
        with suppress(RecursionError):  # an expression too deep to have been written by hand
            yield from function_finds(module)
            if any(word in module.text.lower() for word in _MAY_MATTER):
                agents |= _agents_in(code, module)
        if imported := _IMPORTS.search(f"\n{module.text}"):
            kind = _PACKAGES.get(imported[1], "openai_agents")
            yield Find(kind=kind, root=module.root, file=module.file, gap="import your agent")
    helpers = {agent: set(_helpers_of(code, agent)) & agents.keys() - {agent} for agent in agents}
    for agent, making in agents.items():
        team = _team_of(agent, helpers)
        is_below = any(agent in theirs and other not in team for other, theirs in helpers.items())
        find = replace(_describe(code, agent, making), links=-1 if is_below else len(helpers[agent]))
        find = replace(find, team=tuple((each.module.file, each.name) for each in team))
        yield with_tools(code, find, [(agents[each].module, agents[each].call, each.name) for each in team])


def _agents_in(code: Codebase, module: SourceModule) -> dict[Definition, _Making]:
    declared = _declared_graphs(module)
    found = {}
    for name in {*module.definitions, *declared} & {*module.definitions, *module.imports}:
        node = module.definitions.get(name, ast.Name(name))
        making = _making_of(code, module, node, {})
        if name in declared and not making:
            making = _Making("langgraph", module, ast.Call(node, [], []), "")  # type: ignore[arg-type]
        if making:
            found[Definition(module, name, node)] = making
    return dict(sorted(found.items(), key=lambda item: -getattr(item[0].node, "lineno", 0)))


def _declared_graphs(module: SourceModule) -> list[str]:
    graphs = section_of(module.root / "langgraph.json", "graphs")
    entries = graphs.values() if isinstance(graphs, dict) else ()
    places = (str(entry.get("path") if isinstance(entry, dict) else entry).rpartition(":") for entry in entries)
    return [
        name
        for path, _, name in places
        if os.path.normpath(module.root / path) == str(module.file) or path == module.name_from(module.import_folder)
    ]


def _making_of(
    code: Codebase, module: SourceModule, node: ast.AST, local: dict[str, ast.AST], depth: int = 0
) -> _Making | None:
    """The call that made this value, or that makes what this function returns."""
    if depth > 6:
        return None
    if isinstance(node, Function):
        statements = [inner for inner in ast.walk(node) if isinstance(inner, ast.stmt) and inner is not node]
        returned = [each.value for each in statements if isinstance(each, ast.Return) and each.value]
        return _making_of(code, module, returned[-1], definitions_in(statements), depth + 1) if returned else None
    if isinstance(node, ast.Name) and node.id in local:
        return _making_of(code, module, local[node.id], local, depth + 1)
    if not isinstance(node, ast.Call):
        found = code.resolve(module, node)
        return found and _making_of(code, found.module, found.node, {}, depth + 1)
    maker = module.whole_name(node.func)
    if isinstance(node.func, ast.Attribute) and node.func.attr == "with_config":
        return _making_of(code, module, node.func.value, local, depth + 1)
    if maker.endswith(".compile") and maker != "re.compile":
        builders = (module.whole_name(call.func) for call in calls_in(module.tree))
        maker = next((f"{name}.compile" for name in builders if _kind_of(f"{name}.compile")), "")
    elif found := code.resolve(module, node.func):
        return _making_of(code, found.module, found.node, {}, depth + 1) if isinstance(found.node, Function) else None
    return _Making(kind, module, node, maker) if (kind := _kind_of(maker)) else None


def _kind_of(maker: str) -> str | None:
    return next((kind for kind, pattern in _MAKERS.items() if re.fullmatch(pattern, maker)), None)


def _helpers_of(code: Codebase, agent: Definition) -> Iterator[Definition | None]:
    """What its definition names, and what later statements such as `agent.handoffs = [...]` do."""
    parts = [agent.node]
    for statement in agent.module.statements:
        first = statement.targets[0] if isinstance(statement, ast.Assign) else getattr(statement, "value", None)
        if first and dotted(getattr(first, "func", first)).startswith(f"{agent.name}."):
            parts.append(statement)
    names = (node for part in parts for node in ast.walk(part) if isinstance(node, ast.Name | ast.Attribute))
    return (code.resolve(agent.module, name) for name in names)


def _team_of(agent: Definition, helpers: dict[Definition, set[Definition | None]]) -> list[Definition]:
    team = [agent]
    for member in team:
        team += [other for other in helpers if other in helpers[member] and other not in team]
    return team


def _describe(code: Codebase, agent: Definition, making: _Making) -> Find:
    module, name, node = agent
    is_graph, is_app = name in _declared_graphs(module), making.maker.endswith("App")
    env_file = section_of(module.root / "langgraph.json", "env") if is_graph else None
    find = Find(
        kind=making.kind,
        root=module.root,
        file=module.file,
        name=name,
        module=module.name_from(module.import_folder),
        import_folder=module.import_folder,
        is_declared=is_graph or is_app or name == "root_agent",
        env_file=env_file if isinstance(env_file, str) else "",
        gap=_gap_in(making),
        notes=tuple(_notes_on(code, agent, making)),
    )
    if is_app:
        return replace(find, kind="adk_app")
    if isinstance(node, ast.Call) and module.whole_name(node.func).endswith("StateGraph"):
        return replace(find, expression=f"{name}.compile()")
    if not isinstance(node, Function):
        return find
    wanted = required_parameters(node)
    if is_graph and wanted == ["config"]:  # as LangGraph's server calls it
        find, wanted = replace(find, expression=f'{name}({{"configurable": {{}}}})'), []
    else:
        find = replace(find, expression=f"{name}({', '.join(f'{each}=...' for each in wanted)})")
    if isinstance(node, ast.AsyncFunctionDef):
        return replace(find, gap=f"await {name} inside `run`")
    return replace(find, gap=f"give {name} its arguments") if wanted else find


def _gap_in(making: _Making) -> str:
    """An agent that lacks its context may still greet, and only its tools would fail. So may one with no history."""
    if making.kind == "langchain":
        names = set(_PLACEHOLDER.findall(making.module.text)) - {"agent_scratchpad"}
        return f"pass the history as `{min(names)}`" if names and "chat_history" not in names else ""
    generic = making.call.func.slice if isinstance(making.call.func, ast.Subscript) else None
    named = next((each.value for each in making.call.keywords if each.arg == "deps_type"), generic)
    wanted = ast.unparse(named.elts[0] if isinstance(named, ast.Tuple) else named) if named else "None"
    parameter = {"pydantic_ai": "deps", "openai_agents": "context"}.get(making.kind)
    return f"set `{parameter}` to your {wanted}" if parameter and wanted not in ("None", "Any", "object") else ""


def _notes_on(code: Codebase, agent: Definition, making: _Making) -> Iterator[str]:
    running = [statement for statement in agent.module.statements if not isinstance(statement, Function | ast.ClassDef)]
    called = {dotted(call.func) for statement in running for call in calls_in(statement)}
    starts = {"input", "asyncio.run", *(f"{owner}.{verb}" for verb in _RUNS for owner in (agent.name, "Runner"))}
    if called & (starts if isinstance(agent.node, Function) else {*starts, agent.name}):
        yield f'{agent.module.file.name} runs the agent as it is imported. Put that under `if __name__ == "__main__":`.'
    texts = (module.text for module in code.modules.values())
    if making.maker.endswith("StateGraph.compile") and not any("messages" in text.lower() for text in texts):
        yield "The graph's state seems to have no `messages`. Make the adapter fill its fields, and return its answer."
