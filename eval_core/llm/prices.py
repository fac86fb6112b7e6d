"""What a model's tokens cost, by the suite's own prices or the table that genai-prices ships. Nothing is fetched."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING

from eval_core.model.suite import Price
from eval_core.portable.calls import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

# At an unknown host, only a model that nobody can run for themselves is priced by its name.
_SELLERS = {
    "aws": re.compile(r"([a-z-]+\.)?(anthropic|amazon|meta|mistral|cohere|ai21|deepseek|openai|qwen|writer)\.[a-z]"),
    "openai": re.compile(r"(ft:)?(chat)?gpt-[3-9]|o[1-9]($|-)|text-embedding-(3|ada)|codex-|computer-use-"),
    "anthropic": re.compile(r"claude-"),
    "google": re.compile(r"gemini-"),
    "x-ai": re.compile(r"grok-"),
}


def cost_of(
    names: Iterable[str | None],
    usage: Usage | None,
    prices: Mapping[str, Price] | None = None,
    url: str = "",
    billed_apart: Mapping[str, int] | None = None,
    service_tier: str = "",
) -> float | None:
    """In dollars, for the first of a model's `names` that has a price. `billed_apart` counts such as cached tokens."""
    if usage is None or usage.input_tokens is None or usage.output_tokens is None:
        return None
    models = [name for name in names if name]
    if own := next((prices[name] for name in models if prices and name in prices), None):
        return (usage.input_tokens * own.input + usage.output_tokens * own.output) / 1e6
    if not (listed := next(filter(None, (_listed(name.lower(), url) for name in models)), None)):
        return None
    import genai_prices

    provider, model = listed
    counts = genai_prices.Usage(
        input_tokens=usage.input_tokens, output_tokens=usage.output_tokens, **billed_apart or {}
    )
    context = {"service_tier": service_tier} if service_tier else None
    try:
        return float(model.calc_price(counts, provider, price_context=context).total_price)
    except ValueError:
        return None  # the counts contradict each other


@lru_cache(maxsize=1024)
def _listed(name: str, url: str) -> "tuple[Provider, ModelInfo] | None":
    bare = name.rpartition("/")[2]  # gateways put the seller first, and Bedrock an ARN
    seller = next((seller for seller, pattern in _SELLERS.items() if pattern.match(bare)), None)
    lookups = [] if _is_local(url) else [(name, None, url), (bare, None, url)]
    for model, provider, address in [*lookups, (bare, seller, None)] if seller else lookups:
        from genai_prices.data_snapshot import get_snapshot

        try:
            found = get_snapshot().find_provider_model(model, None, provider, address)
        except LookupError:
            continue
        return found
    return None


def _is_local(url: str) -> bool:
    """The table has no such host, so it need not be loaded, which is slow."""
    return not re.match(r"https://[^/]+\.[a-z]+(/|$)", url)
