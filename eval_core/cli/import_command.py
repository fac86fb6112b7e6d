"""`goldgate import`: another tool's suite, a table or a chat log, as cases on standard output."""

import gc
import os
import sys
from argparse import Namespace
from pathlib import Path

from eval_core import console
from eval_core.errors import UsageError
from eval_core.model.text import counted, quote
from eval_core.project.paths import folders_up
from eval_core.store.logged_secrets import LogScrubber
from eval_core.store.redaction import Redactor
from eval_core.suite.importers.conversion import convert
from eval_core.suite.importers.destination import destination_at
from eval_core.suite.importers.source import Choices


def execute(options: Namespace) -> int:
    named = {getattr(options, role): role for role in ("prompt", "expected", "name") if getattr(options, role)}
    choices = Choices(
        columns=named | dict(_pair(text, "--column", "HEADING=KEY") for text in options.column),
        where=dict(_pair(text, "--where", "HEADING=VALUE") for text in options.where),
        match=options.match,
        sheet=options.sheet,
        every_turn=options.every_turn,
        limit=options.limit,
    )
    gc.disable()  # nearly all that is made is needed until the end
    known = Redactor(os.environ)
    known.learn_from_files(folders_up(Path.cwd()))
    scrub = LogScrubber(known)
    destination = destination_at(Path("/dev/stdout").resolve(), options.indent)
    conversion = convert(options.file, choices, scrub, destination)
    # A suite file is UTF-8, whatever the terminal's encoding is.
    sys.stdout.buffer.write(conversion.text.encode())
    sys.stdout.flush()
    masked = [f"Secrets were masked as [redacted ...] in {counted(scrub.count, 'record')}."] if scrub.count else []
    console.complain("\n".join([*conversion.account, *masked]))
    return 0


def _pair(text: str, flag: str, form: str) -> tuple[str, str]:
    heading, equals, value = text.partition("=")
    if not equals:
        raise UsageError(f"{flag} takes {form}, not {quote(text)}.")
    return heading.strip(), value.strip()
