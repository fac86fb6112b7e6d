"""A row of a promptfoo table, as the test that promptfoo makes of it."""

import re
from typing import Any

from eval_core.portable.values import parsed

# Text that starts with none of these is the answer itself.
_KINDS = (
    "agent-rubric answer-relevance bleu classifier i?contains(?:-all|-any)? (?:contains|is)-(?:html|json|sql|xml) cost "
    "context-(?:faithfulness|recall|relevance) conversation-relevance equals factuality finish-reason g-eval gleu "
    "guardrails is-refusal is-valid-[a-z-]+ javascript latency levenshtein llm-rubric pi meteor moderation python "
    "model-graded-(?:closedqa|factuality) perplexity(?:-score)? regex rouge-n ruby similar(?::cosine|:dot|:euclidean)? "
    "starts-with tool-call-f1 skill-used trajectory:[a-z-]+ trace-[a-z-]+ search-rubric webhook word-count "
    "fn eval grade"
)
_ASSERTION = re.compile(rf"((?:not-)?(?:{'|'.join(_KINDS.split())}))(?:\((\d+(?:\.\d+)?)\))?(?::(.*))?", re.DOTALL)
_ALIASES = {"fn": "javascript", "eval": "javascript", "grade": "llm-rubric"}
_SCRIPT = re.compile(r"file://.*\.(py|[cm]?[jt]s)(:\w+)?")


def test_of_row(row: dict[str, Any]) -> dict[str, Any]:
    test: dict[str, Any] = {"vars": {}, "assert": [], "options": {}, "metadata": {}}
    for heading, cell in row.items():
        if not heading.startswith("__"):
            test["vars"][heading] = cell
        elif cell is None or not (cell := str(cell).strip()):
            continue
        elif heading.startswith("__expected"):
            assertion = _assertion(cell)
            if threshold := row.get(f"__config:{heading}:threshold"):
                assertion["threshold"] = parsed(threshold)
            test["assert"].append(assertion)
        elif heading in ("__prefix", "__suffix"):
            test["options"][heading[2:]] = cell
        elif heading in ("__description", "__providerOutput", "__threshold"):
            test[heading[2:]] = parsed(cell) if heading == "__threshold" else cell
        elif heading.endswith("[]"):
            test["metadata"][heading[:-2].removeprefix("__metadata:")] = re.split(r"\s*(?<!\\),\s*", cell)
        else:
            test["metadata"][heading.removeprefix("__metadata:").removeprefix("__")] = cell
    return test


def _assertion(text: str) -> dict[str, Any]:
    if script := _SCRIPT.fullmatch(text):
        return {"type": "python" if script[1] == "py" else "javascript", "value": text}
    match = _ASSERTION.fullmatch(text)
    if not match or (match[1] in _ALIASES and match[3] is None):
        return {"type": "equals", "value": text}
    kind, threshold, value = match.groups()
    assertion = {"type": _ALIASES.get(kind, kind), "value": value and value.strip(), "threshold": parsed(threshold)}
    if threshold is None and kind.endswith("levenshtein"):
        assertion["threshold"] = 0.75  # promptfoo's default in a table, whatever the assertion
    return {key: item for key, item in assertion.items() if item is not None}
