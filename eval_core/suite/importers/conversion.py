"""From a file to the text of its cases, and an account of what became of its checks."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from eval_core.model.policy import ACCEPT_KEYWORDS
from eval_core.model.text import as_text, counted, quote
from eval_core.suite.importers.adk import import_eval_set
from eval_core.suite.importers.chat_log import Scrub, import_log, logged_records
from eval_core.suite.importers.deepeval import import_goldens
from eval_core.suite.importers.destination import Destination
from eval_core.suite.importers.draft import INCOMPLETE_TAG, Draft, Fate
from eval_core.suite.importers.headings import headings_in
from eval_core.suite.importers.own_headings import import_rows
from eval_core.suite.importers.promptfoo.config import import_tests
from eval_core.suite.importers.pydantic_dataset import import_dataset
from eval_core.suite.importers.recognition import KIND_NAMES, Kind, is_table_of_logs, kind_of_source
from eval_core.suite.importers.source import Choices, Source, read_source
from eval_core.suite.load import MAX_FILE_BYTES, has_too_many_values
from eval_core.suite.validate import LONGEST_NAME, MAX_CASES
from eval_core.suite.writer import case_text, comment

LONGEST_MADE_NAME = 48
MOST_REASONS_SHOWN = 12

_IMPORTERS = {
    "promptfoo": import_tests,
    "adk": import_eval_set,
    "pydantic": import_dataset,
    "deepeval": import_goldens,
    "rows": import_rows,
}
_IS_ABOUT_TEXT = re.compile("contains|equals", re.IGNORECASE)


class Conversion(NamedTuple):
    text: str
    account: list[str]
    fates: Counter[Fate]


def convert(path: Path, choices: Choices, scrub: Scrub, destination: Destination) -> Conversion:
    """`scrub` takes the secrets out of a logged conversation."""
    source = read_source(path, [*choices.columns, *choices.where], choices.sheet)
    kind = kind_of_source(source)
    if kind == "log" and {"prompt", "expected"} & set(choices.columns.values()):
        kind = "rows"
    names, parts, indent = _Names(destination.names), [], destination.indent
    marks: Counter[tuple[Fate, str, str]] = Counter()
    skipped: Counter[str] = Counter()
    judged = 0
    try:
        for draft in islice(_drafts(source, kind, choices, scrub), choices.limit or MAX_CASES + 1):
            case, comments = draft.finished()
            case = {"name": ""} | case | {"name": names.new(draft, case)}
            parts.append(case_text(case, comments, indent))
            marks.update([mark[:3] for mark in draft.marks])
            skipped.update([case["skip"]] if "skip" in case else [])
            judged += any("judge" in keys for keys in (case, *case.get("turns", ())))
    except RecursionError:
        raise source.error("it is nested too deeply, or refers to itself.") from None
    if not parts:
        raise source.error(f"this looks like {KIND_NAMES[kind]}, but no case was found in it.")
    if kind in ("promptfoo", "pydantic") and any(_IS_ABOUT_TEXT.search(what) for _, what, _ in marks):
        source.note("Texts are compared as a reader sees them: curly quotes, bold and spacing make no difference.")
    if judged:
        source.note(f"The judge is needed for {counted(judged, 'case')}, so the suite needs `judge: {{model: NAME}}`.")
    heading = f"{counted(len(parts), 'case')} from {quote(path.name)}, read as {KIND_NAMES[kind]}."
    text = destination.lead + "\n".join([comment("\n".join([heading, *source.notes]), indent), "", *parts])
    if len(parts) > MAX_CASES or len(text.encode()) > MAX_FILE_BYTES or has_too_many_values(text):
        raise source.error(
            "it gives more than one file of cases may hold. Import a part of it, with --limit or --where."
        )
    fates: Counter[Fate] = Counter()
    for (fate, _, _), count in marks.items():
        fates[fate] += count
    return Conversion(text, [heading, *_account(fates, marks, skipped, kind), *source.notes], fates)


def _drafts(source: Source, kind: Kind, choices: Choices, scrub: Scrub) -> Iterator[Draft]:
    roles = set(choices.columns.values())
    if (kind in ("adk", "pydantic") and roles) or (kind == "promptfoo" and roles - {"prompt"}):
        raise source.error(f"this looks like {KIND_NAMES[kind]}, which has no columns to choose. Leave the flags out.")
    if choices.where:
        if kind in ("adk", "pydantic") or (kind == "promptfoo" and not source.is_table):
            raise source.error(f"--where is for tables and chat logs, and this looks like {KIND_NAMES[kind]}.")
        source.content = _chosen(logged_records(source) if kind == "log" else source.records, source, choices.where)
    if kind == "rows" and is_table_of_logs(source):
        source.content = list(map(scrub, source.records))
    return import_log(source, choices, scrub) if kind == "log" else _IMPORTERS[kind](source, choices)


def _chosen(records: list[Any], source: Source, where: dict[str, str]) -> list[Any]:
    records = [record for record in records if isinstance(record, dict)]
    for wanted, value in where.items():
        heading = source.column(wanted, headings_in(records))
        records = [record for record in records if as_text(record.get(heading)).lower() == value.lower()]
        if not records:
            raise source.error(f"no row is left that has {quote(value)} under {quote(heading)}.")
    return records


def _account(
    fates: Counter[Fate], marks: Counter[tuple[Fate, str, str]], skipped: Counter[str], kind: Kind
) -> Iterator[str]:
    kept, lost = fates["carried"] + fates["changed"], fates["lost"] + fates["code"]
    if kind == "log":
        yield f"Drafted {counted(kept, 'check')}."
    else:
        yield f"Carried over {kept:,} of {counted(kept + lost, 'check')}." if kept + lost else "It holds no checks."
    if fates["changed"]:
        yield f"{fates['changed']:,} changed in meaning, and marked CHANGED:"
        yield from _reasons(_with_fate(marks, "changed"))
    if lost:
        yield f"{lost:,} left out, and marked NOT IMPORTED in cases tagged `{INCOMPLETE_TAG}`:"
        yield from _reasons(_with_fate(marks, "lost", "code"))
    if skipped:
        yield f"{counted(skipped.total(), 'case')} will be skipped until you remove `skip`:"
        yield from _reasons(skipped)


def _with_fate(marks: Counter[tuple[Fate, str, str]], *fates: Fate) -> Counter[str]:
    return Counter({f"{quote(what)}: {why}": count for (fate, what, why), count in marks.items() if fate in fates})


def _reasons(counts: Counter[str]) -> Iterator[str]:
    shown = counts.most_common(MOST_REASONS_SHOWN)
    yield from (f"{count:>7,}  {reason}" for reason, count in shown)
    if others := counts.total() - sum(count for _, count in shown):
        yield f"{others:>7,}  for other reasons"


class _Names:
    """A case without a name gets one from its words, which holds when rows are added or moved."""

    def __init__(self, taken: tuple[str, ...]) -> None:
        self._uses = Counter([*ACCEPT_KEYWORDS, *taken])

    def new(self, draft: Draft, case: dict[str, Any]) -> str:
        wanted: str = case.get("name", "").strip()[: LONGEST_NAME - 10]
        if not wanted:
            asked = case["turns"][0]["prompt"] if "turns" in case else case.get("prompt")
            texts = [draft.title, case.get("description"), asked, as_text([*case.get("input", {}).values()])]
            wanted = next(filter(None, map(_slug, texts)), "case")
            if suffix := _slug(draft.suffix):
                wanted += f"_{suffix}"
        name = wanted
        while self._uses[name]:
            self._uses[wanted] += 1
            name = f"{wanted}_{self._uses[wanted]}"
        self._uses[name] += 1
        return name


def _slug(text: str | None) -> str:
    if not text:
        return ""
    slug = "_".join(re.findall(r"[^\W_]+", text[:300].lower().replace("'", "").replace("’", "")))
    if len(slug) <= LONGEST_MADE_NAME:
        return slug
    return slug[: LONGEST_MADE_NAME + 1].rpartition("_")[0] or slug[:LONGEST_MADE_NAME]
