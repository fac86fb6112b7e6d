"""What any use of the project's code runs under: redaction, a cap on time, and an orderly end on a signal."""

import asyncio
import contextlib
import os
import signal
import threading
from collections.abc import Awaitable, Callable, Iterator
from types import FrameType

from eval_core.errors import CannotJudge
from eval_core.model.run import Obstacle
from eval_core.pipeline.job import Job
from eval_core.project.paths import folders_up
from eval_core.render.excerpts import brief, tail
from eval_core.runner.briefing import secret_variables
from eval_core.store.redaction import Redactor

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Cancelled(CannotJudge):
    def __init__(self, number: int = signal.SIGINT) -> None:
        super().__init__("the run was cancelled")
        self.signal = number


def redactor_for(job: Job) -> Redactor:
    redact = Redactor({**os.environ, **job.environment.variables}, secret_variables(job.suite))
    redact.learn_from_files(folders_up(job.suite.root))
    return redact


def obstacle_of(why: CannotJudge, redact: Redactor) -> Obstacle:
    return Obstacle(brief(redact(why.reason)), tail(redact(why.detail)), why.in_agent)


def supervise(work: Callable[[contextlib.ExitStack], Awaitable[None]], most_seconds: float | None) -> None:
    """Raises `CannotJudge` if it is cut short. What `work` puts on the stack is closed while the loop still runs."""

    async def supervised() -> None:
        loop, task, received = asyncio.get_running_loop(), asyncio.current_task(), []

        def cancel(number: int, _: object) -> None:
            received.append(number)
            if task:
                loop.call_soon_threadsafe(task.cancel)

        try:
            with _handling_signals(cancel), contextlib.ExitStack() as cleanup:
                async with asyncio.timeout(most_seconds):
                    await work(cleanup)
        except TimeoutError:
            raise CannotJudge(f"the run reached its cap of {most_seconds:g} s") from None
        except asyncio.CancelledError:
            raise Cancelled(*received[:1]) from None

    asyncio.run(supervised())


def interruptible() -> contextlib.AbstractContextManager[None]:
    """Within `supervise`, for work that keeps the event loop from seeing a signal."""
    return _handling_signals(signal.default_int_handler)


@contextlib.contextmanager
def _handling_signals(handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    is_main = threading.current_thread() is threading.main_thread()
    earlier = {number: signal.signal(number, handler) for number in _SIGNALS if is_main}
    try:
        yield
    finally:
        for number, restored in earlier.items():
            signal.signal(number, restored)
