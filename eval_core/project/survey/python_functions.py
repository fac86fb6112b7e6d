"""Finding the functions of a Python project that call a model with a plain client."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from eval_core.project.survey.find import Find
from eval_core.project.survey.python_modules import Function, SourceModule, calls_in, dotted, required_parameters

_ASKS = r"\.(completions|responses|messages)\.(create|parse|stream|tool_runner)|litellm\.a?completion"
_CLIENTS = ("openai", "anthropic", "groq", "litellm")
_HISTORY = ("history", "chat_history", "conversation_history")
_MESSAGES = ("messages", "conversation")


def function_finds(module: SourceModule) -> Iterator[Find]:
    uses_client = any(client in module.text for client in _CLIENTS) and re.search(_ASKS, module.text)
    if not uses_client and module.file.name != "agent.py":
        return
    functions = {name: node for name, node in module.definitions.items() if isinstance(node, Function)}
    called = {name: {module.whole_name(call.func) for call in calls_in(node)} for name, node in functions.items()}
    # How many of the module's functions lie between each one and the client.
    depths = {name: 0 for name in functions if uses_client and re.search(_ASKS, " ".join(called[name]))}
    for depth in range(1, 6):
        depths = {name: depth for name in functions if called[name] & depths.keys()} | depths
    if module.file.name == "agent.py" and "run" in functions:
        depths["run"] = 6
    find = Find(kind="function", root=module.root, file=module.file, gap="call your agent")
    if uses_client:
        yield find
    find = replace(find, module=module.name_from(module.import_folder), import_folder=module.import_folder, gap="")
    for name, depth in depths.items():
        if not any(".route" in dotted(getattr(each, "func", each)) for each in functions[name].decorator_list):
            yield from _calling(replace(find, name=name, links=depth), functions[name])


def _calling(find: Find, function: Function) -> Iterator[Find]:
    parameters = [*function.args.posonlyargs, *function.args.args]
    if not parameters:
        return
    first, others = parameters[0], [each.arg for each in (*parameters[1:], *function.args.kwonlyargs)]
    history = [f"{name}=history" for name in others if name in (*_HISTORY, *_MESSAGES)][:1]
    lacking = [name for name in required_parameters(function)[1:] if f"{name}=history" not in history]
    if first.arg in (*_MESSAGES, *_HISTORY):
        arguments = ['[*history, {"role": "user", "content": prompt}]']
    elif first.annotation and dotted(first.annotation) != "str":
        arguments, lacking = ["...", *history], [first.arg, *lacking]
    else:
        arguments = ["prompt", *history]
    arguments += [f"{name}=..." for name in lacking if name != first.arg]
    is_told = any("history" in each for each in arguments)
    yield replace(
        find,
        expression=f"{find.name}({', '.join(arguments)})",
        gap=f"give {find.name} its {', '.join(lacking)}" if lacking else "",
        links=-1 if lacking else find.links,
        notes=() if is_told else (f"{find.name} takes no history, so it must remember earlier turns by itself.",),
    )
