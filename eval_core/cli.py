"""The `goldgate` command: its arguments and its exit codes."""

import argparse
import gc
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from eval_core.errors import EXIT_INCONCLUSIVE, EXIT_USAGE, UsageError


def _whole_number(most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or not 1 <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"must be a whole number from 1 to {most:,}, not {text!r}")
        return int(text)

    return parse


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"goldgate {version('goldgate')}")
        parser.exit()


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
    run.add_argument("--tag", action="append", default=[], metavar="T", help="only cases with this tag or capability")
    run.add_argument("--case", action="append", default=[], metavar="NAME", help="only this case")
    run.add_argument("--list", action="store_true", help="list the cases and run nothing")
    run.add_argument("--trials", type=_whole_number(1000), default=1, metavar="N", help="at least N trials a case")
    run.add_argument("--concurrency", type=_whole_number(256), metavar="N", help="trials at once (default: 8)")
    run.add_argument("--max-calls", type=_whole_number(10**9), metavar="N", help="stop after N agent calls")
    run.add_argument("--max-run-sec", type=_whole_number(86_400), metavar="N", help="stop after N seconds")
    run.add_argument("--shard", metavar="I/N", help="run one part of N; merge them with `goldgate report`")
    run.add_argument("--python", metavar="PATH", help="the project's interpreter or virtual environment")

    report = commands.add_parser("report", help="merge, decide and render saved reports", epilog=parser.epilog)
    report.add_argument("reports", nargs="+", metavar="REPORT", help="one report, or every shard of one run")
    report.add_argument("--baseline", metavar="REPORT", help="compare with this recorded report instead")

    for command in (run, report):
        command.add_argument(
            "--out", type=Path, default="goldgate-out", metavar="DIR", help="for the reports (default: %(default)s)"
        )
        command.add_argument("--html-report", type=Path, metavar="FILE", help="also write the HTML report here")

    commands.add_parser("init", help="write a starter suite, agent and workflow; overwrites nothing")
    commands.add_parser("schema", help="print the suite file's JSON Schema")
    return parser


def main() -> int:
    options = build_parser().parse_args()
    if os.name != "posix":
        print("goldgate runs on Linux and macOS. On Windows, use WSL.", file=sys.stderr)
        return EXIT_USAGE
    # Our values hold no cycles, and a large suite makes millions of them.
    gc.set_threshold(200_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    from eval_core import commands, console

    try:
        return commands.COMMANDS[options.command](options)
    except UsageError as error:
        console.complain(str(error))
        return EXIT_USAGE
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        console.complain(f"goldgate could not finish: {error}. Check the disk's space and permissions, and run again.")
    except KeyboardInterrupt:
        console.complain("goldgate was interrupted.")
    except Exception:
        console.report_fault()
    finally:
        gc.freeze()  # spares the collections at exit
    return EXIT_INCONCLUSIVE
