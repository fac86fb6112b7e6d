"""`goldgate init` on projects of each kind. test_adapters.py runs what it writes on the real frameworks."""

import os
import re
import shutil

import pytest
import yaml

from eval_core import load_suite
from eval_core.cli.init_command import initialise
from eval_core.cli.starter import template
from eval_core.project.survey import survey
from tests.conftest import ROOT
from tests.fake_runner import ACTION
from tests.small_agents import PROJECTS

GRAPH = "from langgraph.graph import StateGraph, MessagesState\nbuilder = StateGraph(MessagesState)\n"
SDK = "from agents import Agent, Runner\n"
CLIENT = "import anthropic\ndef ask({}):\n    return anthropic.Anthropic().messages.create()\n"
ROUTE = 'import {{ streamText }} from "ai";\nexport async function POST(req) {{ {} streamText({{}}); }}'
NODE = {"package.json": "{}", "app/route.ts": ROUTE.format("const { messages } = await req.json();")}
WORKFLOW = ".github/workflows/goldgate.yml"


def init(project, files):
    """What it said, and the files that it made."""
    for name, text in files.items():
        project.write(name, text)
    before = set(project.root.rglob("*"))
    said = "\n".join(initialise(project.root))
    made = [path for path in set(project.root.rglob("*")) - before if path.is_file()]
    assert all(load_suite(path).cases for path in made if path.name == "goldgate.yaml")
    assert all(compile(path.read_text(), path, "exec") for path in made if path.suffix == ".py")
    return said, {str(path.relative_to(project.root)): path.read_text() for path in made}


def adapter_in(made):
    return next(text for name, text in made.items() if "goldgate_agent" in name)


@pytest.mark.parametrize("kind", PROJECTS)
def test_each_framework_is_found(project, kind):
    said, made = init(project, PROJECTS[kind])
    assert survey(project.root)[0].kind == kind
    assert said.startswith("Found ")
    assert "Finish" not in said + adapter_in(made)
    assert "agent.py" not in made


# The files, and a line that the adapter must have.
FOUND = {
    "the graph that langgraph.json names": (
        {
            "langgraph.json": '{"graphs": {"a": "./src/shop/b.py:second"}}',
            "src/shop/__init__.py": "",
            "src/shop/a.py": GRAPH + "main = builder.compile()",
            "src/shop/b.py": "from elsewhere import make\nsecond = make()  # a graph",
        },
        "from shop.b import second as agent",
    ),
    "a graph that is not compiled": (
        {"langgraph.json": '{"graphs": {"a": {"path": "./g.py:builder"}}}', "g.py": GRAPH},
        "agent = builder.compile()",
    ),
    "a graph's factory": (
        {"langgraph.json": '{"graphs": {"a": "g:make"}}', "g.py": GRAPH + "def make(config): return builder.compile()"},
        'agent = make({"configurable": {}})',
    ),
    "a configured graph": (
        {"g.py": GRAPH + "app = builder.compile().with_config(a=1)"},
        "from g import app as agent",
    ),
    "the agent that hands off": (
        {"a.py": SDK + "x = Agent()\ny = Agent()\nz = Agent()\ny.handoffs = [x, z]\nz.handoffs.append(y)"},
        "from a import y as agent",
    ),
    "not a helper": (
        {"a.py": SDK + "x = Agent()\ny = Agent()\nz = Agent(handoffs=[x, y])\ntop = Agent(handoffs=[z])"},
        "from a import top as agent",
    ),
    "not a guardrail": ({"a.py": SDK + "shop = Agent()\nguardrail = Agent()"}, "from a import shop as agent"),
    "not a test's": (
        {"a/b/c.py": SDK + "x = Agent()", "tests/t.py": SDK + "main = Agent()"},
        "from c import x as agent",
    ),
    "not a library's": (
        {"a/b/c.py": SDK + "x = Agent()", "env/pyvenv.cfg": "", "env/l.py": SDK + "main = Agent()"},
        "from c import x as agent",
    ),
    "ADK's root": (
        {"s/agent.py": "from google.adk import agents\nroot_agent = agents.LlmAgent()\nmain_agent = agents.Agent()"},
        "from agent import root_agent as agent",
    ),
    "a factory": ({"a.py": SDK + "def build():\n    it = Agent()\n    return it"}, "agent = build()"),
    "a factory's product": (
        {"a.py": "from b import build\nagent = build(1)", "b.py": SDK + "def build(n): return Agent()"},
        "from a import agent",
    ),
    "a package with no __init__": (
        {"app/core/a.py": SDK + "from app.t import t\nx = Agent()", "app/t.py": ""},
        "from app.core.a import x as agent",
    ),
    "relative imports": ({"app/a.py": SDK + "from .t import t\nx = Agent()"}, "from app.a import x as agent"),
    "the outermost function": (
        {"a.py": CLIENT.format("text") + "def reply(text, chat_history=()): return ask(text)"},
        "    return reply(prompt, chat_history=history)",
    ),
    "tools from two agents": (
        {
            "a.py": SDK
            + "import t\nx = Agent(tools=[t.b, Hosted()])\ndef c(): ...\ny = Agent(tools=[c], handoffs=[x])",
            "t.py": "def b(): ...",
        },
        "TOOLS = [c, b]",
    ),
    "decorated tools": (
        {"a.py": "from pydantic_ai import Agent\nx = Agent()\n@x.tool(retries=1)\ndef b(): ...\ndef c(): ..."},
        "TOOLS = [b]",
    ),
    "a byte order mark and CRLF": ({"a.py": f"\ufeff{SDK}x = Agent()\r\n"}, "from a import x as agent"),
    "a route and the agent that it serves": (
        NODE | {"a.ts": 'import { ToolLoopAgent } from "ai";\nexport const shop = new ToolLoopAgent({});'},
        'import { POST } from "./app/route.ts";',
    ),
    "a route whose other fields have defaults": (
        NODE | {"app/route.ts": ROUTE.format('const { id, messages, model = "a" }: Body = await req.json();')},
        'import { POST } from "./app/route.ts";',
    ),
}


@pytest.mark.parametrize(("files", "line"), FOUND.values(), ids=FOUND)
def test_the_adapter_calls(project, files, line):
    text = adapter_in(init(project, files)[1])
    assert line in text.splitlines()
    assert "Finish" not in text


GUESS = "check that {} is the agent that your users reach, and not one step of your own code"
UNFINISHED = {
    "no agent": ({"main.py": "print(1)"}, "call your agent"),
    "an agent in a class": ({"a.py": SDK + "class A:\n    it = Agent()"}, "import your agent"),
    "an agent in a script": ({"a.py": SDK + "if __name__ == '__main__':\n    x = Agent()"}, "import your agent"),
    "syntax that we cannot read": ({"a.py": SDK + "x = Agent() ?"}, "import your agent"),
    "deep syntax": ({"a.py": SDK + "x = " + "a." * 2000 + "b()"}, "import your agent"),
    "circular imports": ({"a.py": SDK + "from b import x\ny = x", "b.py": "from a import x"}, "import your agent"),
    "a name with a dash": ({"my-a.py": SDK + "x = Agent()"}, "import x from a file whose path Python can import"),
    "agents that plain code chains": ({"a.py": SDK + "write = Agent()\nplan = Agent()"}, GUESS.format("plan")),
    "a writer and its critic": ({"a.py": SDK + "x = Agent()\nevaluator = Agent()"}, GUESS.format("x")),
    "a graph and the agent in its node": (
        {"g.py": GRAPH + "from langchain.agents import create_agent\nx = builder.compile()\ny = create_agent()"},
        GUESS.format("y"),
    ),
    "functions in two files": ({"a.py": CLIENT.format("text"), "b.py": CLIENT.format("text")}, GUESS.format("ask")),
    "another name for the history": (
        {"a.py": "from langchain.agents import AgentExecutor\nMessagesPlaceholder('past')\nx = AgentExecutor()"},
        "pass the history as `past`",
    ),
    "a context": ({"a.py": SDK + "x = Agent[Shop]()"}, "set `context` to your Shop"),
    "dependencies": ({"a.py": "import pydantic_ai as p\nx = p.Agent(deps_type=Db)"}, "set `deps` to your Db"),
    "a factory's arguments": ({"a.py": SDK + "def build(key): return Agent()"}, "give build its arguments"),
    "a function's arguments": ({"a.py": CLIENT.format("text, user")}, "give ask its user"),
    "a field of the body": (
        NODE | {"app/route.ts": ROUTE.format("const { messages, model }: { model: M } = await req.json();")},
        "add model to `body`",
    ),
    "another Node agent": ({"package.json": "{}", "a.js": "", "tool.py": ""}, "call your agent"),
}


@pytest.mark.parametrize(("files", "gap"), UNFINISHED.values(), ids=UNFINISHED)
def test_what_only_its_owner_can_write_stops_the_adapter(project, files, gap):
    said, made = init(project, files)
    assert f": {gap}. Until then the suite cannot pass." in said
    assert re.search(rf"^(raise|throw) .*{re.escape(gap)}", adapter_in(made), re.MULTILINE)
    assert "agent.py" not in made


@pytest.mark.parametrize("file", ["main.py", "main.go"])
def test_a_suite_that_calls_no_agent_is_not_green(project, file):
    init(project, {file: ""})
    assert project.run().code in (1, 3)


def test_the_project_is_read_and_not_run_and_then_its_agent_is_called(project):
    marks = f"open({str(project.root / 'imported')!r}, 'w')\n"
    agent = marks + "from shop.words import HELLO\ndef run(prompt, history): return HELLO"
    init(project, {"src/shop/agent.py": agent, "src/shop/words.py": "HELLO = 'The real agent.'"})
    assert not (project.root / "imported").exists()
    result = project.run()
    assert (result.code, result.trace("answers")["output"]) == (0, "The real agent."), result


def test_a_function_that_takes_no_history_does_not_pass_a_case_that_has_one(project):
    init(project, {"agent.py": "def run(prompt): return 'The real agent.'"})
    with (project.root / "goldgate.yaml").open("a") as suite:
        suite.write("  - {name: late, history: [{role: user, content: Hi.}], prompt: And?, expected_min_len: 1}")
    assert project.run().statuses == {"answers": "passed", "late": "error"}


SETTINGS = {
    "a named list": (
        {"g.py": GRAPH + "from t import ALL\nToolNode(ALL)\nm.bind_tools(ALL)\ng = builder.compile()"}
        | {"t.py": "def a(): ...\nALL = [a]"},
        {"tools": "t:ALL"},
    ),
    "the agent's own list": ({"a.py": SDK + "def t(): ...\nx = Agent(tools=[t])"}, {"tools": "a:x.tools"}),
    "a list with a hosted tool": (
        {"a.py": SDK + "def t(): ...\nALL = [t, Hosted()]\nx = Agent(tools=ALL)"},
        {"tools": "goldgate_agent:TOOLS"},
    ),
    "langgraph.json's env": (
        {"langgraph.json": '{"graphs": {"a": "g.py:builder"}, "env": "no"}', "g.py": GRAPH},
        {"env_file": "no"},
    ),
    "a .env beside the agent": ({"s/a.py": SDK + "x = Agent()", "s/.env": "", ".env": ""}, {"env_file": "s/.env"}),
    "Next's .env": (NODE | {".env.example": "", "next.config.ts": ""}, {"env_file": ".env.local"}),
}


@pytest.mark.parametrize(("files", "settings"), SETTINGS.values(), ids=SETTINGS)
def test_the_suite_names(project, files, settings):
    agent = yaml.safe_load(init(project, files)[1]["goldgate.yaml"])["agent"]
    assert {key: value for key, value in agent.items() if key not in ("python", "command")} == settings


@pytest.mark.parametrize(
    ("files", "note"),
    [
        ({"a.py": SDK + "x = Agent()\nprint(Runner.run_sync(x, 'hi'))"}, "a.py runs the agent as it is imported"),
        ({"a.py": CLIENT.format("text")}, "ask takes no history"),
        ({"g.py": "from langgraph.graph import StateGraph\ng = StateGraph(S).compile()"}, "no `messages`"),
        ({"a.py": SDK + "x = Agent()\nz = Agent()\ny = Agent(handoffs=[z])"}, "import it in the adapter: a.py:x\n"),
        (NODE, "Add tsx"),
    ],
)
def test_it_says(project, files, note):
    assert note in init(project, files)[0]


def test_a_backend_gets_its_suite_and_its_keys(project):
    project.commit()
    files = {"ui/package.json": "{}", "ui/a.ts": "", "api/requirements.txt": "", "api/a.py": SDK + "x = Agent()"}
    keys = {"api/.env.example": "A_API_KEY=\nGITHUB_TOKEN=\nMODEL=\n", "api/.env": "A_API_KEY=hidden"}
    said, made = init(project, files | keys)
    assert made.keys() == {"api/goldgate.yaml", "api/goldgate_agent.py", "api/goldgate.schema.json", WORKFLOW}
    assert "goldgate run api/goldgate.yaml" in said
    step = yaml.safe_load(made[WORKFLOW])["jobs"]["goldgate"]["steps"][-1]
    assert (step["with"], step["env"]) == ({"suite": "api/goldgate.yaml"}, {"A_API_KEY": "${{ secrets.A_API_KEY }}"})
    assert "hidden" not in said + "".join(made.values())


def test_the_key_is_that_of_a_model_named_beside_the_agent(project):
    made = init(project, {"g.py": GRAPH + "g = builder.compile()", "settings.py": "MODEL = 'anthropic/claude'"})[1]
    assert list(yaml.safe_load(made[WORKFLOW])["jobs"]["goldgate"]["steps"][-1]["env"]) == ["ANTHROPIC_API_KEY"]


@pytest.mark.parametrize(
    ("lock", "install"),
    [
        ("web/package-lock.json", {"run": "npm ci", "working-directory": "web"}),
        ("web/no-lock", {"run": "npm install", "working-directory": "web"}),
        ("pnpm-lock.yaml", {"run": "corepack enable && pnpm install --frozen-lockfile"}),
    ],
)
def test_node_runs_on_the_host(project, lock, install):
    project.commit()
    _, made = init(project, {f"web/{name}": text for name, text in NODE.items()} | {lock: ""})
    assert not [name for name in made if name.endswith(".py")]
    *_, installs, _, runs, publishes = yaml.safe_load(made[WORKFLOW])["jobs"]["goldgate"]["steps"]
    assert installs == install
    assert (runs["run"], runs["env"]["SUITE"]) == ('goldgate run "$SUITE"', "web/goldgate.yaml")
    assert publishes["with"] == {"suite": "web/goldgate.yaml", "report": "goldgate-out/report.json"}
    assert publishes["with"].keys() <= ACTION["inputs"].keys()


def test_nothing_is_overwritten_or_read_that_would_hang(project):
    os.mkfifo(project.root / "pipe.py")
    (project.root / "loop").symlink_to(".")
    (project.root / "goldgate.schema.json").symlink_to("nowhere")
    said, made = init(project, {"a.py": SDK + "x = Agent()", "goldgate_agent.py": "mine", "langgraph.json": "["})
    assert made.keys() == {"goldgate.yaml", WORKFLOW}
    assert "kept   goldgate_agent.py" in said
    assert (project.root / "goldgate_agent.py").read_text() == "mine"
    (project.root / "goldgate_agent.py").unlink()
    assert init(project, {})[1] == {}


def test_the_docs_show_each_adapter_as_init_writes_it():
    page = (ROOT / "docs/frameworks.md").read_text()
    shown = re.findall(r"^```(?:py|js)\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    templates = [file.read_text() for file in (ROOT / "eval_core/cli/starter/adapters").iterdir()]
    assert sorted(shown) == sorted(templates)
    assert f"```yaml\n{template('host_workflow.yml')}```" in page


@pytest.mark.parametrize("example", ["adk", "typescript"])
def test_the_examples_have_the_adapter_that_init_writes(project, example):
    source = ROOT / "examples" / example
    shutil.copytree(source, project.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("goldgate*"))
    made = init(project, {})[1]
    assert adapter_in(made) == next(source.glob("goldgate_agent.*")).read_text()
    written, shown = (yaml.safe_load(text) for text in (made["goldgate.yaml"], (source / "goldgate.yaml").read_text()))
    assert written["agent"] == shown["agent"]
