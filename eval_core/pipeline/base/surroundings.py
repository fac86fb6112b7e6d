"""What both commits share, so that running one against the other cannot show a change to it."""

import ipaddress
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from eval_core.capture.destinations import BASE_URL
from eval_core.capture.replay.keys import secrets_among
from eval_core.model.recording import Surroundings
from eval_core.model.suite import Suite
from eval_core.model.text import listed, printable
from eval_core.project.paths import folders_up, is_environment
from eval_core.render import FILES
from eval_core.store import secret_files
from eval_core.store.folder import KEPT_BASELINE
from eval_core.store.redaction import Redactor
from eval_core.store.reports import REPORT
from eval_core.store.secret_names import Suspicion, of_variable
from eval_core.suite.fingerprints import digest

_VARYING = re.compile(
    # With the run
    r"(GITHUB|RUNNER|ACTIONS|GOLDGATE|PYTEST|COV_CORE|COVERAGE|CI|GITLAB|BUILDKITE|CIRCLE|JENKINS|GIT)_.*|CI"
    r"|(.*_)?(SHA|SHA256|COMMIT|BRANCH|SHARD(_INDEX)?|(RUN|BUILD|JOB|PR|SESSION|INVOCATION)_(ID|NUMBER|URL))|TRACEPARENT"
    # With the shell
    r"|(SSH|XDG|LC|TMUX|VSCODE|ITERM|DBUS|BASH|SUDO|DIRENV|_).*|TERM.*|.*COLORS?|COLORTERM|COLUMNS|LINES|DISPLAY|WINDOWID"
    r"|PATH|HOME|(OLD)?PWD|TMPDIR|TE?MP|SHLVL|SHELL|USER|LOGNAME|HOSTNAME|LANG|PS\d|MAKE(FLAGS|LEVEL)|MFLAGS"
    # With the machine
    r"|(UV|PIP|CONDA|SYSTEMD|MEMORY_PRESSURE|ANDROID|JAVA_HOME|GOROOT|GRADLE|DOTNET|HOMEBREW)(_.*)?|VIRTUAL_ENV.*"
    r"|Image(OS|Version)|JOURNAL_STREAM|pythonLocation|Python\d?_ROOT_DIR|PYTHON_VERSION|(LD_LIBRARY|PKG_CONFIG)_PATH"
)
_LOCAL_PORT = re.compile(r"(localhost|127\.0\.0\.1|\[::1]):(\d{5})\b")
_FIRST_EPHEMERAL_PORT = 32768
_CONFIGURATION = re.compile(r".*\.(ya?ml|toml|json|ini|conf|cfg)|(.*\.)?(model|docker|container)file(\..*)?", re.I)
_LOCK_FILE = re.compile(r".*[-.]lock\..*|pylock\..*|npm-shrinkwrap\.json")
_OUTPUT = (REPORT, KEPT_BASELINE, *FILES)


class Surveyor:
    """`suite` is the one in the checkout, and `variables` are the agent's. Nothing is read until it is asked for."""

    def __init__(self, suite: Suite, variables: Mapping[str, str], redact: Redactor) -> None:
        self._suite = suite
        self._variables = variables
        self._redact = redact

    def survey(self, model_hosts: Iterable[str]) -> Surroundings:
        variables = {name: "" if self._is_secret(texts) else digest(texts) for name, texts in self._values().items()}
        # Only the baseline's list counts, so that a change cannot exempt the variable that it sets.
        variables |= dict.fromkeys(self._suite.varying_variables, "")
        return Surroundings(variables, self._files() if any(map(is_local, model_hosts)) else None)

    def changed_variables(self, recorded: Surroundings) -> str:
        """In a phrase, if any did."""
        then, values = recorded.variables, self._values()
        now = {name: digest(texts) for name, texts in values.items() if name in then or not self._is_secret(texts)}
        if not (names := [name for name in _differing(then, now) if then.get(name) != ""]):
            return ""
        return self._redact(f"the variable{'s' * (len(names) > 1)} {listed(names)} changed")

    def changed_files(self, recorded: Surroundings) -> str:
        """In a phrase, if any did."""
        if recorded.files is None or not (names := _differing(recorded.files, self._files())):
            return ""
        return self._redact(f"{listed(names)} changed, and the model's server is local")

    def _values(self) -> dict[str, list[str]]:
        """A variable may be set in several places, and which of them the agent heeds is not known."""
        folders, values = folders_up(self._suite.root), defaultdict(list)
        files = {*secret_files.env_files(folders)}
        if name := self._suite.agent.env_file:
            files.add(Path(os.path.normpath(self._suite.root / name)))
        in_files = map(secret_files.variables_in, sorted(files))
        for variables in (self._variables, *in_files):
            for name, value in variables.items():
                if value and _is_compared(name, value):
                    values[name].append(_portable(value, folders[-1]))
        return values

    def _is_secret(self, texts: list[str]) -> bool:
        return any(self._redact(text) != text for text in texts)

    def _files(self) -> dict[str, str]:
        suite, top = self._suite, folders_up(self._suite.root)[-1]
        own = {os.path.normpath(suite.root / file) for file in suite.files}
        found = {
            folder / name
            for start in {top, suite.root}
            for folder, names, is_cut in secret_files.listings_below(start, _may_hold_configuration)
            if not is_cut  # which of its files were listed is a matter of chance
            for name in names
            if _is_configuration(name) and str(folder / name) not in own
        }
        texts = {file: text for file in sorted(found) if (text := secret_files.text_of(file))}
        return {printable(str(file.relative_to(top))): digest(text) for file, text in texts.items()}


def is_local(host: str) -> bool:
    """Whether the job itself may be running it."""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".local", ".internal", ".localhost"))


def _is_compared(name: str, value: str) -> bool:
    """A replay compares where the model is."""
    is_secret = secrets_among({name: value}) or of_variable(name) is Suspicion.SURE
    return name.isprintable() and not (is_secret or BASE_URL.fullmatch(name) or _VARYING.fullmatch(name))


def _portable(value: str, top: Path) -> str:
    """Without the checkout's place, or a port that the system chose."""
    value = _LOCAL_PORT.sub(lambda found: found[1] if int(found[2]) >= _FIRST_EPHEMERAL_PORT else found[0], value)
    return value.replace(str(top), ".")


def _may_hold_configuration(folder: Path) -> bool:
    return (folder.name == ".github" or not folder.name.startswith(".")) and not is_environment(folder)


def _is_configuration(name: str) -> bool:
    return bool(_CONFIGURATION.fullmatch(name)) and not (_LOCK_FILE.fullmatch(name) or name in _OUTPUT)


def _differing(then: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    return sorted(name for name in then.keys() | now.keys() if then.get(name) != now.get(name))
