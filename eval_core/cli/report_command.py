"""`goldgate report`."""

from argparse import Namespace

from eval_core.cli.delivery import deliver
from eval_core.errors import UsageError
from eval_core.pipeline.results import Results, withdraw_results
from eval_core.pipeline.saved import decide_again
from eval_core.store.folder import load_with_files, prepare_folder, report_file


def execute(options: Namespace) -> int:
    try:
        results = decide_again([Results(*load_with_files(path)) for path in options.reports], options.baseline)
    except UsageError:
        if options.out.resolve() not in {report_file(path).parent.resolve() for path in options.reports}:
            withdraw_results(options.out, options.html_report)
        raise
    prepare_folder(options.out, options.html_report)
    return deliver(results, options)
