"""What any use of the project's code runs under: redaction, a cap on time, and an orderly end on a signal."""

import asyncio
import contextlib
import os
import signal
import threading
from collections.abc import Awaitable, Callable, Iterator

from eval_core.errors import CannotJudge
from eval_core.model.run import Obstacle
from eval_core.pipeline.job import Job
from eval_core.project.paths import folders_up
from eval_core.render.excerpts import brief, tail
from eval_core.runner.briefing import secret_variables
from eval_core.store.redaction import Redactor

CANCELLED = "the run was cancelled"


def redactor_for(job: Job) -> Redactor:
    redact = Redactor({**os.environ, **job.environment.variables}, secret_variables(job.suite))
    redact.learn_from_files(folders_up(job.suite.root))
    return redact


def obstacle_of(why: CannotJudge, redact: Redactor) -> Obstacle:
    return Obstacle(brief(redact(why.reason)), tail(redact(why.detail)), why.in_agent)


def supervise(work: Callable[[contextlib.ExitStack], Awaitable[None]], most_seconds: float | None) -> None:
    """Raises `CannotJudge` if it is cut short. What `work` puts on the stack is closed while the loop still runs."""

    async def supervised() -> None:
        try:
            with _cancelled_by_signals(), contextlib.ExitStack() as cleanup:
                async with asyncio.timeout(most_seconds):
                    await work(cleanup)
        except TimeoutError:
            raise CannotJudge(f"the run reached its cap of {most_seconds:g} s") from None
        except asyncio.CancelledError:
            raise CannotJudge(CANCELLED) from None

    asyncio.run(supervised())


@contextlib.contextmanager
def _cancelled_by_signals() -> Iterator[None]:
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    if task is None or threading.current_thread() is not threading.main_thread():
        yield
        return
    earlier = {
        number: signal.signal(number, lambda *_: loop.call_soon_threadsafe(task.cancel))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
