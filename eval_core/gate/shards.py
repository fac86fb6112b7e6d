"""Splitting a suite among machines, and joining what they ran."""

import zlib
from collections import Counter

from msgspec.structs import replace

from eval_core.errors import UsageError
from eval_core.gate.base_menus import with_base_menus
from eval_core.model.report import Report
from eval_core.model.run import Obstacle, Run, Shard
from eval_core.model.spending import total_spending
from eval_core.model.text import counted
from eval_core.model.value import fields_of


def shard_of(name: str, count: int) -> int:
    """By name alone, so that adding a case moves no other."""
    return zlib.crc32(name.encode()) % count + 1


def belongs_to(name: str, shard: Shard) -> bool:
    return shard_of(name, shard.count) == shard.index


def merge(reports: list[Report]) -> Run:
    """One run from the shards of one. A lone report that is not a shard comes back as its own run."""
    first = reports[0]
    if first.shard is None:
        if len(reports) > 1:
            raise UsageError("Only shards of one run can be merged. To compare two reports, give one as --baseline.")
        return Run(**fields_of(first, Run))
    for report in reports:
        if differing := [aspect for aspect, value in _identity(report).items() if value != _identity(first)[aspect]]:
            raise UsageError(
                f"These reports are not shards of one run: they differ in their {' and '.join(differing)}. "
                "Run every shard again."
            )
    baselines = {r.baseline and (r.baseline.commit, r.baseline.created) for r in reports if not r.obstacles}
    if len(baselines) > 1 and not any(r.baseline and r.baseline.origin.is_live for r in reports):
        raise UsageError("These shards were compared with different baselines. Run every shard again.")
    indices = Counter(report.shard.index for report in reports if report.shard)
    if repeated := [index for index, count in indices.items() if count > 1]:
        raise UsageError(f"Shard {repeated[0]}/{first.shard.count} was given twice. Give each shard's report once.")
    cases = sorted((case for report in reports for case in report.cases), key=lambda case: case.position)
    obstacles = list(dict.fromkeys(obstacle for report in reports for obstacle in report.obstacles))
    if missing := [str(index) for index in range(1, first.shard.count + 1) if index not in indices]:
        reason = f"{counted(len(missing), 'shard')} of {first.shard.count} left no report: {', '.join(missing)}"
        obstacles.insert(0, Obstacle(reason))
    # A shard that could not start has compared nothing.
    fullest = max(reports, key=lambda report: report.baseline is not None)
    # Where the base commit is run on the spot, each shard has seen a part of it.
    base_menus = {menu for r in reports if r.baseline and r.baseline.tools for menu in r.baseline.tools.menus}
    return replace(
        with_base_menus(Run(**fields_of(fullest, Run)), tuple(sorted(base_menus))),
        shard=None,
        shard_count=first.shard.count,
        waves=max(report.waves for report in reports),
        had_base=any(report.had_base for report in reports),
        routes=tuple(sorted({route for report in reports for route in report.routes})),
        menus=tuple(sorted({menu for report in reports for menu in report.menus})),
        models=tuple(dict.fromkeys(model for report in reports for model in report.models)),
        cases=tuple(cases),
        obstacles=tuple(obstacles),
        seconds=max(report.seconds for report in reports),
        base_calls=sum(report.base_calls for report in reports),
        spending=total_spending(report.spending for report in reports),
    )


def _identity(report: Report) -> dict[str, object]:
    return {
        "number of shards": report.shard and report.shard.count,
        "suite": (report.suite_name, report.suite_size, report.harness, report.policy, report.pricing, report.accept),
        "commit": report.commit,
        "code or cases": report.sources,
        "options": (report.mode, report.partial),
    }
