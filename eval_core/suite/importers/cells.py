"""The cells of a workbook as text. xlsx2csv finds them, but would show 14:30 as 02:29 and 12.5% as 0.125."""

import csv
import io
import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from xml.etree import ElementTree

from xlsx2csv import STANDARD_FORMATS, Sheet, Styles, Xlsx2csv

# Formats that East Asian editions of Excel give by number alone.
_BUILT_IN = STANDARD_FORMATS | dict.fromkeys([*range(27, 37), *range(50, 59)], "y-m-d") | {32: "h:mm", 33: "h:mm:ss"}
_DECORATION = re.compile(r'"([-() ]+)"|"[^"]*"|\\[^-() ]|[_*].|\\|\[(?![hms]+\])[^\]]*\]|general|am/pm')
_ESCAPE = re.compile(r"_x(00[0-9A-F]{2})_")


def sheets_in(raw: bytes) -> Iterator[tuple[str, str]]:
    """The name of each, and its cells as CSV."""
    with Xlsx2csv(io.BytesIO(raw)) as book:
        formats = _formats(book)
        for sheet in book.workbook.sheets:
            target = book.workbook.relationships.relationships[sheet["relation_id"]]["target"]
            with book.ziphandle.open("xl/" + target.removeprefix("/").removeprefix("xl/")) as file:
                _ShownSheet(book, file, formats).to_csv(csv.writer(text := io.StringIO(), lineterminator="\n"))
            yield sheet["name"], text.getvalue()


def _formats(book: Xlsx2csv) -> dict[str, str]:
    """For each style, the signs that say how a number is shown."""
    if not (path := book.content_types.types["styles"]):
        return {}
    styles = ElementTree.fromstring(book.ziphandle.read(path.removeprefix("/")))
    own = {int(one.attrib["numFmtId"]): one.attrib["formatCode"] for one in styles.iterfind("{*}numFmts/*")}
    known = _BUILT_IN | own
    codes = [known.get(int(style.get("numFmtId", 0)), "") for style in styles.iterfind("{*}cellXfs/*")]
    return {str(style): _DECORATION.sub(r"\1", code.lower()).partition(";")[0] for style, code in enumerate(codes)}


class _ShownSheet(Sheet):  # type: ignore[misc]
    data: str

    def __init__(self, book: Xlsx2csv, file: object, formats: dict[str, str]) -> None:
        super().__init__(book.workbook, book.shared_strings, Styles(), file)
        self.set_ignore_formats(["float"])
        self.set_merge_cells(True)
        self._formats = formats
        self._has_formula = False

    def handleEndElement(self, name: str) -> None:
        tag = name.rpartition(":")[2]
        if tag == "f":
            self._has_formula = self.in_cell
        elif tag == "c" and self.in_cell:
            self.data, self._has_formula = self._text(), False
        super().handleEndElement(name)

    def _text(self) -> str:
        if self.colType not in (None, "n"):
            return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), self.data)
        if not self.data:
            return "#NOT_CALCULATED!" if self._has_formula else ""
        signs = self._formats.get(self.s_attr, "")
        if re.search("[ymdhs]", signs) and 0 <= float(self.data) < 2_900_000:
            return _moment(float(self.data), signs, self.workbook.date1904)
        return _number(Decimal(f"{float(self.data):.15g}"), signs)  # Excel keeps fifteen digits


def _moment(days: float, signs: str, is_from_1904: bool) -> str:
    """In one spelling, since the usual format follows the reader's country."""
    seconds = round(days * 86_400)
    hours = seconds // 3600 if "[" in signs else seconds // 3600 % 24
    clock = f"{hours:02}:{seconds // 60 % 60:02}" + (f":{seconds % 60:02}" if seconds % 60 or "h" not in signs else "")
    has_clock = "h" in signs or "s" in signs
    if has_clock and not re.search("[yd]", signs):
        return clock
    day = (datetime(1904, 1, 1) if is_from_1904 else datetime(1899, 12, 30)) + timedelta(seconds=seconds)
    date = day.strftime("%Y-%m-%d" if "d" in signs else "%Y-%m")
    return f"{date} {clock}" if has_clock else date


def _number(value: Decimal, signs: str) -> str:
    """Rounded as it is shown, with its percent sign or its leading zeros."""
    value *= 100 if "%" in signs else 1
    if (shown := re.search(r"[0#](?:\.([0#?]*))?(?![0#,.])", signs)) and not re.search("[e/]", signs):
        value = value.quantize(Decimal(10) ** -len(shown[1] or ""), ROUND_HALF_UP, Context(prec=400))
    text = f"{value.normalize():f}"
    if re.fullmatch(r"[-() 0]+", signs) and text.isdigit() and len(text) <= signs.count("0"):
        digits = iter(text.zfill(signs.count("0")))
        return re.sub("0", lambda _: next(digits), signs)
    return f"{text}%" if "%" in signs else text
