"""Importing slow libraries once, in a parent, without letting trials share anything through them.

A host notes the steps by which its libraries came to be imported: each import, and each change to the environment on
the way. The server takes the same steps, and gives up at the first that leaves something a child must not inherit.
"""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import random
import sys
import threading
import weakref
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from eval_core.portable.failure import Failing
from eval_core.portable.wire import Preloaded, Step
from eval_core.worker.installed import is_library_file, project_packages
from eval_core.worker.processes.forking import fork

# multiprocessing and rich keep the working directory under these names, only to resolve the paths of source files.
_HARMLESS = ("ORIGINAL_DIR", "_IMPORT_CWD")


class Libraries:
    def __init__(self, project_modules: list[str]) -> None:
        self._named = {module.partition(".")[0] for module in project_modules}
        self._steps: list[Step] = []
        self._generators: weakref.WeakSet[random.Random] = weakref.WeakSet()
        self._setup_changes: str | None = None

    def _is_projects(self, module: str) -> bool:
        package = module.partition(".")[0]
        return package in self._named or package in project_packages()

    def _library_file(self, name: str) -> str | None:
        spec = getattr(sys.modules.get(name), "__spec__", None)
        file = getattr(spec, "origin", None)
        is_library = isinstance(file, str) and is_library_file(file)
        return file if is_library and not self._is_projects(name) else None

    def start_noting(self) -> None:
        sys.meta_path.insert(0, self)
        sys.addaudithook(self._note_environment)

    def find_spec(self, name: str, *_: Any) -> None:
        self._steps.append(("import", name, None))

    def _note_environment(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("os.putenv", "os.unsetenv"):
            name, *value = map(os.fsdecode, arguments)
            self._steps.append(("set", name, value[0] if value else None))

    @contextlib.contextmanager
    def around_setup(self) -> Iterator[None]:
        """What a library read from the environment, as it was preloaded after one case's setup, must hold for all."""
        before, place = dict(os.environ), len(self._steps)
        yield
        changed = {name for name, _ in before.items() ^ os.environ.items()}
        changes = json.dumps({name: os.environ.get(name) for name in sorted(changed)})
        if self._setup_changes not in (None, changes):
            raise Failing("stale", "the setup function sets other variables than it did for the preloaded libraries")
        if self in sys.meta_path:
            self._steps.insert(place, ("setup", "`agent.setup`", changes))

    def steps(self) -> tuple[Step, ...]:
        steps = [(k, name, self._library_file(name) if k == "import" else value) for k, name, value in self._steps[:]]
        return tuple(step for step in steps if step[0] != "import" or step[2])

    def preload(self, steps: list[Step], directory: str) -> Preloaded:
        os.chdir(directory)
        overwritten: dict[str, str | None] = {}
        with self._watching_generators():
            for index, (kind, name, value) in enumerate(steps):
                if kind == "setup":
                    self._setup_changes = value
                elif kind == "set" and os.environ.get(name) != value:
                    overwritten.setdefault(name, os.environ.get(name))
                    _set_variable(name, value)
                elif kind == "import" and name not in sys.modules and (why := self._import(name, value, directory)):
                    return Preloaded(index, why)
        # The project's modules will make these changes again, each in its own trial.
        for name, value in overwritten.items():
            _set_variable(name, value)
        return Preloaded()

    def _import(self, name: str, file: str | None, directory: str) -> str | None:
        """Why it proved unsafe, if it did."""
        modules, descriptors = set(sys.modules), set(os.listdir("/proc/self/fd"))
        try:
            importlib.import_module(name)
        except BaseException as error:
            return f"imported by itself, it raises {type(error).__name__}"
        if self._library_file(name) != file:
            return "imported by itself, it is another file"
        if not set(os.listdir("/proc/self/fd")) <= descriptors:
            return "it opens a file or a socket"
        if _has_threads():
            return "it starts a thread"
        for added in set(sys.modules) - modules:
            if self._is_project_module(sys.modules[added]):
                return f"it imports the project's own {added}"
            if _remembers(sys.modules[added], directory):
                return f"{added} keeps the working directory"
        return None

    def _is_project_module(self, module: object) -> bool:
        spec = _globals(module).get("__spec__")
        if not getattr(spec, "has_location", False):
            return False
        return not is_library_file(spec.origin) or self._is_projects(spec.name)  # type: ignore[union-attr]

    @contextlib.contextmanager
    def _watching_generators(self) -> Iterator[None]:
        seed = random.Random.seed

        def noting_seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
            (self._generators.add if a is None else self._generators.discard)(generator)
            seed(generator, a, version)

        setattr(random.Random, "seed", noting_seed)  # noqa: B010
        try:
            yield
        finally:
            setattr(random.Random, "seed", seed)  # noqa: B010

    def reseed(self) -> None:
        """In a new host. `random`'s own generator is reseeded by Python."""
        for generator in self._generators:
            generator.seed()
        if "numpy.random" in sys.modules:
            sys.modules["numpy.random"].seed()


def _set_variable(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


def _has_threads() -> bool:
    if threading.active_count() == 1 and len(os.listdir("/proc/self/task")) > 1:
        # Native pools that are safe to fork, such as OpenBLAS's, stand down when it happens.
        os.waitpid(fork(lambda: None), 0)
    return len(os.listdir("/proc/self/task")) > 1


def _globals(module: object) -> dict[str, Any]:
    return dict(getattr(module, "__dict__", {}))


def _remembers(module: object, directory: str) -> bool:
    """Whether it kept the working directory, which will be another in each trial."""
    # By type, since isinstance would wake the lazy proxies that some libraries export.
    paths = {name: value for name, value in _globals(module).items() if issubclass(type(value), (str, PurePath))}
    return any(str(path).startswith(directory) and name not in _HARMLESS for name, path in paths.items())
