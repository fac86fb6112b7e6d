"""The `goldgate` command. Each subcommand is a module with an `execute`, imported only when it is used."""

import gc
import os
import signal
import sys
from importlib import import_module

from eval_core.cli.parser import build_parser
from eval_core.errors import EXIT_INCONCLUSIVE, EXIT_USAGE, UsageError


def main() -> int:
    options = build_parser().parse_args()
    if os.name != "posix":
        print("goldgate runs on Linux and macOS. On Windows, use WSL.", file=sys.stderr)
        return EXIT_USAGE
    # Our values hold no cycles, and a large suite makes millions of them.
    gc.set_threshold(200_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    from eval_core import console

    console.show_log(options.verbose)
    try:
        return int(import_module(f"{__name__}.{options.command}_command").execute(options))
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
