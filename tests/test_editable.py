"""However the project is installed, the base commit imports its own code."""

import json
import sys
import venv
from pathlib import Path

import pytest

from tests.conftest import echo, ok_cases

FINDER = """
    import importlib.util, sys

    class Finder:
        @classmethod
        def find_spec(cls, name, path=None, target=None):
            if name == "logic":
                return importlib.util.spec_from_file_location(name, {lib!r} + "/logic/__init__.py")

    sys.meta_path.append(Finder)
"""
ASKS = "import logic; print(logic.run(input()))"
AGENTS = {"python": {}, "command": {"command": f"python -c '{ASKS}'"}}
REGRESSED = "1 case regressed: `c0`"


@pytest.fixture
def site(project):
    for name in ("__init__", "inner"):
        project.write(f"lib/logic/{name}.py", "")
    project.agent("from logic import run")
    venv.create(project.root / ".venv", symlinks=True)
    return next((project.root / ".venv").glob("lib/*/site-packages"))


HOOKS = ["{alias}/lib", "import finder"]
HOOKS += [pytest.param(hook, marks=pytest.mark.rig) for hook in ("{lib}", "import sys; sys.path.append({lib!r})")]


def against_a_break(project, agent=None, **options):
    project.write("lib/logic/__init__.py", "from logic.inner import run")
    project.write("lib/logic/inner.py", echo())
    project.suite(ok_cases(2), agent)
    project.commit()
    for name in ("__init__", "inner"):
        project.write(f"lib/logic/{name}.py", echo("c0"))
    return project.run("--against", "main", **options)


@pytest.mark.parametrize("hook", HOOKS)
@pytest.mark.parametrize("agent", AGENTS)
def test_an_editable_install(project, site, hook, agent):
    (alias := project.root.with_name("alias")).symlink_to(project.root)
    lib = str(project.root / "lib")
    project.write(site / "finder.py", FINDER.format(lib=lib))
    project.write(site / "project.pth", hook.format(lib=lib, alias=alias))
    assert against_a_break(project, AGENTS[agent]).reasons == REGRESSED


@pytest.mark.parametrize("python", [".venv/bin/python", '"$GOLDGATE_ROOT"/.venv/bin/python'])
def test_a_command_that_names_the_environments_python(project, site, python):
    project.write(site / "project.pth", str(project.root / "lib"))
    assert against_a_break(project, {"command": f"{python} -c '{ASKS}'"}).reasons == REGRESSED


def test_a_path_that_the_agent_adds(project, site):
    project.agent(f"import sys\nsys.path.insert(0, {str(project.root / 'lib')!r})\nfrom logic import run")
    assert against_a_break(project).reasons == REGRESSED


def test_a_variable_that_leads_into_the_checkout(project, site):
    project.agent("import os, runpy\nrun = runpy.run_path(os.environ['LOGIC'] + 'inner.py')['run']")
    assert against_a_break(project, env={"LOGIC": f"{project.root}/lib/logic/"}).reasons == REGRESSED


def test_the_bases_uv_leaves_a_shared_environment_alone(project, site):
    command = '[ "$(cat)" = c1 ] || [ "$UV_NO_SYNC" ] && echo ok || echo no'
    project.suite(ok_cases(2), {"command": command, "directory": "empty"})
    project.commit()
    shared = {"UV_PROJECT_ENVIRONMENT": str(project.root / ".venv")}
    assert project.run("--against", "main", env=shared).reasons == REGRESSED


def test_the_projects_own_sitecustomize_still_runs(project, site):
    project.write("lib/sitecustomize.py", "import builtins\nbuiltins.CUSTOMIZED = True")
    project.agent("from logic import run\nCUSTOMIZED")
    assert against_a_break(project, env={"PYTHONPATH": "lib"}).reasons == REGRESSED


def test_an_installed_copy_is_refused(project, site):
    project.write(site / "logic.py", echo("c0"))
    origin = {"url": project.root.as_uri(), "dir_info": {}}
    project.write(site / "logic-1.dist-info/direct_url.json", json.dumps(origin))
    assert "installed copy" in against_a_break(project).reasons


def test_a_base_that_loads_the_working_tree_by_its_path_is_refused(project, site):
    project.agent(f"""
        import importlib.util, sys
        spec = importlib.util.spec_from_file_location("inner", {str(project.root / "lib/logic/inner.py")!r})
        sys.modules["inner"] = inner = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(inner)
        run = inner.run
    """)
    assert "imports code from the working tree" in against_a_break(project).reasons


SETUPTOOLS = '[tool.setuptools]\npackages = ["logic"]\npackage-dir = {logic = "lib/logic", "more.logic" = "lib/logic"}'
HATCH = '[tool.hatch.build.targets.wheel]\npackages = ["lib/logic"]\n'
PDM = '[tool.pdm.build]\npackage-dir = "lib"\n'
BACKENDS = {
    "setuptools": ("setuptools", "setuptools.build_meta", SETUPTOOLS),
    "setuptools-strict": ("setuptools", "setuptools.build_meta", SETUPTOOLS),
    "hatch": ("hatchling", "hatchling.build", HATCH),
    "hatch-exact": ("hatchling", "hatchling.build", f"{HATCH}dev-mode-exact = true"),
    "uv": ("uv_build", "uv_build", '[tool.uv.build-backend]\nmodule-root = "lib"'),
    "poetry": ("poetry-core", "poetry.core.masonry.api", '[tool.poetry]\npackages = [{include="logic", from="lib"}]'),
    "pdm": ("pdm-backend", "pdm.backend", PDM),
    "pdm-editables": ("pdm-backend", "pdm.backend", f'{PDM}editable-backend = "editables"'),
}


@pytest.mark.rig
@pytest.mark.parametrize("backend", BACKENDS)
def test_real_build_backends(project, site, backend):
    requirement, module, settings = BACKENDS[backend]
    system = f'[build-system]\nrequires = ["{requirement}"]\nbuild-backend = "{module}"'
    project.write("pyproject.toml", f'[project]\nname = "logic"\nversion = "1"\n{system}\n{settings}')
    project.write(".gitignore", "build/\n*.egg-info\n.pdm-build")
    extras = ["-C", "editable_mode=strict"] if backend.endswith("strict") else []
    extras += ["editables"] if backend.endswith(("exact", "editables")) else []
    done = project.execute([Path(sys.executable).with_name("uv"), "pip", "install", "-p", ".venv", "-e", ".", *extras])
    assert done.returncode == 0, done.stderr
    for agent in AGENTS.values():
        assert against_a_break(project, agent).reasons == REGRESSED
