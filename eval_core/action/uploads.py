"""The artifacts that a job leaves: what each holds, how long it is kept, and what it means to lose it."""

import os
from pathlib import Path
from typing import NamedTuple

from eval_core import console
from eval_core.ci.context import Context
from eval_core.github import workflow
from eval_core.github.artifacts import MAX_ZIP_BYTES, NameTaken, StorageFull, Uploader
from eval_core.github.client import GitHubError
from eval_core.model.run import Mode, Shard
from eval_core.model.text import printable, quote
from eval_core.render import FILES, PAGE, markdown
from eval_core.store.recordings import RECORDINGS
from eval_core.store.reports import REPORT
from eval_core.store.traces import TRACES

REPORT_DAYS = 14
# The merge job reads a shard at once, but "re-run failed jobs" needs the others again.
SHARD_DAYS = 7
# Other jobs fetch an artifact whole to read its report, so the traces must leave room for that.
MOST_UPLOADED_TRACE_BYTES = MAX_ZIP_BYTES * 3 // 4


class Links(NamedTuple):
    page: str | None
    archive: str | None


class Uploads:
    """Each method takes the folder that the results were written to."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._uploader = Uploader(os.environ, is_rerun=context.event.attempt > 1)

    def recordings(self, out: Path, shard: Shard | None) -> None:
        name = self._context.recordings_name(shard)
        try:
            self._uploader.upload(name, [out / RECORDINGS], SHARD_DAYS if shard else None)
        except GitHubError as error:
            workflow.annotate("warning", f"The recordings were not uploaded, so their cases will run live: {error}")
        else:
            console.say(f"Uploaded the recordings as {name}.")

    def shard(self, out: Path, shard: Shard) -> bool:
        name = f"{self._context.artifact_name('shard')}-{shard.index}-of-{shard.count}"
        return self._keep("shard", name, _report_and_traces(out), SHARD_DAYS)

    def baseline(self, out: Path) -> bool:
        return self._keep("baseline", self._context.artifact_name("baseline"), [out / REPORT], None)

    def reports(self, out: Path, mode: Mode) -> Links:
        files = [*_report_and_traces(out), *(out / name for name in FILES)]
        # A release's is read by `mode: attach`, whose job may wait weeks for an approval.
        days = None if mode == "release" else REPORT_DAYS
        try:
            number = self._uploader.upload(self._context.artifact_name("report"), files, days)
        except GitHubError as error:
            workflow.annotate("warning", f"The reports were not uploaded: {error}")
            # The page would find no room either, or would take the name that the other job is about to use.
            return Links(None if isinstance(error, StorageFull | NameTaken) else self.page(out), None)
        return Links(self.page(out), self._context.event.artifact_url(number))

    def page(self, out: Path) -> str | None:
        """Its address, where a browser shows it at once."""
        name = f"{self._context.artifact_name('page')}.html"
        try:
            number = self._uploader.upload_unzipped(name, (out / PAGE).read_bytes(), "text/html", REPORT_DAYS)
        except GitHubError as error:
            console.say(printable(f"The page was not uploaded by itself: {error}."))
            return None
        return self._context.event.artifact_url(number)

    def _keep(self, kind: str, name: str, files: list[Path], days: int | None) -> bool:
        try:
            self._uploader.upload(name, files, days)
        except GitHubError as error:
            workflow.annotate("error", f"The {kind} was not uploaded: {error}. Run the job again.")
            workflow.add_summary(f"⚠️ **{markdown.prose(f'The {kind} was not uploaded: {quote(error)}')}**\n\n")
            return False
        console.say(f"Uploaded the {kind} as {name}.")
        return True


def _report_and_traces(out: Path) -> list[Path]:
    if not (traces := out / TRACES).is_file():
        return [out / REPORT]
    if traces.stat().st_size > MOST_UPLOADED_TRACE_BYTES:
        megabytes = MOST_UPLOADED_TRACE_BYTES >> 20
        workflow.annotate("warning", f"{traces} is over {megabytes} MB, so it is not uploaded with the reports.")
        return [out / REPORT]
    return [out / REPORT, traces]
