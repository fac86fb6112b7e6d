"""Every workflow that we run or recommend passes actionlint and zizmor: `make test-workflows`."""

import shutil
import sys
from pathlib import Path

import pytest

from tests.conftest import ROOT
from tests.test_everyday import workflows

pytestmark = pytest.mark.rig


def test_the_linters_find_nothing(project):
    project.commit()
    shutil.copytree(ROOT / ".github", project.root / ".github")
    for name in ("action.yml", "Dockerfile"):
        shutil.copy(ROOT / name, project.root)
    for block in workflows():
        project.write(f".github/workflows/{block.id}.yml", block.values[0])
    for command in (["actionlint"], [Path(sys.executable).with_name("zizmor"), "--offline", "."]):
        done = project.execute(command)
        assert done.returncode == 0, done.stdout + done.stderr
