"""`make demo`: record a baseline of the example assistant, then watch a bad change being blocked."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

COPY = Path(sys.argv[1] if len(sys.argv) > 1 else "build/demo")


def step(title, arguments, expected_exit):
    print(f"\n=== {title}\n$ goldgate {arguments}", flush=True)
    offline = {name: value for name, value in os.environ.items() if name not in ("MODEL", "GITHUB_TOKEN")}
    code = subprocess.run([sys.executable, "-m", "eval_core", *arguments.split()], cwd=COPY, env=offline).returncode
    print(f"(exit code {code})")
    if code != expected_exit:
        sys.exit(f"The demo expected exit code {expected_exit}.")


shutil.rmtree(COPY, ignore_errors=True)
shutil.copytree(Path(__file__).with_name("assistant"), COPY, ignore=shutil.ignore_patterns("__pycache__"))
print("The model is a scripted stand-in. The tools, the trials and the verdicts are real.")
step("On main: record a baseline", "run --record --out baseline", 0)
step("A pull request that changes nothing", "run --baseline baseline", 0)
agent = COPY / "agent.py"
agent.write_text(agent.read_text().replace('OFFERED = ["calculator", ', "OFFERED = ["))
step("A pull request that forgets to offer the calculator", "run --baseline baseline", 1)
print(f"\nOpen {COPY}/goldgate-out/report.html, or read comment.md beside it.")
