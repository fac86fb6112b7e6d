"""Comparing with a git commit on the spot."""

import json
import venv
import zipfile

import pytest

from tests.conftest import echo, ok_cases


def make_wheel(folder, version, source):
    """A library called `brain`, installable with no registry."""
    folder.mkdir(exist_ok=True)
    info = f"brain-{version}.dist-info"
    with zipfile.ZipFile(folder / f"brain-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr("brain.py", source)
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: brain\nVersion: {version}\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")


@pytest.fixture
def repository(project):
    project.agent(echo("c0"))
    project.suite(ok_cases(20))
    project.commit()
    return project


def test_base_trials_go_only_to_cases_that_fail_here(repository):
    result = repository.run("--against", "main")
    assert (result.code, result.calls) == (0, 20 + 5 + 5)  # the failing case, and one that shows the base works
    repository.agent(echo("c0", "c3"))
    result = repository.run("--against", "main")
    assert (result.reasons, result.report["base_calls"]) == ("1 case regressed: `c3`", 10)
    assert "passed 5 of 5 on `main`" in result.why("c3")
    assert repository.git("status", "--porcelain") == "M agent.py"
    assert repository.leftovers() == []


def test_edits_are_held_against_the_base(repository):
    for removed, code in (("c0", 0), ("c1", 1)):
        repository.suite({name: case for name, case in ok_cases(20).items() if name != removed})
        assert repository.run("--against", "HEAD").code == code


def test_a_broad_drop_brings_in_the_whole_base(repository):
    repository.agent("""
        import os
        def run(prompt):
            with open(os.environ["COUNTERS"] + prompt, "ab", buffering=0) as counter:
                counter.write(b".")
                return "ok" if (counter.tell() + int(prompt[1:])) % 2 else "wrong"
    """)
    result = repository.run("--against", "main", env={"COUNTERS": f"{repository.temp}/"})
    assert "the pass rate fell" in result.reasons
    assert result.report["base_calls"] == 100


def test_an_unknown_commit(repository):
    assert repository.run("--against", "nope").code == 2


def test_a_base_that_cannot_answer_is_refused(project):
    project.agent("def run(prompt): raise OSError('no untracked file here')")
    project.suite(ok_cases(3))
    project.commit()
    project.agent(echo("c0"))
    result = project.run("--against", "main")
    assert result.code == 3
    assert "is refused" in result.reasons


@pytest.mark.parametrize("hook", ["{src}", "import sys; sys.path.append({src!r})"])
@pytest.mark.parametrize("agent", [{}, {"command": "python -c 'import logic; print(logic.run(input()))'"}])
def test_an_editable_install_does_not_stand_in_for_the_base(project, hook, agent):
    project.write("src/logic.py", echo())
    project.agent("from logic import run")
    project.suite(ok_cases(3), agent)
    project.commit()
    venv.create(project.root / ".venv", symlinks=True)
    site = next((project.root / ".venv").glob("lib/*/site-packages"))
    (site / "project.pth").write_text(hook.format(src=str(project.root / "src")))
    project.write("src/logic.py", echo("c0"))
    assert project.run("--against", "main").code == 1
    project.write(
        site / "logic-1.dist-info/direct_url.json", json.dumps({"url": project.root.as_uri(), "dir_info": {}})
    )
    assert "installed copy" in project.run("--against", "main").reasons


def test_a_base_that_imports_the_working_tree_is_refused(project):
    project.write("src/logic.py", echo())
    project.agent(f"import sys\nsys.path.insert(0, {str(project.root / 'src')!r})\nfrom logic import run")
    project.suite(ok_cases(3))
    project.commit()
    project.write("src/logic.py", echo("c0"))
    assert "imports code from the working tree" in project.run("--against", "main").reasons


def test_the_base_runs_on_its_own_dependencies(project):
    wheels = project.temp.parent / "wheels"
    make_wheel(wheels, "1", echo().replace("\n    ", "\n"))
    project.agent("from brain import run")
    project.suite(ok_cases(3))
    project.write("requirements.txt", f"--no-index\n--find-links {wheels}\nbrain==1")
    project.commit()
    project.write("requirements.txt", "brain==2")
    venv.create(project.root / ".venv", symlinks=True)
    project.write(next((project.root / ".venv").glob("lib/*/site-packages")) / "brain.py", echo("c1"))
    assert project.run("--against", "main").reasons == "1 case regressed: `c1`"
    project.write("package-lock.json", "{}")
    assert "its dependencies differ (`package-lock.json`)" in project.run("--against", "main").reasons


def test_a_base_that_lacks_an_untracked_file_is_refused(project):
    project.agent("import os\ndef run(prompt): return 'ok' if os.path.exists(__file__ + '.index') else 'sorry'")
    project.suite(ok_cases(6))
    project.commit()
    project.agent(echo("c0", "c1"))
    assert "may lack a file" in project.run("--against", "main").reasons


def test_shards_run_their_whole_base_so_that_the_merge_can_see_a_drop(repository):
    result = repository.run("--against", "main", "--shard", "1/2")
    assert result.report["base_calls"] == 5 * len(result.cases)


def test_a_case_that_only_the_base_cannot_start_is_not_an_old_failure(project):
    project.agent("def run(prompt): return open(__file__ + '.data').read() if prompt == 'c0' else 'ok'")
    project.suite(ok_cases(3))
    project.commit()
    project.write("agent.py.data", "wrong")
    assert "FileNotFoundError" in project.run("--against", "main").reasons
