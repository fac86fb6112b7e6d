"""Making the base commit ready to run beside this one, wherever its files come from and wherever it is to run."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from eval_core.errors import CannotJudge, UsageError
from eval_core.log import log
from eval_core.model.run import Origin
from eval_core.model.suite import Suite
from eval_core.project.checkout import BaseCommit, refusal
from eval_core.project.environment import Environment
from eval_core.project.site import Site
from eval_core.suite.load import load_suite


class LiveBase(NamedTuple):
    suite: Suite
    environment: Environment
    origin: Origin
    commit: str


def prepare_base(base: BaseCommit, suite: Suite, site: Site) -> LiveBase | None:
    """None if that commit has no such suite."""
    copy = site.scratch / "base"
    base.unpack(copy)
    with blaming_the_base(base.origin):
        site.furnish(suite, base.top, copy)
        if not (copy / base.suite_path).is_file():
            if not base.may_lack_suite:
                raise CannotJudge("its suite file is elsewhere, or is left out of its archive")
            log.info("There is no baseline: %s has no %s", base.commit, base.suite_path)
            return None
        if suite.agent.http:
            raise CannotJudge("an `http` agent is a running service, which would answer for both commits")
        log.info("The baseline is commit %s, run on the spot where it can change the verdict", base.commit)
        earlier = load_suite(copy / base.suite_path)
        return LiveBase(earlier, site.ready_base(suite, earlier, base.top, copy), base.origin, base.commit)


@contextlib.contextmanager
def blaming_the_base(origin: Origin) -> Iterator[None]:
    try:
        yield
    except CannotJudge as why:
        raise refusal(origin, why.reason, why.detail) from None
    except UsageError as error:
        raise refusal(origin, "its suite has mistakes", str(error)) from None
