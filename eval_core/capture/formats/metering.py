"""The tokens that a response says were used, and which of them are billed at another rate."""

from typing import Any

from eval_core.portable.calls import Usage
from eval_core.portable.shapes.fields import get, items, word
from eval_core.portable.shapes.tokens import count_tokens


def usage_in(response: dict[str, Any]) -> Usage | None:
    usage, total = count_tokens(_counts(response)).usage, None
    if usage is None or not usage.total_tokens:
        return None  # a reply is never free: gateways fill in zeros when they do not know
    read, written, total = usage.input_tokens, usage.output_tokens, usage.total_tokens
    if read is not None and get(_counts(response), *_TOTAL) is not None:
        # Some leave thoughts out of the output, or omit an output of none, but the total has it all.
        written = max(written or 0, total - read)
        return Usage(read + written, read, written)
    return None if None in (read, written) and get(_counts(response), *_TOTAL) is None else usage


_TOTAL = ("total_tokens", "total_token_count")


def embedded_in(response: dict[str, Any]) -> Usage | None:
    counts = (get(_counts(response), "prompt_tokens", "prompt_token_count", *_TOTAL), get(response, *_EMBEDDED))
    each = [get(get(get(one, "embeddings"), "statistics"), "token_count") for one in items(response, "predictions")]
    read = next(filter(None, map(_number, counts)), 0) or sum(map(_number, each))
    return Usage(read, read, 0) if read else None


_EMBEDDED = ("input_text_token_count", "prompt_eval_count")


def billed_apart(response: dict[str, Any]) -> dict[str, int]:
    """By the names that the price table has for them."""
    counts = _counts(response)
    read = get(counts, "prompt_tokens_details", "input_tokens_details")
    written = get(counts, "completion_tokens_details", "output_tokens_details")
    for_an_hour = [get(each, "input_tokens") for each in items(counts, "cache_details") if word(each, "ttl") == "1h"]
    found = {
        "cache_read_tokens": get(read, "cached_tokens")
        or get(counts, "cache_read_input_tokens", "cached_content_token_count", "prompt_cache_hit_tokens"),
        "cache_write_tokens": get(read, "cache_write_tokens")
        or get(counts, "cache_creation_input_tokens", "cache_write_input_tokens"),
        "cache_write_1h_tokens": get(get(counts, "cache_creation"), "ephemeral_1h_input_tokens")
        or sum(map(_number, for_an_hour)),
        "input_audio_tokens": get(read, "audio_tokens"),
        "output_audio_tokens": get(written, "audio_tokens"),
        "web_searches": get(get(counts, "server_tool_use"), "web_search_requests"),
    }
    return {name: number for name, count in found.items() if (number := _number(count))}


def _counts(response: dict[str, Any]) -> Any:
    counts = get(response, "usage", "usage_metadata")
    if isinstance(counts, dict) and "prompt_tokens" in counts:
        # LiteLLM's proxy adds Anthropic's counts of the cache, which are already within these.
        return {name: count for name, count in counts.items() if not name.endswith("_input_tokens")} | {
            "prompt_tokens_details": {
                "cache_write_tokens": counts.get("cache_creation_input_tokens"),
                **(counts.get("prompt_tokens_details") or {}),
            }
        }
    return counts


def _number(count: Any) -> int:
    return int(count) if type(count) in (int, float) and 0 < count < 1e15 else 0
