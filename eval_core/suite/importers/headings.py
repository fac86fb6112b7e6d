"""What teams call their columns."""

import re
from functools import lru_cache
from typing import Any

from eval_core.model.case import Case
from eval_core.suite.formats.csv_file import key_of, unnumbered

# For each role, the likeliest heading comes first.
GUESSES = {
    "prompt": "prompt question query user_input user_message user_query user_prompt user_question utterance input "
    "inputs input_text instruction request message messages conversation problem task text user",
    "expected": "expected expected_answer expected_output expected_response expected_result reference_answer reference "
    "ground_truth groundtruth gold_answer golden_answer gold ideal ideal_answer correct_answer best_answer target "
    "answer answers outputs output response completion",
    "expected_output": "expected_label expected_intent expected_category expected_class label",
    "name": "name case_name test_name id case_id test_id test_case_id test_case case title",
    "capability": "capability category topic",
    "expected_contains": "must_contain must_include should_contain should_include",
    "expected_not_contains": "must_not_contain must_not_include should_not_contain should_not_include",
    "keywords": "expected_keywords keywords",
    "tools": "expected_tools expected_tool_calls reference_tool_calls expected_actions",
    "judge": "rubric rubrics criteria grading_criteria grading_notes expected_behavior expected_behaviour",
    "history": "chat_history conversation_history",
}
_ROLES = {key: key for key in Case.__struct_fields__}
_ROLES |= {heading: role for role, headings in GUESSES.items() for heading in headings.split()}
_SOUNDS_LIKE_A_CHECK = re.compile(r"(^|_)(expect|must|should|assert|forbidden|gold|correct|incorrect|ground_truth)")


@lru_cache(maxsize=4096)
def plain_heading(heading: str) -> str:
    """`Expected answer (EN):` is `expected_answer`."""
    return key_of(re.sub(r"(?<=\S)\s*\(.*\)|[:*?\s]+$", "", heading[:200]))


def headings_in(rows: list[Any]) -> list[str]:
    """In their order, each once."""
    return list(dict.fromkeys(heading for row in rows if isinstance(row, dict) for heading in row))


def same_heading(one: str, other: str) -> bool:
    return key_of(one) == key_of(other)


def role_of_heading(heading: str) -> str:
    """A key of a case or of `GUESSES`, or nothing."""
    plain = plain_heading(heading)
    return _ROLES.get(plain) or _ROLES.get(unnumbered(plain), "")


def rank(heading: str, role: str) -> int:
    usual = GUESSES.get(role, "").split()
    plain = plain_heading(heading)
    return -1 if plain == role else usual.index(plain) if plain in usual else len(usual)


def sounds_like_a_check(heading: str) -> bool:
    return _SOUNDS_LIKE_A_CHECK.search(plain_heading(heading)) is not None
