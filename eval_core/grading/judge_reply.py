"""Finding the judge's own ruling in its reply, among its thinking, its prose and what it quotes."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from eval_core.portable.failure import Failing
from eval_core.portable.reasoning import REASONING_TAG

_MARK = rf'(?i)(?P<object>\{{\s*")|{REASONING_TAG.pattern}'  # compiled on first use, as few suites have a judge
_CLAIM = re.compile(r"""pass\\*["']?\s*:\s*(true|false|null)""", re.IGNORECASE)
_ENDS_ITS_LINE = re.compile(r"[`*. \t\r]*(\n|$)")
_GOES_ON = re.compile(r"`*,? [a-z]")
EXAMPLE_REASON = "one or two sentences"


class JudgeOpinion(NamedTuple):
    """Whether the rubric is met, or None if the judge was not shown enough to tell, and why."""

    passes: bool | None
    reason: str


class _Utterance(NamedTuple):
    opinion: JudgeOpinion
    is_aside: bool


def read_reply(content: str, material: str) -> JudgeOpinion:
    """`material` is all the text that the judge was to grade, which may itself hold something like a ruling."""
    found, prose = _after_thinking(content)
    planted = _claims_in(material)

    def is_quoted(opinion: JudgeOpinion) -> bool:
        return opinion.passes in planted and _letters(opinion.reason) in _letters(material)

    own = [each for each in found if not is_quoted(each.opinion)]
    if len({each.opinion.passes for each in own} | (_claims_in(prose) - planted)) > 1:
        raise Failing("error", "gave rulings that contradict each other", content)
    if stated := [each.opinion for each in own if not each.is_aside]:
        return stated[-1]
    cause = "only repeated a ruling from what it was to grade" if found and not own else "gave an unclear reply"
    raise Failing("error", cause, content or "(empty)")


def _after_thinking(content: str) -> tuple[list[_Utterance], str]:
    """The rulings, and the text around them. Some servers put the opening tag in the prompt, so it may be missing."""
    found: list[_Utterance] = []
    prose, is_thinking = [], False
    for before, mark, end in _marks(content):
        if not is_thinking:
            prose.append(before)
        if mark == "closing":
            found, prose, is_thinking = [], [], False
        elif mark == "opening":
            is_thinking = True
        elif not is_thinking and (opinion := _opinion_in(mark)):
            found.append(_Utterance(opinion, _is_aside(opinion, content, end)))
    return found, " ".join(prose)


def _is_aside(opinion: JudgeOpinion, content: str, end: int) -> bool:
    """As in: I would say {"pass": true} if it were polite. A weak model may also copy our example."""
    reason = _letters(opinion.reason)
    if reason == _letters(EXAMPLE_REASON):
        return True
    return bool(_GOES_ON.match(content, end)) if reason else not _ENDS_ITS_LINE.match(content, end)


def _marks(content: str) -> Iterator[tuple[str, Any, int]]:
    """Each tag or JSON object, with the text before it and where it ends. A tag inside an object is only text."""
    start = position = 0
    while match := re.compile(_MARK).search(content, position):
        try:
            mark, position = _decode(content, match.start()) if match["object"] else (match.lastgroup, match.end())
        except json.JSONDecodeError as error:
            # A text that was never closed must not swallow the end of the thinking.
            tag = REASONING_TAG.search(content, match.end(), error.pos)
            position = tag.start() if tag else max(error.pos, match.end())
            continue
        except (ValueError, RecursionError):
            break
        yield content[start : match.start()], mark, position
        start = position
    yield content[start:], None, len(content)


def _mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An object that says both "pass": false and "pass": true holds no ruling."""
    rulings = [value for key, value in pairs if key == "pass"]
    return {} if any(each is not rulings[0] for each in rulings) else dict(pairs)


_decode = json.JSONDecoder(strict=False, object_pairs_hook=_mapping).raw_decode


def _opinion_in(data: Any) -> JudgeOpinion | None:
    if not isinstance(data, dict) or not isinstance(data.get("pass", ""), bool | None):
        return None
    return JudgeOpinion(data["pass"], str(data.get("reason") or ""))


def _claims_in(text: str) -> set[bool | None]:
    return {json.loads(word.lower()) for word in _CLAIM.findall(text)}


def _letters(text: str) -> str:
    """Without what a quotation may spell otherwise: escapes, punctuation and case."""
    return re.sub(r"\\+[nrt]|\W", "", text).casefold()
