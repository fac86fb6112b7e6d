"""Searching for a mock's pattern within the time limit.

Only a signal stops the standard library's search, and the agent's process has neither signals nor a thread to spare.
"""

from __future__ import annotations

import json
import subprocess
import sys
from functools import lru_cache

from eval_core.portable.failure import Failing
from eval_core.portable.matchers import REGEX_SECONDS

_SEARCH = f"""
import json, re, signal, sys
pattern, text, ignore_case = json.load(sys.stdin)
signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGVTALRM])
signal.setitimer(signal.ITIMER_VIRTUAL, {REGEX_SECONDS})
match = re.search(pattern, text, re.IGNORECASE if ignore_case else 0)
print(json.dumps(match and match[0]))
"""


@lru_cache(maxsize=256)
def search_apart(pattern: str, text: str, ignore_case: bool) -> str | None:
    question = json.dumps([pattern, text, ignore_case])
    child = subprocess.run([sys.executable, "-I", "-S", "-c", _SEARCH], input=question, capture_output=True, text=True)
    if child.returncode < 0:
        raise Failing("error", f"a mock's pattern ran for over {REGEX_SECONDS:g} s; simplify it", pattern)
    if child.returncode:
        cause = child.stderr.strip().rpartition("\n")[2]
        raise Failing("error", "the agent's Python cannot run a mock's pattern; simplify it", f"{pattern}: {cause}")
    found: str | None = json.loads(child.stdout)
    return found
