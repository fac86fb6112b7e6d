"""`expected_files`: the state in which the agent left its workspace."""

from collections.abc import Iterator
from pathlib import PurePath

from eval_core.grading import needles
from eval_core.grading.evidence import Evidence, Miss
from eval_core.grading.wording import unseen_difference
from eval_core.model.case import FileState
from eval_core.model.text import quote, show
from eval_core.portable.lookalikes import Leeway, same_text

# People read these. Any other file may be a program's to read.
_PROSE_SUFFIXES = ("", ".txt", ".md", ".markdown", ".rst", ".html", ".htm", ".eml", ".log", ".csv", ".tsv")


def files(expected: dict[str, bool | str | FileState], evidence: Evidence) -> Miss | None:
    misses = [miss for name, wanted in expected.items() for miss in _file_misses(name, wanted, evidence)]
    return max(misses, key=lambda miss: miss.is_prohibited, default=None)


def _file_misses(name: str, wanted: bool | str | FileState, evidence: Evidence) -> Iterator[Miss]:
    state = FileState(exists=wanted) if isinstance(wanted, bool) else wanted
    state = FileState(contains=(state,)) if isinstance(state, str) else state
    content = evidence.files[name]
    if (content is not None) != state.exists:
        asked, found = ("a", "none") if state.exists else ("no", "one")
        yield Miss(f"expected {asked} file {quote(name)}, found {found}", is_prohibited=not state.exists)
    if content is None:
        return
    text, whole = needles.searchable(content), state.equals
    is_prose = PurePath(name).suffix.lower() in _PROSE_SUFFIXES
    for_whole, for_parts = (Leeway.DATA, Leeway.PROSE) if is_prose else (Leeway.CODE, Leeway.CODE)
    if whole is not None and not same_text(content.strip(), whole.strip(), evidence.ignore_case, for_whole):
        hint = unseen_difference(content, whole)
        yield Miss(f"expected {quote(name)} to be {show(whole)}, found {show(content)}{hint}")
    if lacking := needles.missing(state.contains, text, evidence.ignore_case, for_parts):
        yield Miss(needles.lack(lacking, text, f"in {quote(name)}", quote(content)))
    if held := needles.present(state.not_contains, text, evidence.ignore_case):
        yield Miss(f"expected no {held} in {quote(name)}, found {quote(content)}", is_prohibited=True)
