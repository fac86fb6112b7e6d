"""`goldgate compare`."""

from argparse import Namespace

from eval_core import console
from eval_core.errors import EXIT_INCONCLUSIVE, UsageError
from eval_core.gate.lining_up import line_up
from eval_core.render.lineup_views import render_lineup, render_lineup_markdown, render_lineup_page
from eval_core.store.folder import load_report, prepare_folder, report_file

MOST_REPORTS = 20
PAGE, MARKDOWN = "compare.html", "compare.md"


def execute(options: Namespace) -> int:
    sources, out = options.reports, options.out
    for name in (PAGE, MARKDOWN) if out.is_dir() else ():
        (out / name).unlink(missing_ok=True)  # so that the last comparison cannot pass for this one
    if not 2 <= len(sources) <= MOST_REPORTS:
        raise UsageError(
            f"compare takes 2 to {MOST_REPORTS} reports. Make one for each model, with `goldgate run --out runs/NAME`."
        )
    files = [report_file(source).resolve() for source in sources]
    if repeated := [source for place, source in enumerate(sources) if files[place] in files[:place]]:
        raise UsageError(f"{repeated[0]}: this report was given twice. Give each run's report once.")
    lineup = line_up({source: load_report(source) for source in sources})
    prepare_folder(out)
    (out / PAGE).write_text(render_lineup_page(lineup), encoding="utf-8")
    (out / MARKDOWN).write_text(render_lineup_markdown(lineup), encoding="utf-8")
    console.show(render_lineup(lineup))
    console.say(f"\nThe comparison: {out / PAGE}")
    return EXIT_INCONCLUSIVE if lineup.idle else 0
