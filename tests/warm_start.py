"""Starts goldgate in a real process of its own, forked from one that has already imported it.

Importing is half of a small run, and the tests make over a thousand. Tests ask for this with the `warm` marker.
One that is about how the interpreter starts, or what the process shows of itself to others, must not.
"""

import atexit
import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LIBRARIES = "argparse asyncio csv difflib dotenv genai_prices gzip h11 jinja2 jsonschema junit_xml msgspec regex"
LIBRARIES += " requests statistics tomllib trustme yaml zipfile"
MODULES = "cli.run_command action.main action.sources action.publish pipeline.loop render.files ci.lookup"

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload([__name__, *LIBRARIES.split(), *(f"eval_core.{name}" for name in MODULES.split())])


def run_warm(script, arguments, folder, environment, timeout):
    with tempfile.TemporaryDirectory() as name:
        outputs = [Path(name, "stdout"), Path(name, "stderr")]
        process = _forks.Process(target=_run, args=(str(script), [*map(str, arguments)], folder, environment, outputs))
        process.start()
        process.join(timeout)
        if process.exitcode is None:
            process.kill()
            raise subprocess.TimeoutExpired(script, timeout)
        return subprocess.CompletedProcess(arguments, process.exitcode, *(path.read_text() for path in outputs))


def _run(script, arguments, folder, environment, outputs):
    for descriptor, path in enumerate(outputs, start=1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.dont_write_bytecode = False
    time.tzset()
    tempfile.tempdir = None
    sys.argv = [script, *arguments]
    try:
        runpy.run_path(script, run_name="__main__")
    finally:
        atexit._run_exitfuncs()
