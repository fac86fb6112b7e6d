"""`goldgate report`."""

from argparse import Namespace

from eval_core.cli.delivery import deliver
from eval_core.pipeline.results import Results
from eval_core.pipeline.saved import decide_again
from eval_core.store.folder import load_with_traces, prepare_folder


def execute(options: Namespace) -> int:
    results = decide_again([Results(*load_with_traces(path)) for path in options.reports], options.baseline)
    prepare_folder(options.out, options.html_report)
    return deliver(results, options)
