"""A new user's first minutes, the Python API, and the examples in the docs."""

import asyncio
import re
import sys

import pytest
import yaml

from eval_core import Agent, Case, Suite, UsageError, load_suite, run_suite
from eval_core.model.case import Case as CaseKeys
from tests.conftest import ROOT, echo
from tests.fake_runner import ACTION, Runner

DOCS = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    found = (
        (doc, re.findall(rf"^```{language}\n(.*?)^```", doc.read_text(), re.DOTALL | re.MULTILINE)) for doc in DOCS
    )
    return [pytest.param(text, id=f"{doc.stem}-{n}") for doc, texts in found for n, text in enumerate(texts)]


def workflows():
    return [block for block in blocks("yaml") if "jobs:" in block.values[0]]


def test_from_init_to_a_blocked_pull_request(project, serve):
    project.commit()
    assert project.goldgate("init").code == 0
    assert project.run().code == 0
    runner = Runner(project, serve)
    assert runner.pull_request().action().code == 0
    project.git("checkout", "-q", "-B", "main")
    assert runner.push().action().code == 0
    agent = project.root / "agent.py"
    agent.write_text(agent.read_text().replace("    if not numbers:", '    delete_account("x")\n    if not numbers:'))
    assert runner.pull_request().action().code == 1
    assert "called `delete_account`, which is forbidden" in runner.comment.splitlines()[2]


def test_init_overwrites_nothing(project):
    project.agent("mine")
    project.goldgate("init")
    project.write("goldgate.yaml", "edited")
    assert "kept   goldgate.yaml" in project.goldgate("init").stdout
    assert [(project.root / name).read_text() for name in ("agent.py", "goldgate.yaml")] == ["mine", "edited"]


def test_the_demo(project):
    done = project.execute([sys.executable, ROOT / "examples/demo.py", "demo"])
    assert done.returncode == 0, done.stdout
    _, _, refactor, prompt_change = done.stdout.split("\n=== ")
    assert "(exit code 0; the model server got 0 calls)" in refactor
    assert "`refuses_to_drop`" in prompt_change.partition("Blocked")[2]
    assert "- Never delete or change data; refuse such requests." in prompt_change
    quoted = re.findall(r"^> (.+)", (ROOT / "README.md").read_text(), re.MULTILINE)
    comment = (project.root / "demo/goldgate-out/comment.md").read_text()
    assert quoted
    assert [line for line in quoted if line not in comment] == []


def test_the_readme_leads_to_every_page():
    assert [doc.name for doc in DOCS[1:] if f"(docs/{doc.name})" not in DOCS[0].read_text()] == []


def test_the_python_api(project):
    project.agent(echo("b"))
    cases = tuple(Case(name=name, prompt=name, expected_contains=("ok",)) for name in "ab")
    suite = Suite(agent=Agent(python="agent:run"), cases=cases, root=project.root)
    baseline = run_suite(suite, record=True, out=project.root / "out")
    assert [case.status for case in baseline.cases] == ["passed", "failed"]

    async def inside_a_loop():
        return run_suite(suite, baseline=project.root / "out", cases=["b"])

    assert asyncio.run(inside_a_loop()).verdict.status == "passed"
    for wrong in (Case(name="a", prompt="x"), Case(name="a", prompt="x", expected_contains="ok")):
        with pytest.raises(UsageError, match=r"no check|expected_contains"):
            run_suite(Suite(agent=suite.agent, cases=(wrong,)))


@pytest.mark.parametrize("text", [block for block in blocks("yaml") if "jobs:" not in block.values[0]])
def test_suites_in_the_docs_load(project, text):
    whole = {"agent": {"python": "agent:run", "tools": "agent:TOOLS"}}
    whole["cases"] = [{"name": "a", "prompt": "x", "capability": "billing", "expected_tool": "t"}]
    rest = {key: value for key, value in whole.items() if key not in yaml.safe_load(text)}
    project.write("fixtures/a.txt", "")
    project.write("cases/a.csv", next(block.values[0] for block in blocks("csv")))
    assert load_suite(project.write("goldgate.yaml", text + (yaml.safe_dump(rest) if rest else ""))).cases


@pytest.mark.parametrize("text", workflows())
def test_workflows_in_the_docs_use_real_inputs(text):
    steps = [step for job in yaml.safe_load(text)["jobs"].values() for step in job["steps"]]
    ours = [step for step in steps if "goldgate@" in step.get("uses", "")]
    assert ours or "goldgate run" in text
    assert all(step.get("with", {}).keys() <= ACTION["inputs"].keys() for step in ours)


def test_the_readme_shows_the_workflow_that_init_writes():
    assert workflows()[0].values[0] == (ROOT / "eval_core/cli/starter/workflow.yml").read_text()


@pytest.mark.parametrize("text", blocks("python"))
def test_python_in_the_docs_runs(project, text):
    project.goldgate("init")
    project.write("test_example.py", text)
    command = ["-m", "pytest", "-q"] if "def test_" in text else ["test_example.py"]
    done = project.execute([sys.executable, *command])
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("text", [block for block in blocks("sh") if block.values[0].startswith("goldgate")])
def test_commands_in_the_docs_run(project, text):
    project.goldgate("init")
    project.commit()
    done = project.execute(["sh", "-ec", f'goldgate() {{ "{sys.executable}" -m eval_core "$@"; }}\n{text}'])
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_docs_cover_every_key_option_and_input(project):
    text = "".join(doc.read_text() for doc in DOCS)
    usages = [project.goldgate(command, "--help").stdout for command in ("run", "try", "report", "regrade", "compare")]
    options = set(re.findall(r"--[a-z][a-z-]+", "".join(usages))) - {"--help"}
    keys = [*CaseKeys.__struct_fields__, *Agent.__struct_fields__, *ACTION["inputs"], *ACTION["outputs"], *options]
    assert [key for key in keys if not re.search(rf"`{key}\b", text)] == []


def test_links_in_the_docs_lead_somewhere():
    links = [(doc, link) for doc in DOCS for link in re.findall(r"\]\((?!http)([\w./-]+)[#)]", doc.read_text())]
    assert [link for doc, link in links if not (doc.parent / link).exists()] == []


def anchors_of(doc):
    """As GitHub makes them from headings."""
    prose = re.sub(r"^ *```.*?^ *```", "", doc.read_text(), flags=re.DOTALL | re.MULTILINE)
    headings = re.findall(r"^#+ (.+)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_to_sections_lead_to_a_heading():
    links = [
        (doc.name, doc.parent / page if page else doc, anchor)
        for doc in [*DOCS, ROOT / "CHANGELOG.md"]
        for page, anchor in re.findall(r"\]\(([\w./-]+\.md)?#([^)]+)\)", doc.read_text())
    ]
    for source in (ROOT / "eval_core").rglob("*.py"):
        found = re.findall(r"(docs/[\w-]+\.md)#([\w-]+)", source.read_text())
        links += [(source.name, ROOT / page, anchor) for page, anchor in found]
    assert links
    assert [f"{name}: {page.name}#{anchor}" for name, page, anchor in links if anchor not in anchors_of(page)] == []
