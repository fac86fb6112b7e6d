"""Deciding again from saved reports: one, or the shards of one."""

from eval_core.errors import UsageError
from eval_core.gate.compare import compare, require_same_suite
from eval_core.gate.decide import decide
from eval_core.gate.shards import merge
from eval_core.log import log
from eval_core.model.report import FORMAT
from eval_core.model.run import Origin
from eval_core.pipeline.results import Results, results_of
from eval_core.render.excerpts import with_excerpts
from eval_core.store.folder import load_baseline
from eval_core.store.recordings import joined
from eval_core.store.sealed import copied


def decide_again(parts: list[Results], baseline_path: str | None = None) -> Results:
    run = merge([part.report for part in parts])
    if baseline_path is None:
        # An earlier release took the trials that its own rule needed, so its verdict stands.
        first = parts[0].report
        report = first if first.format < FORMAT and not first.shard else decide(run)
    elif len(run.cases) < run.suite_size:
        raise UsageError("Part of a suite cannot be compared anew. Give every shard, or use `goldgate run --baseline`.")
    else:
        baseline, failed = load_baseline(baseline_path)
        require_same_suite(run, baseline, baseline_path)
        report = with_excerpts(
            decide(compare(run, baseline, Origin(), failed.accept if failed else ())), lambda case, trial: None
        )
    files = [part.traces.blocks() for part in parts if part.traces]
    if len(files) < len(parts):
        log.info("%d of %d reports came without their whole traces", len(parts) - len(files), len(parts))
    recordings = joined(part.recordings for part in parts) if len(parts) > 1 else parts[0].recordings
    return results_of(report, copied(files) if files else None, recordings)
