"""`goldgate schema`."""

from argparse import Namespace

from eval_core.suite.schema import suite_schema


def execute(_: Namespace) -> int:
    print(suite_schema(), end="")
    return 0
