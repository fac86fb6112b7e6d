"""Finding the tools of a Python agent that the project itself wrote, which are those that can be tracked."""

import ast
from collections.abc import Iterator

from msgspec.structs import replace

from eval_core.project.survey.find import Find, Imported
from eval_core.project.survey.python_modules import Codebase, Definition, Function, SourceModule, calls_in, dotted

# By the name of what is called, the place of its tools among the arguments.
_POSITIONS = {"ToolNode": 0, "bind_tools": 0, "CodeAgent": 0, "ToolCallingAgent": 0}
_POSITIONS |= {"create_agent": 1, "create_react_agent": 1}
_WRAPPERS = ("tool", "function_tool", "Tool", "FunctionTool")


def with_tools(code: Codebase, find: Find, team: list[tuple[SourceModule, ast.Call, str]]) -> Find:
    """`team` has the call that makes the agent and its name, and the same for each agent that it hands work to."""
    offers = [(module, node) for module, call, _ in team for node in _offers_in(module, call, find.kind)]
    lists = list(dict.fromkeys(code.resolve(module, node) or Definition(module, "", node) for module, node in offers))
    items = [(each.module, item) for each in lists for item in getattr(each.node, "elts", [each.node])]
    items += [(module, ast.Name(name)) for module, _, agent in team for name in _registered_with(module, agent)]
    tools = [_tool(code, find, module, item) for module, item in items]
    find = replace(find, tools=tuple({tool.name: tool for tool in tools if tool}.values()))
    is_whole = len(lists) == 1 and all(tools) and len(tools) == len(getattr(lists[0].node, "elts", ()))
    if not (is_whole and tools and find.import_folder):
        return find
    # A reference to the project's own list follows it as tools are added or renamed.
    if lists[0].name and (home := lists[0].module.name_from(find.import_folder)):
        return replace(find, tool_list=f"{home}:{lists[0].name}")
    if find.kind in ("adk", "openai_agents") and len(team) == 1 and not find.expression:
        return replace(find, tool_list=f"{find.module}:{find.name}.tools")
    return find


def _offers_in(module: SourceModule, making: ast.Call, kind: str) -> Iterator[ast.AST]:
    """A graph is given its tools anywhere in its module."""
    for call in calls_in(module.tree) if kind == "langgraph" else [making]:
        yield from (keyword.value for keyword in call.keywords if keyword.arg == "tools")
        if (position := _POSITIONS.get(_last_name(call.func))) is not None:
            yield from call.args[position : position + 1]


def _registered_with(module: SourceModule, agent: str) -> Iterator[str]:
    """As by Pydantic AI's `@agent.tool`."""
    for name, node in module.definitions.items():
        decorators = {dotted(getattr(each, "func", each)) for each in getattr(node, "decorator_list", ())}
        if decorators & {f"{agent}.tool", f"{agent}.tool_plain"}:
            yield name


def _tool(code: Codebase, find: Find, module: SourceModule, item: ast.AST) -> Imported | None:
    if isinstance(item, ast.Call) and _last_name(item.func) in _WRAPPERS:
        item = next(iter([*item.args, *(keyword.value for keyword in item.keywords)]), item)
    found = code.resolve(module, item)
    if not (found and isinstance(found.node, Function) and find.import_folder):
        return None
    # From the module that offers it where it can be, so that moving the function breaks nothing.
    source, name = (module, item.id) if isinstance(item, ast.Name) else (found.module, found.name)
    return Imported(home, name) if (home := source.name_from(find.import_folder)) else None


def _last_name(node: ast.AST) -> str:
    return dotted(node).rpartition(".")[2]
