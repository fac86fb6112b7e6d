"""Making the base commit ready to run beside this one, wherever its files come from and wherever it is to run."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from eval_core.errors import CannotJudge, UsageError
from eval_core.log import log
from eval_core.model.run import Origin
from eval_core.model.suite import Suite
from eval_core.model.text import as_json, quote
from eval_core.project.base.checkout import BaseCommit, possible_suites, refusal
from eval_core.project.environment import Environment
from eval_core.project.site import Site
from eval_core.suite.load import load_suite

MOST_LACKS_SHOWN = 20


class ReadyCommit(NamedTuple):
    """`lacks` says what the checkout has and this commit could not be given, and what to do about each."""

    suite: Suite
    environment: Environment
    origin: Origin
    commit: str
    lacks: tuple[str, ...]


def prepare_base(base: BaseCommit, suite: Suite, site: Site, folder: str = "base") -> ReadyCommit | None:
    """None if this change adds the suite."""
    from eval_core.project.base.furnishing import Furnisher
    from eval_core.project.base.relocation import escapes

    copy = site.scratch / folder
    base.unpack(copy)
    furnisher = Furnisher(base.top, copy, site.shared_checkout(base.top), suite, site.variables)
    with blaming_the_base(base.origin):
        furnisher.furnish(base.tracking)
    with blaming_the_base(base.origin, furnisher.lacks()):
        if (earlier := _earlier_suite(base, suite, copy)) is None:
            log.info("This change adds the suite: commit %s has none with these cases", base.commit)
            return None
        if suite.agent.http:
            raise CannotJudge("an `http` agent is a running service, which would answer for both commits")
        log.info("The baseline is commit %s, run on the spot where it can change the verdict", base.commit)
        furnisher.follow_suite(base.tracking, earlier.root)
        environment = site.ready_base(suite, earlier, base.top, copy)
    # Asked again, since installing may have built some of them.
    lacks = (*furnisher.lacks(), *(escapes(earlier, base.top) if environment.moved else ()), *base.lacks)
    for lack in lacks:
        log.info("The base commit lacks %s", lack)
    return ReadyCommit(earlier, environment, base.origin, base.commit, lacks)


@contextlib.contextmanager
def blaming_the_base(origin: Origin, lacks: Sequence[str] = ()) -> Iterator[None]:
    try:
        yield
    except CannotJudge as why:
        raise _refusal(origin, why.reason, why.detail, lacks) from None
    except UsageError as error:
        raise _refusal(origin, "its suite has mistakes", str(error), lacks) from None


def _refusal(origin: Origin, reason: str, detail: str, lacks: Sequence[str]) -> CannotJudge:
    others = [f"It also lacks {lack}." for lack in lacks[1:MOST_LACKS_SHOWN]]
    reason += f"; it lacks {lacks[0]}" if lacks else ""
    return refusal(origin, reason, "\n".join(filter(None, [detail, *others])))


def _earlier_suite(base: BaseCommit, suite: Suite, copy: Path) -> Suite | None:
    path = base.suite_path
    if (copy / path).is_file():
        if base.top / path != suite.root / suite.file:
            log.info("The base commit's suite is %s: git says that it was renamed", path)
        return load_suite(copy / path)
    if str(path) in base.tracking.base:
        raise CannotJudge("its suite file is left out of its archive; take `export-ignore` off it")
    alike = {
        name: (likeness, other)
        for name, other in _suites_in(base, copy)
        if (likeness := _likeness(suite, other, is_gone=not (base.top / name).exists()))
    }
    if not alike:
        if str(path) not in base.tracking.head and not base.tracking.is_unadded(str(path)):
            raise CannotJudge(f"{quote(path)} is not in git; commit it, or compare with a recorded baseline")
        return None
    most = max(likeness for likeness, _ in alike.values())
    best, *rivals = (name for name, (likeness, _) in alike.items() if likeness == most)
    if rivals:
        raise CannotJudge(
            f"its suite could be {quote(best)} or {quote(rivals[0])}; move the file in a change of its own"
        )
    log.info("The base commit's suite is %s: it is the most like this one", best)
    return alike[best][1]


def _suites_in(base: BaseCommit, copy: Path) -> Iterator[tuple[str, Suite]]:
    for name in possible_suites(base.tracking.base):
        with contextlib.suppress(OSError, UsageError):
            text = b"" if (copy / name).is_symlink() else (copy / name).read_bytes()
            if b"agent" in text and (b"cases" in text or b"include" in text):
                yield name, load_suite(copy / name)


def _likeness(suite: Suite, other: Suite, is_gone: bool) -> tuple[bool, int, bool] | None:
    """None if `other` is a different suite. One that is still there must be all but the same: a copy's original."""
    names, prompts = {case.name for case in suite.cases}, {as_json(case.prompts) for case in suite.cases}
    shared = sum(case.name in names or as_json(case.prompts) in prompts for case in other.cases)
    same_agent = suite.agent == other.agent
    is_earlier = (shared or same_agent) if is_gone else (same_agent and 2 * shared > len(other.cases))
    return (is_gone, shared, same_agent) if is_earlier else None
