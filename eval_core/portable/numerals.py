"""The numbers in a text. Each is read whole, so that none is found inside another."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from decimal import Context, Decimal

from eval_core.portable.lookalikes import Leeway, plain_characters, without_emphasis

_SCALES = {"hundred": 2, "thousand": 3, "lakh": 5, "million": 6, "crore": 7, "billion": 9, "trillion": 12}
_SCALES |= {"k": 3, "m": 6, "b": 9, "bn": 9, "千": 3, "万": 4, "萬": 4, "億": 8, "亿": 8}
_VULGAR = "¼-¾⅐-⅞"
_RAISED = r"(?:[⁺⁻]?[⁰¹²³⁴-⁹]+|(?:\^|\*\*)[{(]?[-+]?\d+(?:\.\d+)?[})]?)"
_LATEX = {r"{,}": ",", r"{.}": ".", r"\,": " ", r"\!": "", r"\$": "$"}
_LATEX_FRACTION = re.compile(r"\\[dt]?frac\{(\d+)\}\{(\d+)\}")
# `50/50`, `order 7 100 times`, `seats 12,14` and `seat 12K` may each be read in another way.
_UNSURE_JOINT = re.compile(r"(?<=\d)(?:[/ ](?=\d)|,(?=\d)(?!\d{3}(?!\d))(?!(?:\d\d,)+\d{3})|(?=[KM]\b))")
_LENIENT = Context(traps=[])  # 1/0 is then equal to no number

# A dash after a letter or digit joins a range or a code, and is no sign. Digits in a word or version are no number.
# It is compiled on first use, as few suites need it.
_NUMERAL = rf"""(?x)
    (?=[-\d.mnMN$€£¥₹{_VULGAR}])  # only for speed: all that a match may start with
    (?=[-mMnN$€£¥₹.\d{_VULGAR}])  # spares most characters all that follows
    (?P<sign>(?<![A-Za-z\d%°)-])-|(?<![\d%)]\ )\b(?i:minus|negative)\ )?
    (?P<currency>[$€£¥₹])?
    (?<![A-Za-z\d_])(?<!\d\.)
    (?:
        (?:(?P<whole>\d+)\ ?)?(?P<vulgar>[{_VULGAR}])
      | (?:(?P<mixed>\d+)\ )?(?<!/)(?P<over>[1-9]\d*|0)[/⁄](?P<under>[1-9]\d*|0)(?![\d/]|[.,]\d)
      | (?P<grouped>[1-9]\d{{0,2}}(?P<mark>[,\ '_])\d{{3}}(?:(?P=mark)\d{{3}})*|[1-9]\d?(?:,\d\d)+,\d{{3}})(?!\d)
        (?:(?:\.|(?<!,\d{{3}}),)(?P<decimals>\d+))?
      | (?<![,\[({{])(?P<continental>(?:\d{{1,3}}(?:\.\d{{3}})+|\d+),\d+)(?!\d|[.,]\d|,\S)
      | (?P<digits>\d+(?:\.\d+)?|(?<![\w.])\.\d+)
    )
    (?:[eE](?P<exponent>[-+]?\d{{1,3}})(?!\w))?
    (?P<scale>\ (?i:hundred|thousand|lakh|million|crore|billion|trillion)\b
      |[千万萬億亿]|(?(currency)(?i:bn|[kmb])|(?:bn|[kKM]))\b)?
    (?P<rest>(?:\.\d+)+|(?:\ ?(?:[x×*·]|\\times|\\cdot)\ ?10)?{_RAISED}|(?<=[千万萬億亿])[\d千万萬]+)?
"""


def find_number(number: float, text: str, leeway: Leeway = Leeway.PROSE) -> str | None:
    """How the text spells it, if it has it. A ban tries both readings of what has two."""
    wanted = Decimal(str(number))
    readings = dict.fromkeys([text, _UNSURE_JOINT.sub("; ", text)] if leeway == Leeway.BAN else [text])
    return next((spelling for each in readings for spelling, value in numbers_in(each) if value == wanted), None)


def numbers_in(text: str) -> Iterator[tuple[str, Decimal]]:
    """Versions, powers and the like are passed over."""
    if not text.isascii():
        text = plain_characters(re.sub("(?<=\\S)\u2014", " - ", text))  # after a word, a long dash is a pause
    if "\\" in text or "{" in text:
        for markup, meaning in _LATEX.items():
            text = text.replace(markup, meaning)
        text = _LATEX_FRACTION.sub(r"\1/\2", re.sub(r"(?<=\d)(?=\\[dt]?frac)", " ", text))
    for match in re.finditer(_NUMERAL, without_emphasis(text)):
        if not match["rest"]:
            yield match[0], _value(match)


def _value(match: re.Match[str]) -> Decimal:
    if match["vulgar"]:
        size = _LENIENT.add(Decimal(match["whole"] or 0), Decimal(str(unicodedata.numeric(match["vulgar"]))))
    elif match["over"]:
        fraction = _LENIENT.divide(Decimal(match["over"]), Decimal(match["under"]))
        size = _LENIENT.add(Decimal(match["mixed"] or 0), fraction)
    elif match["grouped"]:
        size = Decimal(re.sub(r"\D", "", match["grouped"]) + "." + (match["decimals"] or ""))
    else:
        size = Decimal(match["digits"] or match["continental"].replace(".", "").replace(",", "."))
    if shift := int(match["exponent"] or 0) + _SCALES.get((match["scale"] or "").strip().lower(), 0):
        size = _LENIENT.scaleb(size, shift)
    return size.copy_negate() if match["sign"] else size
