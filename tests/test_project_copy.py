"""Commands that need the project's folder around them."""

import json
import os
import shutil
import sys

import pytest

from eval_core.errors import CannotJudge
from eval_core.model.suite import Agent, Suite
from eval_core.project import project_copy
from eval_core.project.environment import Environment
from eval_core.project.launchers import needs_project
from eval_core.project.workspace_files import workspace_hint
from eval_core.worker.workspace import Workspace
from tests.conftest import ok_cases
from tests.fake_runner import Runner

pytestmark = pytest.mark.warm

IN_A_COPY = [
    "node --import tsx cli.ts",
    "node --env-file=.env cli.js",
    "node_modules/.bin/tsx cli.ts",
    "CI=1 npx tsx cli.ts",
    "cat | npm run -s x",
    ("npm", "start"),
    "python -m shop.cli",
    "uv run agent.py",
    "./bin/agent",
    "./bin/typed",
    "cd bin && ls",
    "python agent.py --config=agent.yaml",
]
AS_EVER = [
    "python agent.py",
    "node agent.js -r .",
    "./bin/script",
    "python -m json.tool",
    "echo make it go",
    "python agent.py given.yaml",
    'npm --silent --prefix "$GOLDGATE_ROOT" start',
]


def test_which_commands_get_a_copy(project):
    files = {"bin/agent": "#!/bin/sh", "bin/typed": "#!/usr/bin/env -S npx tsx", "bin/script": "#!/usr/bin/env python"}
    for name, text in (files | dict.fromkeys(["src/shop/cli.py", "agent.yaml", "given.yaml"], "")).items():
        project.write(name, text)

    def needs(command, workspace=("given.yaml",), **settings):
        suite = Suite(agent=Agent(command=command, **settings), root=project.root, workspace=workspace)
        return needs_project(suite, workspace)

    assert [command for command in IN_A_COPY + AS_EVER if not needs(command, workspace=())] == AS_EVER[-1:]
    assert not needs("python agent.py", workspace=(), setup="agent:prepare")
    assert [command for command in IN_A_COPY + AS_EVER if needs(command)] == IN_A_COPY
    assert needs("python agent.py", directory="project")
    assert not needs("npx agent", directory="empty")


def test_a_plain_command_that_misses_a_file_is_told_of_the_copy(project):
    project.write("prompt.txt", "")
    suite = Suite(agent=Agent(command="cat prompt.txt"), root=project.root)
    assert "`agent.directory`" in workspace_hint(["cat: prompt.txt: No such file or directory"], suite, ())


def contents(folder):
    return {
        path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and "goldgate-out" not in path.parts
    }


def test_what_it_writes_reaches_neither_the_project_nor_another_trial(project):
    script = """
        #!/bin/sh
        cd "$(dirname "$0")/.."
        prompt=$(cat)
        cat state.txt ../shared/note.txt node_modules/own/note.txt node_modules/library/index.js data/given.txt
        ls goldgate.yaml node_modules/.cache 2>/dev/null
        for file in state.txt ../shared/note.txt node_modules/own/note.txt node_modules/.cache; do echo x >>$file; done
        rm -r node_modules/library data
        [ $prompt = lazy ] || echo $prompt >out.txt
    """
    project.write("app/bin/agent", script).chmod(0o755)
    for name in ("app/state.txt", "shared/note.txt", "app/node_modules/library/index.js", "app/data/given.txt"):
        project.write(name, "-")
    project.write("app/out.txt", "lazy")
    (project.root / "app/node_modules/own").symlink_to(project.root / "shared")
    cases = {name: {"expected_output": "-----", "expected_files": {"out.txt": name}} for name in ("a", "b", "lazy")}
    project.suite(cases, {"command": "./bin/agent"}, "app/goldgate.yaml", workspace=["data"], limits={"concurrency": 1})
    project.commit()
    before = contents(project.root)
    result = project.run("app/goldgate.yaml")
    assert result.statuses == {"a": "passed", "b": "passed", "lazy": "failed"}, result
    assert "expected a file `out.txt`, found none" in result.why("lazy")
    assert (contents(project.root), project.leftovers()) == (before, [])


@pytest.mark.parametrize("script", ["agent.py", "../agent.py", ".next/agent.py"])
def test_a_plain_script_reads_the_project_and_leaves_it_alone(project, script):
    source = """
        import pathlib
        print(pathlib.Path("prompts/x.md").read_text())
        pathlib.Path(__file__).with_name("state").write_text("lost")
    """
    project.write(f"app/{script}", source)
    project.write("app/prompts/x.md", "ok")
    state = project.write("app/state", "kept")
    project.suite({"a": {"expected_output": "ok"}}, {"command": f"python {script}"}, "app/goldgate.yaml")
    assert (project.run("app/goldgate.yaml").code, state.read_text()) == (0, "kept")


def test_in_an_empty_directory_a_script_is_still_the_trials_own(project):
    source = """
        import os, pathlib, words
        state = pathlib.Path(words.__file__).with_name("state")
        print(os.listdir(), state.read_text())
        state.write_text("lost")
        for folder in (os.environ["GOLDGATE_ROOT"], os.path.dirname(__file__)):
            pathlib.Path(folder, ".agent.py.swp").unlink(missing_ok=True)
    """
    project.write("app/agent.py", source)
    for name in ("given", "lib/words.py", ".agent.py.swp"):
        project.write(f"app/{name}", "")
    state = project.write("app/lib/state", "kept")
    cases = {name: {"expected_output": "['given'] kept"} for name in "ab"}
    project.suite(cases, {"command": "python agent.py"}, "app/goldgate.yaml", workspace=["given"])
    project.commit()
    result = project.run("app/goldgate.yaml", "--concurrency", "1", env={"PYTHONPATH": str(project.root / "app/lib")})
    assert (result.code, state.read_text()) == (0, "kept"), result


def test_the_base_commit_runs_its_own_code(project):
    project.write(".gitignore", "node_modules\nbig")
    project.write("shop/__main__.py", "open('big/0', 'a').write('x'); print(open('node_modules/own/word').read())")
    project.write("packages/own/word", "ok")
    for number in range(201):  # so many that the base commit borrows them by a link
        project.write(f"big/{number}", "")
    (project.root / "node_modules").mkdir()
    (project.root / "node_modules/own").symlink_to("../packages/own")
    project.suite(ok_cases(1), {"command": "python -m shop"})
    project.commit()
    project.write("packages/own/word", "no")
    result = project.run("--against", "HEAD")
    assert (result.code, "regressed" in result.reasons) == (1, True), result
    assert (project.root / "big/0").read_text() == ""


def test_a_large_repository_is_copied_in_part(project, monkeypatch):
    for name in ("app/package.json", "app/evals/x", "other/a", "other/b", "lock", ".venv/pyvenv.cfg"):
        project.write(name, "")
    project.write("app/target/CACHEDIR.TAG", "too large to copy" * 99)
    suite = Suite(agent=Agent(command="-"), root=project.root / "app/evals")
    project.commit()
    environment = Environment(variables={})
    monkeypatch.setattr(project_copy, "WHOLE_REPOSITORY", (4, 99))
    sources, inside, _, variables = project_copy.copy_for(suite, environment, {})
    assert {name for name, source in sources.items() if isinstance(source, dict)} == {"other", ".venv", "app/target"}
    assert (inside, variables["UV_PROJECT_ENVIRONMENT"]) == ("app/evals", str(project.root / ".venv"))
    monkeypatch.setattr(project_copy, "ONE_PACKAGE", (2, 99))
    with pytest.raises(CannotJudge, match="needs a copy of `app`"):
        project_copy.copy_for(suite, environment, {})


def gate_a_break(project, command, file):
    """It passes, and then a break is blamed on the change."""
    cases = {"a": {"expected_output": "ok a", "expected_files": {"out.txt": "a"}}}
    project.suite(cases, {"command": command})
    project.commit()
    assert project.run().code == 0, command
    text = file.read_text()
    file.write_text(text.replace("ok", "no"))
    result = project.run("--against", "HEAD")
    assert (result.code, "regressed" in result.reasons) == (1, True), result
    assert not list(project.root.glob("out.txt"))
    file.write_text(text)


@pytest.mark.rig
def test_typescript(project):
    project.write(".gitignore", "node_modules")
    project.write("package.json", json.dumps({"type": "module", "scripts": {"agent": "tsx cli.ts"}}))
    project.write("tsconfig.json", json.dumps({"compilerOptions": {"paths": {"@/*": ["./src/*"]}}}))
    word = project.write("src/word.ts", "export const word: string = 'ok'")
    source = """
        import fs from "node:fs"
        import { word } from "@/word"
        const prompt: string = fs.readFileSync(0, "utf8")
        fs.writeFileSync("out.txt", prompt)
        console.log(word, prompt)
    """
    project.write("cli.ts", source)
    project.write("bin/agent", "#!/bin/sh\nexec node --import tsx cli.ts").chmod(0o755)
    assert project.execute(["npm", "install", "--no-package-lock", "--no-audit", "tsx"]).returncode == 0
    for start in ("node --import tsx", "node_modules/.bin/tsx", "npx --offline tsx"):
        gate_a_break(project, f"{start} cli.ts", word)
    for command in ("npm run -s agent", "./bin/agent"):
        gate_a_break(project, command, word)


@pytest.mark.rig
def test_uv(project):
    uv = shutil.which("uv", path=os.path.dirname(sys.executable))
    settings = """
        project = {name = "shop", version = "1", scripts = {shop = "shop:main"}}
        build-system = {requires = ["hatchling"], build-backend = "hatchling.build"}
    """
    project.write("pyproject.toml", settings)
    source = "def main():\n    open('out.txt', 'w').write(prompt := input())\n    print('ok', prompt)"
    module = project.write("src/shop/__init__.py", source)
    assert project.execute([uv, "sync"]).returncode == 0
    installed = contents(project.root / ".venv/bin") | {p: p.read_text() for p in project.root.rglob("*.pth")}
    gate_a_break(project, f"{uv} run shop", module)
    assert contents(project.root / ".venv/bin") | {p: p.read_text() for p in project.root.rglob("*.pth")} == installed


def test_in_the_action_with_a_suite_below_the_top(project, serve):
    project.write("bin/agent", '#!/bin/sh\necho "$(cat ../word) [$LEAK]"').chmod(0o755)
    project.write(".env", "LEAK=${INPUT_GITHUB-TOKEN}${ACTIONS_RUNTIME_TOKEN}")
    project.write("word", "ok")
    agent = {"command": "../bin/agent", "env_file": "../.env"}
    project.suite({"a": {"expected_output": "ok []"}}, agent, "evals/goldgate.yaml")
    runner = Runner(project, serve)
    project.commit()
    project.write("word", "no")
    assert runner.pull_request().action(suite="evals/goldgate.yaml").code == 1
    assert "1 case regressed" in runner.comment


def test_a_copied_file_keeps_its_mode_and_time(project):
    """Or `make` would build again in every trial."""
    source = project.write("tool", "built")
    source.chmod(0o550)
    os.utime(source, (5, 7))
    Workspace(f"{project.temp}/trial", {"tool": str(source)}).reset()
    copy = project.temp / "trial/tool"
    assert (copy.read_text(), copy.stat().st_mode, copy.stat().st_mtime) == ("built", source.stat().st_mode, 7)
