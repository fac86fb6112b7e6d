"""The command's arguments."""

import argparse
import contextlib
from collections.abc import Callable
from pathlib import Path


def _whole_number(most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or not 1 <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"must be a whole number from 1 to {most:,}, not {text!r}")
        return int(text)

    return parse


def _dollars(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) <= 1_000_000:
            return float(text)
    raise argparse.ArgumentTypeError(f"must be a number of dollars above 0, such as 2.50, not {text!r}")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"goldgate {version('goldgate')}")
        parser.exit()


def _add_import(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("file", type=Path, metavar="FILE", help="of promptfoo, ADK, pydantic-evals or deepeval; a table; a chat log")
    add("--prompt", metavar="COLUMN", help="the column, or promptfoo variable, that holds the prompt")
    add("--expected", metavar="COLUMN", help="the column that holds the right answer")
    add("--name", metavar="COLUMN", help="the column that names the cases")
    add("--column", action="append", default=[], metavar="HEADING=KEY", help="read a column as this key of a case")
    add("--match", choices=("judge", "contains", "equals"), help="how to compare with the right answer")
    add("--where", action="append", default=[], metavar="HEADING=VALUE", help="only rows that have this value")
    add("--limit", type=_whole_number(200_000), metavar="N", help="only the first N cases")
    add("--every-turn", action="store_true", help="make a case of each turn of a logged conversation")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")
    add("--indent", type=int, choices=(0, 2, 4), default=2, help="spaces before each case's dash (default: 2)")


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="goldgate",
        description="A CI gate for LLM agents.",
        epilog="Exit codes: 0 passed, 1 blocked, 2 bad usage or suite, 3 inconclusive.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version")
    commands = parser.add_subparsers(dest="command", required=True)

    run = commands.add_parser("run", help="run a suite and give the verdict", epilog=parser.epilog)
    run.add_argument("suite", nargs="?", default="goldgate.yaml", metavar="SUITE", help="default: %(default)s")
    compare = run.add_mutually_exclusive_group()
    compare.add_argument("--baseline", metavar="REPORT", help="compare with this recorded report")
    compare.add_argument("--against", metavar="REF", help="compare with this git commit, running it on the spot")
    run.add_argument("--record", action="store_true", help="make this run fit to be a baseline")
    run.add_argument(
        "--release", action="store_true", help="gate a release: --baseline is the previous release's report"
    )
    run.add_argument("--live", action="store_true", help="ask the model for every case, and replay nothing")
    run.add_argument("--tag", action="append", default=[], metavar="T", help="only cases with this tag or capability")
    run.add_argument("--case", action="append", default=[], metavar="NAME", help="only this case")
    run.add_argument("--list", action="store_true", help="list the cases and run nothing")
    run.add_argument("--trials", type=_whole_number(1000), default=1, metavar="N", help="at least N trials a case")
    run.add_argument("--concurrency", type=_whole_number(256), metavar="N", help="trials at once (default: 8)")
    run.add_argument("--max-calls", type=_whole_number(10**9), metavar="N", help="stop after N agent calls")
    run.add_argument("--max-cost", type=_dollars, metavar="DOLLARS", help="stop once model calls have cost this much")
    run.add_argument("--max-run-sec", type=_whole_number(86_400), metavar="N", help="stop after N seconds")
    run.add_argument("--shard", metavar="I/N", help="run one part of N; merge them with `goldgate report`")

    one = commands.add_parser(
        "try",
        help="run one trial in the foreground, and show its conversation",
        epilog="Exit codes: 0 passed, 1 failed, 2 bad usage or suite, 3 not judged.",
    )
    one.add_argument("case", nargs="?", metavar="CASE", help="its name; leave it out with --prompt")
    one.add_argument("suite", nargs="?", metavar="SUITE", help="default: goldgate.yaml")
    one.add_argument("--prompt", action="append", metavar="TEXT", help="ask this instead; repeat it for more turns")
    one.add_argument("--save", metavar="NAME", help="add the prompt to the suite, with checks drafted from the trial")
    one.add_argument("--baseline", metavar="REPORT", help="show the first difference from this recorded report")
    one.add_argument("--pdb", action="store_true", help="open the debugger where an uncaught exception was raised")
    one.add_argument("--full", action="store_true", help="do not shorten long messages and results")

    report = commands.add_parser("report", help="merge, decide and render saved reports", epilog=parser.epilog)
    report.add_argument("reports", nargs="+", metavar="REPORT", help="one report, or every shard of one run")
    report.add_argument("--baseline", metavar="REPORT", help="compare with this recorded report instead")

    for command in (run, report):
        command.add_argument(
            "--out", type=Path, default="goldgate-out", metavar="DIR", help="for the reports (default: %(default)s)"
        )
        command.add_argument("--html-report", type=Path, metavar="FILE", help="also write the HTML report here")

    regrade = commands.add_parser(
        "regrade", help="apply the suite's present checks to saved traces, without the agent", epilog=parser.epilog
    )
    regrade.add_argument("report", metavar="REPORT", help="a report.json or its folder, with the traces beside it")
    regrade.add_argument("suite", nargs="?", metavar="SUITE", help="default: the one that the report was made from")
    regrade.add_argument("--out", type=Path, metavar="DIR", help="also write the regraded reports here")
    regrade.set_defaults(html_report=None)

    for command in (run, one, regrade):
        command.add_argument("--python", metavar="PATH", help="the project's interpreter or virtual environment")
    parser.set_defaults(verbose=False)
    for command in (run, one, report, regrade):
        command.add_argument("-v", "--verbose", action="store_true", help="say why goldgate did what it did")

    lineup = commands.add_parser("compare", help="show runs side by side, such as one for each model")
    lineup.add_argument("reports", nargs="+", metavar="REPORT", help="the others are held against the first")
    lineup.add_argument(
        "--out",
        type=Path,
        default="goldgate-out",
        metavar="DIR",
        help="for the page and Markdown (default: %(default)s)",
    )

    commands.add_parser("init", help="write a starter suite, agent and workflow; overwrites nothing")
    _add_import(commands.add_parser("import", help="print another tool's suite, a table or a chat log as cases"))
    commands.add_parser("schema", help="print the suite file's JSON Schema")
    return parser
