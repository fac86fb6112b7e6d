"""deepeval's goldens, as JSON, JSON Lines or CSV. They hold what is expected, while the metrics are in Python."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from eval_core.model.text import as_text
from eval_core.portable.shapes.entries import is_conversation
from eval_core.portable.shapes.fields import get, items, snake
from eval_core.portable.values import parsed
from eval_core.suite.importers.chat_log import set_conversation
from eval_core.suite.importers.draft import Draft, Translation
from eval_core.suite.importers.own_headings import draft_of_row, mappings_of, roles_of
from eval_core.suite.importers.source import Choices, Source

_ROLES = dict.fromkeys(("additional_metadata", "custom_column_key_values"), "metadata")
_ROLES |= {"scenario": "description", "turns": "", "actual_output": ""}


def import_goldens(source: Source, choices: Choices) -> Iterator[Draft]:
    source.note("deepeval's metrics are in your Python tests and not in this file, so they are not imported.")
    goldens = mappings_of(source)
    roles = roles_of(goldens, source, choices)
    roles |= {key: _ROLES[snake(key)] for key in roles if snake(key) in _ROLES and key not in choices.columns}
    for golden in goldens:
        row = {k: v for k, v in golden.items() if snake(k) not in ("turns", "expected_outcome", "expectations")}
        draft = draft_of_row(row, roles, source, choices)
        if "scenario" in golden:
            _add_conversation(draft, parsed(golden.get("turns")))
        if outcome := get(golden, "expected_outcome"):
            _add_rubric(draft, "expected_outcome", "The conversation has this outcome:", outcome)
        expectations = parsed(golden.get("expectations"))
        for behaviour in items(expectations, "must"):
            _add_rubric(draft, "must", "The assistant does this:", behaviour)
        for behaviour in items(expectations, "must_not"):
            _add_rubric(draft, "must_not", "The assistant does not do this:", behaviour)
        if expectations and not isinstance(expectations, dict):
            draft.lose("expectations", "they were not understood", expectations)
        yield draft


def _add_conversation(draft: Draft, turns: Any) -> None:
    if is_conversation(turns):
        set_conversation(draft, [{"role": get(turn, "role"), "content": get(turn, "content")} for turn in turns])
    else:
        draft.skip("deepeval has a model play the user here; write the user's messages as `turns`")
    if turns:
        draft.metadata["turns"] = turns


def _add_rubric(draft: Draft, what: str, lead: str, text: Any) -> None:
    draft.carry(what, text, partial(Translation, {"judge": [f"{lead} {as_text(text)}"]}))
