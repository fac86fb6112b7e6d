"""Projects locked and built by the real tools, and installed by the action from a registry: `make test-installs`."""

import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from tests.conftest import OK
from tests.fake_runner import Runner

pytestmark = pytest.mark.rig

UV = str(Path(sys.executable).with_name("uv"))
OLD, NEW = "1.15.0", "1.16.0"  # of six, and neither is its latest
LISTS_VERSIONS = """
    import importlib.metadata, sys
    def run(prompt):
        found = {each.name.lower(): each.version for each in importlib.metadata.distributions()}
        return "ok" if prompt == "control" else found.get(prompt, "absent")
"""
SOURCES = {"src/bot/__init__.py": ""}
RANGE = f"six>={OLD},<={NEW}"
POETRY_CORE = '[build-system]\nrequires = ["poetry-core"]\nbuild-backend = "poetry.core.masonry.api"\n'
POETRY_LISTS = f'[tool.poetry.dependencies]\npython = "^3.9"\nsix = "{RANGE[3:]}"\n'
POETRY_NAME = '[tool.poetry]\nname = "bot"\nversion = "1.0"\ndescription = ""\nauthors = []\n'
POETRY_APP = "[tool.poetry]\npackage-mode = false\n"


def standard(*dependencies, name="bot", version='version = "1.0"', python=">=3.9"):
    return f'[project]\nname = "{name}"\n{version}\nrequires-python = "{python}"\ndependencies = {list(dependencies)}\n'


def built_by(backend, *requires):
    return f'[build-system]\nrequires = {list(requires)}\nbuild-backend = "{backend}"\n'


HATCH = built_by("hatchling.build", "hatchling")


class Installing(Runner):
    def write(self, files):
        for name, text in files.items():
            self.project.write(name, text)

    def tool(self, requirement, command):
        variables = {"XDG_DATA_HOME": str(self.files), "POETRY_VIRTUALENVS_PATH": str(self.files)}
        variables |= {"WORKON_HOME": str(self.files), "PDM_CHECK_UPDATE": "0", "PDM_USE_VENV": "0"}
        start = [UV, "tool", "run", "--python", sys.executable, "--from", requirement]
        done = self.project.execute([*start, *shlex.split(command)], variables)
        assert done.returncode == 0, done.stdout + done.stderr

    def expect(self, folder=".", **versions):
        self.project.write(f"{folder}/agent.py", LISTS_VERSIONS)
        cases = {name: {"expected_output": version} for name, version in versions.items()}
        self.project.suite(cases | {"control": OK}, file=f"{folder}/goldgate.yaml")

    def installs(self, folder=".", env=None, **versions):
        self.expect(folder, **versions)
        result = self.push().action(suite=f"{folder}/goldgate.yaml", env=env)
        assert set(result.statuses.values()) == {"passed"}, result
        assert (result.code, self.project.git("status", "--porcelain")) == (0, ""), result
        return result


@pytest.fixture
def runner(project, serve):
    return Installing(project, serve)


@pytest.mark.parametrize(
    ("poetry", "pyproject", "bot"),
    [
        ("poetry<2", POETRY_NAME + POETRY_LISTS + POETRY_CORE, "1.0"),
        ("poetry<2", POETRY_APP + POETRY_LISTS + POETRY_CORE, "absent"),
        ("poetry<2", standard("iniconfig") + POETRY_NAME + POETRY_LISTS + POETRY_CORE, "1.0"),
        ("poetry>=2", POETRY_NAME + POETRY_LISTS + POETRY_CORE, "1.0"),
        ("poetry>=2", standard(RANGE) + POETRY_CORE, "1.0"),
        ("poetry>=2", standard(RANGE) + POETRY_APP + POETRY_CORE, "absent"),
    ],
    ids=["1", "1 app", "1 beside a project table", "2 with the layout of 1", "2", "2 app"],
)
def test_an_upgrade_of_poetrys_lock_alone_is_tested(runner, poetry, pyproject, bot):
    runner.write(SOURCES | {"pyproject.toml": pyproject.replace(f"<={NEW}", f"<={OLD}")})
    runner.tool(poetry, "poetry lock")
    runner.write({"pyproject.toml": pyproject, "poetry.toml": "[virtualenvs]\nin-project = true"})
    runner.tool(poetry, "poetry lock" + (" --no-update" if poetry == "poetry<2" else ""))
    runner.expect(six=OLD, bot=bot)
    runner.project.commit()
    runner.tool(poetry, "poetry update --lock six")
    assert runner.project.git("status", "--porcelain") == "M poetry.lock"
    result = runner.pull_request().action()
    assert (result.reasons, result.statuses["bot"]) == ("1 case regressed: `six`", "passed"), result
    assert "::warning" not in result.stdout


LOCKED = {
    "uv": ("pyproject.toml", standard("six==VERSION"), "uv lock"),
    "poetry": ("pyproject.toml", standard("six==VERSION") + POETRY_APP, "poetry lock"),
    "pdm[locked]": ("pyproject.toml", standard("six==VERSION") + "[tool.pdm]\ndistribution = false", "pdm lock"),
    "pipenv": ("Pipfile", '[packages]\nsix = "==VERSION"', "pipenv lock"),
}


@pytest.mark.parametrize("tool", LOCKED)
def test_a_lock_is_obeyed_and_a_stale_one_refused(runner, tool):
    name, text, command = LOCKED[tool]
    runner.write({name: text.replace("VERSION", OLD), "requirements.txt": f"six=={NEW}", ".gitignore": ".pdm-python"})
    runner.tool(tool, command)
    assert "Left out: `requirements.txt`" in runner.installs(six=OLD).output
    runner.write({name: text.replace("VERSION", NEW)})
    result = runner.pull_request().action()
    assert (result.code, "lock file is out of date" in result.reasons) == (3, True), result


def test_pylock(runner):
    runner.write({"pyproject.toml": standard(RANGE)})
    runner.tool("uv", "uv pip compile pyproject.toml --resolution lowest -o pylock.toml")
    runner.installs(six=OLD)
    runner.write({"pyproject.toml": standard(f"six=={NEW}")})
    assert runner.pull_request().action().code == 3


def test_poetry_with_no_lock_and_no_package_to_install(runner):
    runner.write({"pyproject.toml": POETRY_NAME + POETRY_LISTS + POETRY_CORE})
    assert "::warning::The project's own package could not" in runner.installs(six=NEW, bot="absent").stdout


DYNAMIC = standard(RANGE, version='dynamic = ["version"]')
FROM_GIT = {
    "hatch-vcs": DYNAMIC
    + built_by("hatchling.build", "hatchling", "hatch-vcs")
    + '[tool.hatch.version]\nsource = "vcs"\n[tool.hatch.build.hooks.vcs]\nversion-file = "src/bot/_version.py"',
    "setuptools-scm": DYNAMIC
    + built_by("setuptools.build_meta", "setuptools", "setuptools-scm")
    + "[tool.setuptools_scm]",
    "setuptools-git-versioning": DYNAMIC
    + built_by("setuptools.build_meta", "setuptools", "setuptools-git-versioning")
    + "[tool.setuptools-git-versioning]\nenabled = true",
    "versioningit": DYNAMIC + built_by("setuptools.build_meta", "setuptools", "versioningit") + "[tool.versioningit]",
    "pdm-backend": DYNAMIC + built_by("pdm.backend", "pdm-backend") + '[tool.pdm.version]\nsource = "scm"',
    "uv-dynamic-versioning": DYNAMIC
    + built_by("hatchling.build", "hatchling", "uv-dynamic-versioning")
    + '[tool.hatch.version]\nsource = "uv-dynamic-versioning"',
    "poetry-dynamic-versioning": DYNAMIC
    + built_by("poetry_dynamic_versioning.backend", "poetry-core", "poetry-dynamic-versioning")
    + '[tool.poetry]\nversion = "0.0.0"\n[tool.poetry-dynamic-versioning]\nenable = true',
}


@pytest.mark.parametrize("plugin", FROM_GIT)
def test_a_version_from_git(runner, plugin):
    runner.write(SOURCES | {"pyproject.toml": FROM_GIT[plugin]})
    runner.installs(six=NEW, bot="0.0.0")


def test_a_locked_version_from_git_in_the_base_commits_archive(runner):
    runner.write(SOURCES | {"pyproject.toml": FROM_GIT["hatch-vcs"], ".gitignore": "_version.py"})
    runner.expect(six=OLD, bot="0.0.0")
    runner.project.commit()
    runner.project.git("tag", "v3.1")
    runner.tool("uv", f"uv lock --upgrade-package six=={OLD}")
    runner.project.commit()
    runner.tool("uv", "uv lock --upgrade")
    result = runner.pull_request().action()
    assert (result.reasons, result.statuses["bot"]) == ("1 case regressed: `six`", "passed"), result


SETUP = "from setuptools import setup\nsetup(name='bot', package_dir={'': 'src'}, packages=['bot'], %s)"
PIN = {"requirements.txt": f"six=={OLD}"}
UNLOCKED = {
    "setup.py": ({"setup.py": SETUP % f"version='1.0', install_requires=['{RANGE}']"}, {"six": NEW, "bot": "1.0"}),
    "setup.py and scm": (
        {"setup.py": SETUP % "use_scm_version=True, setup_requires=['setuptools_scm']"} | PIN,
        {"six": OLD, "bot": "0.0.0"},
    ),
    "groups": ({"pyproject.toml": f'[dependency-groups]\nagent = ["{RANGE}"]\ndev = []'}, {"six": NEW}),
    "a package and pins": (
        {"pyproject.toml": standard(RANGE, "iniconfig==2.0.0") + HATCH} | PIN,
        {"six": OLD, "iniconfig": "2.0.0", "bot": "1.0"},
    ),
    "pins that name the package": (
        {"pyproject.toml": standard(RANGE) + HATCH, "requirements.txt": f".\nsix=={OLD}"},
        {"six": OLD, "bot": "1.0"},
    ),
    "an app and pins": ({"pyproject.toml": standard(RANGE)} | PIN, {"six": OLD, "bot": "absent"}),
    "settings and pins": ({"pyproject.toml": "[tool.ruff]\nline-length = 100"} | PIN, {"six": OLD}),
    "poetry and pins": ({"pyproject.toml": POETRY_NAME + POETRY_LISTS + POETRY_CORE} | PIN, {"six": OLD, "bot": "1.0"}),
    "a package alone": ({"pyproject.toml": standard() + HATCH}, {"bot": "1.0"}),
}


@pytest.mark.parametrize("layout", UNLOCKED)
def test_without_a_lock(runner, layout):
    files, versions = UNLOCKED[layout]
    runner.write(SOURCES | files)
    assert "::warning" not in runner.installs(**versions).stdout


def test_pins_with_hashes_and_pins_that_clash(runner):
    runner.write(SOURCES | {"pyproject.toml": standard(RANGE) + HATCH})
    runner.tool("uv", "uv pip compile pyproject.toml --resolution lowest --generate-hashes -o requirements.txt")
    runner.installs(six=OLD, bot="1.0")
    runner.write({"pyproject.toml": standard(f"six=={NEW}") + HATCH})
    assert runner.pull_request().action().code == 3


def test_locked_groups_alone(runner):
    runner.write({"pyproject.toml": standard() + f'[dependency-groups]\nagent = ["six=={OLD}"]'})
    runner.tool("uv", "uv lock")
    runner.installs(six=OLD)


def test_a_project_below_an_unrelated_lock(runner):
    override = f'[tool.uv]\noverride-dependencies = ["six=={NEW}"]'
    runner.write({"pyproject.toml": standard("six", name="site") + override})
    runner.tool("uv", "uv lock")
    runner.write({"bot/pyproject.toml": standard(f"six=={OLD}")})
    runner.installs("bot", six=OLD)


@pytest.mark.parametrize("is_locked", [True, False])
def test_a_workspace_from_its_root_and_from_a_member(runner, is_locked):
    runner.write({"pyproject.toml": standard(name="root") + '[tool.uv.workspace]\nmembers = ["packages/*"]'})
    bot = FROM_GIT["hatch-vcs"].replace('"vcs"\n', '"vcs"\nraw-options.root = "../.."\n')
    runner.write({"packages/bot/pyproject.toml": bot, "packages/bot/src/bot/__init__.py": ""})
    runner.write({"packages/other/pyproject.toml": standard("iniconfig==2.0.0", name="other")})
    runner.write({".gitignore": "_version.py"})
    runner.project.commit()
    if is_locked:
        runner.tool("uv", f"uv lock --upgrade-package six=={OLD}")
    six = OLD if is_locked else NEW
    runner.installs(six=six, bot="0.0.0", iniconfig="2.0.0")
    runner.installs("packages/bot", six=six, bot="0.0.0", iniconfig="absent")


@pytest.mark.parametrize("file", ["pyproject.toml", "uv.toml"])
def test_another_uv_is_required(runner, file):
    runner.write({"pyproject.toml": standard(f"six=={OLD}")})
    before = standard(f"six=={OLD}") + "[tool.uv]\n" if file == "pyproject.toml" else ""
    runner.write({file: before + 'required-version = "==0.9.5"'})
    runner.tool("uv==0.9.5", "uv lock")
    runner.installs(six=OLD)
    assert runner.push().action(setup="uv sync --locked").report["summary"]["passed"] == 2


def test_the_lowest_python_that_fits(runner):
    """Needs two Pythons above this one, which uv fetches unless they are on the PATH."""
    wanted = f"3.{sys.version_info.minor + 1}"
    runner.write({"pyproject.toml": standard(RANGE, python=f">={wanted}")})
    runner.project.agent("import sys\ndef run(prompt): return '{}.{}'.format(*sys.version_info)")
    runner.project.suite({"python": {"expected_output": wanted}})
    newer = shutil.which(f"python3.{sys.version_info.minor + 2}")
    path = os.pathsep.join([*([os.path.dirname(newer)] if newer else []), os.environ["PATH"]])
    result = runner.push().action(env={"PATH": path, "UV_PYTHON_DOWNLOADS": "automatic"})
    assert result.statuses == {"python": "passed"}, result


def test_the_command_installs_a_base_whose_poetry_lock_differs(runner):
    project, app = runner.project, standard("six==VERSION") + POETRY_APP
    runner.expect(six=OLD)
    for version in (OLD, NEW):
        project.commit()
        runner.write({"pyproject.toml": app.replace("VERSION", version)})
        runner.tool("poetry", "poetry lock")
    runner.tool("uv", f"uv venv --python {sys.executable}")
    runner.tool("uv", f"uv pip install six=={NEW} --python .venv")
    assert project.run("--against", "main").reasons == "1 case regressed: `six`"
