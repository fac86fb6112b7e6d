"""Changes to a recorded response: its trial's directory and session id for the replay's, and no random padding."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import accumulate, pairwise
from typing import Any

from eval_core.capture.formats.bodies import stream_kind
from eval_core.capture.replay.framing import Segment, segments_of
from eval_core.portable.shapes.fields import MISSHAPEN

# Where a string stands in its event. Strings in the same place of successive events are pieces of one text.
Place = tuple[object, ...]

_PADDING = "obfuscation"
_NEEDLESS_ESCAPE = re.compile(rb"\\(?:/|u00[2-7])")


def restated(body: bytes, content_type: str, swaps: Mapping[str, str]) -> bytes:
    """Each old text gives way to its new one, even if a stream splits it. With none to swap, it is the same object."""
    swaps = {old: new for old, new in swaps.items() if old and old != new}
    kind = stream_kind(body, content_type.lower())
    try:
        if not any(kind == "aws" or _may_hold(body, old) for old in swaps):
            return body
        swapper, segments = _Swapper(swaps), segments_of(body, content_type)
        events = _swapped_events([segment.event for segment in segments], swapper)
        changed = b"".join(
            swapper.in_bytes(segment.raw) if event is None and kind != "aws" else _with_event(segment, event)
            for segment, event in zip(segments, events, strict=True)
        )
    except MISSHAPEN:
        return body
    return body if changed == body else changed


def lean(body: bytes, content_type: str) -> bytes:
    """Without the random padding of OpenAI's events, which no compression can shorten."""
    if f'"{_PADDING}"'.encode() not in body or stream_kind(body, content_type.lower()) != "sse":
        return body
    try:
        return b"".join(_with_event(segment, _unpadded(segment.event)) for segment in segments_of(body, content_type))
    except MISSHAPEN:
        return body


def joined_texts(body: bytes, content_type: str) -> Iterator[str]:
    """Each text that a stream gives in pieces, such as its reasoning, as one."""
    pieces: dict[Place, list[str]] = defaultdict(list)
    events = [segment.event for segment in segments_of(body, content_type)]
    _mapped(events, (), lambda place, text: pieces[place].append(text), str)
    return map("".join, pieces.values())


def _unpadded(event: Any) -> Any:
    return {key: value for key, value in event.items() if key != _PADDING} if isinstance(event, dict) else event


def _with_event(segment: Segment, event: Any) -> bytes:
    return segment.raw if event == segment.event else segment.holding(event)


def _may_hold(body: bytes, old: str) -> bool:
    """A quick look for its first and last few characters, of which a split leaves fewer only beside a quote."""
    if _escaped(old) != old or _NEEDLESS_ESCAPE.search(body):
        return True
    first, last = old[:4].encode(), old[-4:].encode()
    beginnings = [first, *(first[:size] + b'"' for size in (1, 2, 3))]
    ends = [last, *(b'"' + last[-size:] for size in (1, 2, 3))]
    return any(each in body for each in beginnings) and any(each in body for each in ends)


def _escaped(text: str, is_ascii: bool = True) -> str:
    return json.dumps(text, ensure_ascii=is_ascii)[1:-1]


def _with_escapes(swaps: dict[str, str]) -> dict[str, str]:
    """Also as they are written within a string of JSON."""
    ways: list[Callable[[str], str]] = [
        lambda text: _escaped(text).replace("/", "\\/"),
        _escaped,
        lambda text: _escaped(text, is_ascii=False),
    ]
    return {way(old): way(new) for way in ways for old, new in swaps.items()}


class _Swapper:
    """It swaps in one pass, the longest first, so that a new text is never taken for an old one."""

    def __init__(self, swaps: dict[str, str]) -> None:
        self._swaps = _with_escapes(swaps) | swaps  # a tool call's arguments are JSON within the string
        self._pattern = self._any_of(self._swaps)
        self._raw_swaps = self._swaps | _with_escapes(self._swaps)
        self._raw_pattern = self._any_of(self._raw_swaps)

    @staticmethod
    def _any_of(swaps: dict[str, str]) -> re.Pattern[str]:
        return re.compile("|".join(map(re.escape, sorted(swaps, key=len, reverse=True))))

    def in_bytes(self, raw: bytes) -> bytes:
        text = self._raw_pattern.sub(lambda old: self._raw_swaps[old[0]], raw.decode(errors="surrogateescape"))
        return text.encode(errors="surrogateescape")

    def in_text(self, text: str) -> str:
        return self._pattern.sub(lambda old: self._swaps[old[0]], text)

    def in_pieces(self, pieces: list[str]) -> list[str]:
        """As many pieces, cut where they were."""
        text = "".join(pieces)
        olds, cuts, growth = self._pattern.finditer(text), [0], 0
        old = next(olds, None)
        if old is None:
            return pieces
        for cut in accumulate(map(len, pieces)):
            while old and old.end() <= cut:
                growth += len(self._swaps[old[0]]) - len(old[0])
                old = next(olds, None)
            cuts.append(growth + (min(cut, old.start() + len(self._swaps[old[0]])) if old else cut))
        swapped = self.in_text(text)
        return [swapped[start:end] for start, end in pairwise(cuts)]


def _swapped_events(events: list[Any], swapper: _Swapper) -> list[Any]:
    pieces: dict[Place, list[str]] = defaultdict(list)
    _mapped(events, (), lambda place, text: pieces[place].append(text), str)
    swapped: dict[Place, Iterator[str]] = {place: iter(swapper.in_pieces(texts)) for place, texts in pieces.items()}
    return list(_mapped(events, (), lambda place, _: next(swapped[place]), swapper.in_text))


def _mapped(value: Any, place: Place, on_text: Callable[[Place, str], Any], on_key: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return on_text(place, value)
    if isinstance(value, list):
        return [_mapped(item, place, on_text, on_key) for item in value]
    if isinstance(value, dict):
        # Every API tells parallel texts apart by a field named so. Gemini leaves out one that is 0.
        place += tuple((key, at) for key, at in value.items() if type(at) is int and at and key.endswith("ndex"))
        return {on_key(key): _mapped(item, (*place, key), on_text, on_key) for key, item in value.items()}
    return value
