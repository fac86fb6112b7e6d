"""What the action would install for each layout of a project, and installs that need no registry."""

import sys

import pytest

from eval_core.errors import CannotJudge
from eval_core.project.environment import Environment
from eval_core.project.installing import dependencies
from eval_core.project.installing.git_versions import stand_in_for_git
from eval_core.project.installing.install_plan import plan_install
from eval_core.project.installing.manifest import differing_dependencies
from eval_core.project.installing.pip_settings import pip_settings
from eval_core.project.installing.python_request import closest_to_ours
from tests.conftest import echo, ok_cases
from tests.fake_runner import Runner
from tests.test_against import make_wheel

pytestmark = pytest.mark.warm

PYPROJECT = "pyproject.toml"
APP = '[project]\nname = "bot"\ndependencies = ["brain"]\n'
BUILT = '[build-system]\nrequires = ["hatchling"]\n'
POETRY = '[tool.poetry.dependencies]\nbrain = "^1"\n'
GROUPS = '[dependency-groups]\ndev = ["ruff"]\nagent = ["brain"]\n'
WORKSPACE = '[tool.uv.workspace]\nmembers = ["./packages/*"]\nexclude = ["packages/apart"]\n'
SETUP = "from setuptools import setup\nsetup(install_requires=['brain'])"
PINS, UV_LOCK = {"requirements.txt": "brain==1"}, {"uv.lock": ""}
ITSELF = "pip install --no-deps -e ."
OURS = sys.version_info.minor


def by_poetry(version, *kinds):
    return "; ".join(f"poetry{version} install --no-interaction --{kind}-root" for kind in kinds)


def written(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return folder


def plan_of(top, files, suite="evals"):
    return plan_install(written(top, files) / suite, top)


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        ({}, ""),
        ({PYPROJECT: "[tool.ruff]\nfix = true", "setup.py": "make_tables()"}, ""),
        ({PYPROJECT: "project = 3\ntool = []"}, ""),
        (PINS, "pip install -r requirements.txt"),
        ({PYPROJECT: "[tool.ruff]\nfix = true"} | PINS, "pip install -r requirements.txt"),
        ({PYPROJECT: "\ufeff" + APP.replace("\n", "\r\n")}, "pip install -r pyproject.toml"),
        ({PYPROJECT: APP} | PINS, "pip install -r requirements.txt -r pyproject.toml"),
        ({PYPROJECT: APP + BUILT}, "pip install -e ."),
        (
            {PYPROJECT: APP + BUILT} | PINS,
            f"pip install -r requirements.txt -r pyproject.toml; {ITSELF}; pip install -r requirements.txt -e .",
        ),
        ({PYPROJECT: APP + BUILT + "[tool.uv]\npackage = false"}, "pip install -r pyproject.toml"),
        ({PYPROJECT: BUILT, f"evals/{PYPROJECT}": "[tool.ruff]"}, f"{ITSELF}; pip install -e ."),
        ({"setup.py": SETUP}, "pip install -e ."),
        ({PYPROJECT: GROUPS}, "pip install --group=dev --group=agent"),
        ({PYPROJECT: GROUPS + '[tool.uv]\ndefault-groups = ["agent"]'}, "pip install --group=agent"),
        ({PYPROJECT: GROUPS} | PINS, "pip install -r requirements.txt"),
        ({PYPROJECT: GROUPS} | UV_LOCK, "uv sync --locked --group=dev --group=agent"),
        ({PYPROJECT: APP + GROUPS} | UV_LOCK | PINS, "uv sync --locked --group=dev"),
        ({PYPROJECT: APP, f"evals/{PYPROJECT}": APP} | UV_LOCK, "pip install -r pyproject.toml"),
        ({PYPROJECT: APP, f"evals/{PYPROJECT}": "[tool.ruff]"} | UV_LOCK, "uv sync --locked"),
        ({PYPROJECT: WORKSPACE, f"packages/a/{PYPROJECT}": APP} | UV_LOCK, "uv sync --locked --all-packages"),
        ({PYPROJECT: POETRY}, by_poetry(">=2", "no", "only")),
        ({PYPROJECT: APP, "poetry.lock": ""} | PINS, by_poetry(">=2", "no", "only")),
        ({PYPROJECT: POETRY, "poetry.lock": '[metadata]\nlock-version = "2.0"'}, by_poetry(">=1.8,<2", "no", "only")),
        (
            {PYPROJECT: '[tool.poetry]\npackage-mode = false\nrequires-poetry = "2.1"\n' + POETRY},
            by_poetry("==2.1", "no"),
        ),
        ({PYPROJECT: APP, "pdm.lock": ""}, "pdm[locked] lock --check; pdm[locked] sync"),
        ({"Pipfile": "", "Pipfile.lock": ""} | PINS, "pipenv install --deploy"),
    ],
)
def test_the_commands(tmp_path, files, commands):
    assert "; ".join(" ".join(step.words) for step in plan_of(tmp_path, files).steps) == commands


@pytest.mark.parametrize(("name", "words"), [("a", "uv sync --locked"), ("apart", "pip install -r pyproject.toml")])
def test_only_a_member_shares_the_workspaces_lock(tmp_path, name, words):
    files = {PYPROJECT: WORKSPACE, f"packages/a/{PYPROJECT}": APP, f"packages/apart/{PYPROJECT}": APP} | UV_LOCK
    plan = plan_of(tmp_path, files, f"packages/{name}/evals")
    assert (plan.folder.name, [" ".join(step.words) for step in plan.steps]) == (name, [words])


@pytest.mark.parametrize(
    ("files", "unused"),
    [
        ({"environment.yml": "", "requirements/base.txt": ""}, ["requirements/base.txt", "environment.yml"]),
        ({PYPROJECT: APP, "poetry.lock": ""} | UV_LOCK, ["poetry.lock"]),
        ({PYPROJECT: "[project]"} | UV_LOCK | PINS, ["uv.lock"]),
        ({"evals/requirements.in": "", "requirements-dev.txt": ""} | PINS, ["evals/requirements.in"]),
        ({PYPROJECT: APP, f"evals/{PYPROJECT}": APP} | UV_LOCK, []),
        ({PYPROJECT: APP, "evals/requirements.txt": "-e ..", "poetry.lock": ""}, ["poetry.lock"]),
        ({PYPROJECT: APP + '[tool.uv.sources]\nb.path = "evals"', f"evals/{PYPROJECT}": APP} | UV_LOCK, ["uv.lock"]),
        ({PYPROJECT: APP + WORKSPACE.replace("./packages/*", "evals"), f"evals/{PYPROJECT}": APP} | UV_LOCK, []),
    ],
)
def test_files_that_are_not_obeyed_are_named(tmp_path, files, unused):
    assert list(map(str, plan_of(tmp_path, files).unused)) == unused


def test_what_is_left_out_is_said(tmp_path):
    plan = plan_of(tmp_path, {PYPROJECT: APP + "[project.optional-dependencies]\nui = []\n" + GROUPS} | UV_LOCK | PINS)
    assert plan.summary == "Installing from `uv.lock`. Left out: `requirements.txt`, the group `agent`, the extra `ui`."


def test_extras_are_named_where_they_are_all_there_is(tmp_path):
    plan = plan_of(tmp_path, {PYPROJECT: '[project.optional-dependencies]\nagent = ["brain"]'})
    assert (plan.steps, plan.summary.endswith("Left out: the extra `agent`.")) == ([], True)


def test_a_pyproject_that_cannot_be_read(tmp_path):
    with pytest.raises(CannotJudge, match=r"`pyproject.toml` is not valid TOML.*line 2"):
        plan_of(tmp_path, {PYPROJECT: "[project]\nname = bot\n"} | PINS)


@pytest.mark.parametrize(
    ("specifiers", "cap"),
    [(">=3.13", "3.14"), (">=3.9", "3.13"), (">=3.9,<3.12", "3.13"), ("~=3.14.1", "3.15"), (">=3.10,>=3.13", "3.14")],
)
def test_no_newer_python_than_it_takes(specifiers, cap):
    assert closest_to_ours(specifiers, 12) == f"{specifiers},<{cap}"


@pytest.mark.parametrize(
    ("files", "request_"),
    [
        (PINS, ""),
        ({PYPROJECT: APP + 'requires-python = ">= 3.40"'}, ">=3.40,<3.41"),
        ({PYPROJECT: POETRY + 'python = "^3.40"'}, ">=3.40,<3.41"),
        ({PYPROJECT: POETRY + 'python = "~3.40"'}, "~=3.40.0,<3.41"),
        ({PYPROJECT: POETRY + 'python = "3.9 || >=3.40 <4"'}, ">=3.40,<4,<3.41"),
        ({"Pipfile": '[requires]\npython_version = "3.9"'}, f"==3.9.*,<3.{OURS + 1}"),
        ({PYPROJECT: APP + 'requires-python = ">=3.9"', ".python-version": "# pyenv\r\n3.10.4\r\n"}, "3.10.4"),
        ({"setup.py": f"# python_requires='<3'\n{SETUP[:-1]}, python_requires='>=3.40, <4')"}, ">=3.40,<4,<3.41"),
        ({"setup.py": SETUP, "setup.cfg": "[options]\r\npython_requires = >= 3.40\r\n"}, ">=3.40,<3.41"),
        ({".python-version": "my-env3"} | PINS, ""),
        ({f"evals/{PYPROJECT}": APP + 'requires-python = ">=3.40"', ".python-version": "3.9"}, ">=3.40,<3.41"),
    ],
)
def test_the_python_that_is_asked_for(tmp_path, files, request_):
    assert plan_of(tmp_path, files).python == request_


@pytest.mark.parametrize(
    ("shared", "name", "text"),
    [
        *(({}, name, "x") for name in ("poetry.lock", "pdm.lock", "Pipfile", "pylock.toml", "uv.toml", "setup.py")),
        ({"requirements.txt": "-r deps/a.txt", "deps/a.txt": "-c b.txt\n-r a.txt"}, "deps/b.txt", "brain<2"),
        ({"requirements.txt": "-e ./lib[all]"}, f"lib/{PYPROJECT}", APP),
        ({PYPROJECT: WORKSPACE}, f"packages/a/{PYPROJECT}", APP),
        ({PYPROJECT: '[tool.poetry.dependencies]\nlib = {path = "lib"}'}, f"lib/{PYPROJECT}", APP),
        ({PYPROJECT: '[tool.setuptools.dynamic]\ndependencies = {file = ["deps.txt"]}'}, "deps.txt", "brain"),
        ({}, PYPROJECT, GROUPS),
    ],
)
def test_two_commits_differ_in_whatever_is_installed_from(tmp_path, shared, name, text):
    one, other = written(tmp_path / "one", shared), written(tmp_path / "other", shared | {name: text})
    assert list(map(str, differing_dependencies(one / "evals", one, other / "evals", other))) == [name]


def test_a_new_version_or_setting_is_no_difference(tmp_path):
    one, other = (
        written(tmp_path / n, {PYPROJECT: f'[tool.poetry]\nversion = "{n}"\n{POETRY}[tool.ruff]\nx = {n}'})
        for n in "12"
    )
    assert differing_dependencies(one, one, other, other) == []


def test_only_a_version_from_git_gets_a_stand_in(tmp_path):
    from_git = APP + '[build-system]\nrequires = ["hatch-vcs"]'
    written(tmp_path, {PYPROJECT: APP + BUILT, f"a/{PYPROJECT}": from_git, f"node_modules/{PYPROJECT}": from_git})
    stand_in_for_git(tmp_path, {"SETUPTOOLS_SCM_PRETEND_VERSION": "4.2"})
    (file,) = tmp_path.rglob("PKG-INFO")
    assert (file.parent.name, file.read_text().splitlines()[1:]) == ("a", ["Name: bot", "Version: 4.2"])


@pytest.mark.parametrize(
    ("variables", "requirements"),
    [
        ({"PIP_INDEX_URL": "pips", "UV_DEFAULT_INDEX": "uvs"}, ""),
        ({"PIP_INDEX_URL": "pips"}, "--index-url https://index.example/simple"),
        ({"PIP_FIND_LINKS": "/only/on/the/host", "PIP_CERT": "/only/on/the/host.pem", "PIP_NO_INDEX": "0"}, ""),
    ],
)
def test_pips_variables_that_give_way(tmp_path, variables, requirements):
    assert pip_settings(variables, written(tmp_path, {"requirements.txt": requirements})) == ({}, [])


@pytest.mark.own_network
@pytest.mark.parametrize(
    ("variables", "version"),
    [
        ({"PIP_INDEX_URL": "{1}"}, "1"),
        ({"PIP_INDEX_URL": "{2}", "PIP_EXTRA_INDEX_URL": "{1}"}, "2"),
        ({"PIP_INDEX_URL": "{2}", "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": "{0}/1"}, "1"),
    ],
)
def test_pips_indexes_are_used(tmp_path, serve, variables, version):
    def index(number):
        make_wheel(tmp_path / number, number, "")
        (wheel,) = (tmp_path / number).iterdir()
        link = f'<a href="/{wheel.name}" data-core-metadata="true">{wheel.name}</a>'
        files = {"brain/": link, wheel.name: wheel.read_bytes()}
        files[f"{wheel.name}.metadata"] = f"Metadata-Version: 2.1\nName: brain\nVersion: {number}\n"
        return serve(lambda request: (200, files[request.path[1:]], {"Content-Type": "text/html"}))

    places = tmp_path, index("1"), index("2")
    given = {name: value.format(*places) for name, value in variables.items()} | {"UV_NO_CACHE": "1"}
    top = tmp_path / "top"
    plan = plan_of(top, {"requirements.txt": "brain"})._replace(python=sys.executable)
    installed = dependencies.install(plan, top, tmp_path / "venv", Environment(variables=given))
    assert [path.name for path in tmp_path.glob("venv/lib/*/*/brain-*")] == [f"brain-{version}.dist-info"]
    assert "UV_INDEX_URL" not in installed.variables


def test_pins_are_enough_where_the_package_cannot_be_built(project, serve, tmp_path):
    make_wheel(tmp_path / "wheels", "1", "")
    project.agent("import brain\n" + echo().replace("\n    ", "\n"))
    project.suite(ok_cases(1))
    written(project.root, PINS | {"setup.py": "import pkg_resources\n" + SETUP})
    result = Runner(project, serve).push().action(env={"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": f"{tmp_path}/wheels"})
    assert (result.code, "own package could not be installed" in result.summary) == (0, True), result


@pytest.mark.rig
def test_neither_commit_sees_a_python_that_was_fetched_for_the_other(project, serve, tmp_path):
    project.agent(echo())
    project.suite(ok_cases(1))
    project.commit()
    result = Runner(project, serve).pull_request().action(setup=f"uv python dir >> {tmp_path}/folders")
    assert len(set((tmp_path / "folders").read_text().splitlines())) == 2, result


def test_installing_nothing_is_said_aloud(project, serve):
    project.agent(echo())
    project.suite(ok_cases(1))
    project.write("environment.yml", "dependencies: [numpy]")
    project.commit()
    runner = Runner(project, serve)
    result = runner.pull_request().action()
    assert runner.comment.count("Nothing is installed from `environment.yml`") == 1
    assert "::notice::Installing nothing: no file at or above the suite" in result.stdout
    assert "::warning::Nothing is installed from `environment.yml`" in result.stdout
