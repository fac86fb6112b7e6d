"""The tokens that a response says were used, and which of them are billed at another rate."""

from collections import Counter
from typing import Any

from eval_core.portable.calls import Usage, total_usage
from eval_core.portable.shapes.fields import get, items, word
from eval_core.portable.shapes.tokens import count_tokens

_TOTAL = ("total_tokens", "total_token_count")
_GEMINI_MEDIA = {
    "prompt_tokens_details": "input_{}_tokens",
    "cache_tokens_details": "cache_{}_read_tokens",
    "candidates_tokens_details": "output_{}_tokens",
}


def usage_in(response: dict[str, Any]) -> Usage | None:
    usages = [_usage(counts) for counts in _rounds(response)]
    return None if None in usages else total_usage(usages)


def _rounds(response: dict[str, Any]) -> list[Any]:
    """Anthropic's own total leaves out what compacting the conversation or asking an advisor took."""
    counts = get(response, "usage", "usage_metadata")
    return list(items(counts, "iterations")) or [counts]


def _usage(counts: Any) -> Usage | None:
    if isinstance(counts, dict) and "prompt_tokens" in counts:
        # Gateways add Anthropic's counts of the cache, which are already within these.
        counts = {name: count for name, count in counts.items() if not name.endswith("_input_tokens")}
    counted = count_tokens(counts)
    if counted.usage is None or not counted.is_spent:
        return None
    if (read := counted.usage.input_tokens) is None:
        return counted.usage
    # Some leave thoughts out of the output, or omit an output of none, but the total has it all.
    written = max(counted.usage.output_tokens or 0, counted.usage.total_tokens - read)
    return Usage(read + written, read, written)


def embedded_in(response: dict[str, Any], headers: dict[str, str]) -> Usage | None:
    bedrock = headers.get("x-amzn-bedrock-input-token-count", "")
    vertex = [get(get(get(each, "embeddings"), "statistics"), "token_count") for each in items(response, "predictions")]
    read = (
        _number(get(_rounds(response)[0], "prompt_tokens", "prompt_token_count", *_TOTAL))
        or _number(get(response, "input_text_token_count", "prompt_eval_count"))
        or sum(map(_number, vertex))
        or (int(bedrock[:15]) if bedrock.isdecimal() else 0)
    )
    return Usage(read, read, 0) if read else None


def has_several_models(response: dict[str, Any]) -> bool:
    return any(word(counts, "model") not in ("", response.get("model")) for counts in _rounds(response))


def stated_cost(response: dict[str, Any]) -> float | None:
    """OpenRouter's, unless another provider sends the bill."""
    cost = get(response.get("usage"), "cost")
    return float(cost) if _is_amount(cost) and get(response["usage"], "is_byok") is False else None


def billed_apart(response: dict[str, Any]) -> dict[str, int]:
    """By the names that the price table has for them."""
    found: Counter[str] = Counter()
    for counts in _rounds(response):
        found.update({name: _number(count) for name, count in _billed_apart(counts).items() if count})
    found["web_searches"] = _number(get(get(response.get("usage"), "server_tool_use"), "web_search_requests"))
    return {name: count for name, count in found.items() if count}


def _billed_apart(counts: Any) -> dict[str, Any]:
    read = get(counts, "prompt_tokens_details", "input_tokens_details")
    for_an_hour = [get(each, "input_tokens") for each in items(counts, "cache_details") if word(each, "ttl") == "1h"]
    media = {
        unit.format(medium): get(each, "token_count")
        for name, unit in _GEMINI_MEDIA.items()
        for each in items(counts, name)
        if (medium := word(each, "modality").lower()) in ("audio", "image", "video")
    }
    return {
        "cache_read_tokens": get(read, "cached_tokens")
        or get(counts, "cache_read_input_tokens", "cached_content_token_count", "prompt_cache_hit_tokens"),
        "cache_write_tokens": get(read, "cache_write_tokens")
        or get(counts, "cache_creation_input_tokens", "cache_write_input_tokens"),
        "cache_write_1h_tokens": get(get(counts, "cache_creation"), "ephemeral_1h_input_tokens")
        or sum(map(_number, for_an_hour)),
        "input_audio_tokens": get(read, "audio_tokens"),
        "output_audio_tokens": get(get(counts, "completion_tokens_details"), "audio_tokens"),
        **media,
    }


def _number(count: Any) -> int:
    return int(count) if _is_amount(count) else 0


def _is_amount(number: Any) -> bool:
    return type(number) in (int, float) and 0 <= number < 1e15
