"""One sheet of an .xlsx file, as the text of a table."""

import io
from collections.abc import Collection

from eval_core.model.text import listed, quote
from eval_core.suite.importers.grids import heading_row
from eval_core.suite.nodes import Unreadable


def sheet_as_csv(raw: bytes, wanted: str | None, headings: Collection[str], most_bytes: int) -> tuple[str, list[str]]:
    """The sheet with the most headings that we know, unless one is `wanted`, and notes on the choice."""
    sheets = _sheets(raw, most_bytes)
    if wanted is not None and wanted not in sheets:
        raise Unreadable(0, f"no sheet named {quote(wanted)} has cells. These do: {listed([*sheets], 20)}.")
    if not sheets:
        raise Unreadable(0, "the workbook is empty.")
    name = wanted or max(sheets, key=lambda name: heading_row(sheets[name], headings, ",").known)
    others = [] if wanted else [other for other in sheets if other != name]
    note = f"Only the sheet {quote(name)} was read, and not {listed(others, 20)}. Choose another with --sheet."
    return sheets[name], [note] if others else []


def _sheets(raw: bytes, most_bytes: int) -> dict[str, str]:
    import zipfile

    from eval_core.suite.importers.cells import sheets_in

    try:
        members = zipfile.ZipFile(io.BytesIO(raw)).infolist()
        if sum(member.file_size for member in members) > most_bytes:
            raise ValueError(f"it unpacks to over {most_bytes >> 20} MB")
        if not any(member.filename.startswith("xl/") for member in members):
            raise ValueError("it is a file of another kind")
        return {name: text for name, text in sheets_in(raw) if text.strip(', \n"')}
    except Exception as error:  # a damaged file can make the library raise anything
        raise Unreadable(0, f"this cannot be read as an .xlsx workbook: {quote(error)}. Save it as CSV.") from None
