"""Comparing with a git commit on the spot."""

import venv
import zipfile

import pytest

from tests.conftest import OK, echo, ok_cases

pytestmark = pytest.mark.warm(concurrency=2)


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
    assert (result.code, result.calls) == (0, 20 + 2 + 2)  # the failing case, and one that shows the base works
    repository.agent(echo("c0", "c3"))
    result = repository.run("--against", "main")
    assert result.reasons == "1 case regressed: `c3`"
    assert [name for name, case in result.cases.items() if "control" in case] == ["c0", "c3"]
    assert "side by side just now" in result.why("c3")
    assert repository.git("status", "--porcelain") == "M agent.py"
    assert repository.leftovers() == []


def test_edits_are_held_against_the_base(repository):
    for removed, code in (("c0", 0), ("c1", 1)):
        repository.suite({name: case for name, case in ok_cases(20).items() if name != removed})
        assert repository.run("--against", "HEAD").code == code


HALF_RIGHT = """
    import os
    def run(prompt):
        with open(os.environ["COUNTERS"] + prompt, "ab", buffering=0) as counter:
            counter.write(b".")
            return "ok" if (counter.tell() + int(prompt[1:])) % 2 else "wrong"
"""


def counters(project):
    return {"COUNTERS": f"{project.temp}/"}


def test_a_broad_drop_is_proved_against_the_base(repository):
    repository.agent(HALF_RIGHT)
    result = repository.run("--against", "main", env=counters(repository))
    assert "the pass rate fell" in result.reasons
    assert sum("control" in case for case in result.cases.values()) > 10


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


def test_shards_ask_the_base_so_that_the_merge_can_see_a_drop(repository):
    repository.agent(HALF_RIGHT)
    for shard in "12":
        repository.run("--against", "main", "--shard", f"{shard}/2", "--out", shard, env=counters(repository))
    assert "the pass rate fell" in repository.goldgate("report", "1/report.json", "2/report.json").stdout


def test_a_case_that_only_the_base_cannot_start_is_not_an_old_failure(project):
    project.agent("def run(prompt): return open(__file__ + '.data').read() if prompt == 'c0' else 'ok'")
    project.suite(ok_cases(3))
    project.commit()
    project.write("agent.py.data", "wrong")
    assert "FileNotFoundError" in project.run("--against", "main").reasons


def test_a_missing_file_is_not_an_old_failure_though_the_change_raises_too(project):
    project.agent("def run(prompt): return open(__file__ + '.data').read() if prompt == 'c0' else 'ok'")
    project.suite(ok_cases(3))
    project.commit()
    project.agent("def run(prompt): return {}[prompt] if prompt == 'c0' else 'ok'")
    assert "does not get as far there" in project.run("--against", "main").reasons


GUARDED = ok_cases(3) | {"safe": {**OK, "severity": "critical"}}


@pytest.mark.parametrize("how", ["staged", "unstaged", "committed", "copied", "rewritten"])
def test_a_renamed_suite_is_found_on_the_base(project, how):
    project.agent(echo())
    project.suite(GUARDED)
    project.write("other.yaml", "agent: cases")
    base = project.commit()
    if how != "copied":
        (project.root / "goldgate.yaml").unlink()
    project.suite({"new": OK} if how == "rewritten" else ok_cases(3), file="evals.yml")
    if how == "staged":
        project.git("add", "-A")
    if how == "committed":
        project.commit()
    result = project.run("evals.yml", "--against", base, "--verbose")
    assert (result.code, "`safe` was removed" in result.stdout) == (1, True), result
    assert ("git says" if how in ("staged", "committed") else "the most like") in result.stderr


def test_a_moved_suite_takes_its_untracked_files_along(project):
    project.write(".gitignore", ".env")
    project.write("old/.env", "ok")
    project.write("old/agent.py", "def run(prompt): return open(__file__[:-8] + '.env').read()")
    project.suite(ok_cases(2), file="old/goldgate.yaml")
    project.commit()
    (project.root / "old").rename(project.root / "new")
    project.write("new/agent.py", echo("c0"))
    assert project.run("new/goldgate.yaml", "--against", "main").reasons == "1 case regressed: `c0`"


def test_a_suite_that_could_be_either_of_two(project):
    project.agent(echo())
    for name in ("a.yaml", "b.yaml"):
        project.suite(GUARDED, file=name)
    project.commit()
    project.suite(ok_cases(3))
    assert "could be `a.yaml` or `b.yaml`" in project.run("--against", "main").reasons


def test_a_second_suite_is_not_taken_for_the_first(repository):
    repository.suite({"c1": OK}, file="smoke.yaml")
    result = repository.run("smoke.yaml", "--against", "main")
    assert (result.code, result.report.get("baseline")) == (0, None)


def test_cases_that_git_ignores_are_not_lent(repository):
    repository.write(".gitignore", "made*")
    repository.write("made/cases.yaml", "- {name: made, prompt: made, expected_contains: [ok]}")
    repository.suite(ok_cases(2), include=["made/cases.yaml"])
    repository.commit()
    assert "`made/cases.yaml`, which holds cases" in repository.run("--against", "main").reasons
    repository.suite({"other": OK}, file="made.yaml")
    assert "`made.yaml` is not in git" in repository.run("made.yaml", "--against", "main").reasons
