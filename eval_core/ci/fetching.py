"""Fetching the recordings that go with a report which is already trusted."""

from eval_core.github import artifacts, workflow
from eval_core.github.client import Client, GitHubError
from eval_core.model.report import Report
from eval_core.model.text import printable
from eval_core.store.recordings import RECORDINGS
from eval_core.store.sealed import SealedFile, copied


def fetch_recordings(client: Client, report: Report, run_id: int, artifact_name: str) -> SealedFile | None:
    """From the workflow run that made the report. Without them its cases run live, so trouble is only a warning."""
    if report.recordings is None:
        return None
    try:
        if not (artifact := artifacts.of_run(client, run_id, name=artifact_name).get(artifact_name)):
            raise GitHubError("it has expired, or was never uploaded")
        file = copied([[artifacts.Download(client, artifact).read(RECORDINGS, artifacts.MAX_ZIP_BYTES)]])
        if file.digest != report.recordings:
            raise GitHubError("it was not made with that run's report")
    except GitHubError as error:
        message = f"The artifact {artifact_name} of run {run_id} was not used, so its cases are not replayed: {error}"
        workflow.annotate("warning", printable(message))
        return None
    return file
