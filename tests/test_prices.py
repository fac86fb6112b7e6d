"""What calls cost, and which hosts are providers."""

import json
import re
import subprocess
import sys

import genai_prices
import pytest
from genai_prices.data import providers

from eval_core.capture.exchange import Address, Received, Sent
from eval_core.capture.formats import read_call
from eval_core.capture.providers import is_provider
from eval_core.llm.prices import cost_of
from eval_core.model.suite import Price
from eval_core.portable.calls import Usage

USAGE = Usage(3000, 2000, 1000)
LOCAL, GATEWAY = "https://127.0.0.1/v1", "https://llm.example.internal/v1"
HAIKU = "us.anthropic.claude-haiku-4-5-20251001-v1:0"


def listed(model, provider, **counts):
    usage = genai_prices.Usage(input_tokens=2000, output_tokens=1000, **counts)
    return float(genai_prices.calc_price(usage, model, provider_id=provider).total_price)


@pytest.mark.parametrize(
    ("name", "url", "model", "provider"),
    [
        ("gpt-4o", "https://api.openai.com/v1", "gpt-4o", "openai"),
        ("gpt-4o", LOCAL, "gpt-4o", "openai"),
        ("GPT-4o", "", "gpt-4o", "openai"),
        ("anthropic/claude-haiku-4-5", GATEWAY, "claude-haiku-4-5", "anthropic"),
        ("models/gemini-2.5-flash", LOCAL, "gemini-2.5-flash", "google"),
        ("llama-3.3-70b-versatile", "https://api.groq.com/openai/v1", "llama-3.3-70b-versatile", "groq"),
        (HAIKU, LOCAL, HAIKU, "aws"),
        (f"arn:aws:bedrock:us-east-1:1:inference-profile/{HAIKU}", LOCAL, HAIKU, "aws"),
    ],
)
def test_a_model_is_priced_at_its_host_or_else_by_its_only_seller(name, url, model, provider):
    assert cost_of([name], USAGE, url=url) == listed(model, provider) > 0


@pytest.mark.parametrize("name", ["llama3", "gpt-oss-120b", "deepseek-chat", "mistral-small-latest", "mine", None])
@pytest.mark.parametrize("url", [LOCAL, GATEWAY])
def test_a_model_that_anyone_can_run_has_no_price_at_an_unknown_host(name, url):
    assert cost_of([name], USAGE, url=url) is None


def test_the_suites_price_wins():
    prices = {"gpt-4o": Price(input=1, output=3), "llama3": Price(input=0, output=0)}
    assert cost_of(["gpt-4o-2024-08-06", "gpt-4o"], USAGE, prices) == 0.005
    assert cost_of(["llama3"], USAGE, prices) == 0


def test_unknown_or_contradictory_counts_have_no_price():
    assert cost_of(["gpt-4o"], None) is cost_of(["gpt-4o"], Usage(5)) is None
    assert cost_of(["gpt-4o"], USAGE, billed_apart={"cache_read_tokens": 9999}) is None


def cost(model, response, host="localhost"):
    sent = Sent("POST", Address(host, 443), "/v1/chat/completions", {}, json.dumps({"model": model}).encode())
    return read_call(sent, Received(200, {}, json.dumps({"choices": [], **response}).encode()), None).cost


CHAT = {"prompt_tokens": 2000, "completion_tokens": 1000}
CLAUDE = {"input_tokens": 500, "output_tokens": 1000}
GEMINI = {"promptTokenCount": 2000, "candidatesTokenCount": 1000}


@pytest.mark.parametrize(
    ("model", "provider", "usage", "counts"),
    [
        ("gpt-4o", "openai", CHAT | {"prompt_tokens_details": {"cached_tokens": 1500}}, {"cache_read_tokens": 1500}),
        ("claude-haiku-4-5", "anthropic", CLAUDE | {"cache_read_input_tokens": 1500}, {"cache_read_tokens": 1500}),
        (
            "claude-haiku-4-5",
            "anthropic",
            CLAUDE | {"cache_creation_input_tokens": 1500, "cache_creation": {"ephemeral_1h_input_tokens": 700}},
            {"cache_write_tokens": 1500, "cache_write_1h_tokens": 700},
        ),
        (HAIKU, "aws", CLAUDE | {"cacheWriteInputTokens": 1500}, {"cache_write_tokens": 1500}),
        ("gemini-2.5-flash", "google", GEMINI | {"cachedContentTokenCount": 1500}, {"cache_read_tokens": 1500}),
        (
            "gemini-2.0-flash",
            "google",
            GEMINI | {"promptTokensDetails": [{"modality": "AUDIO", "tokenCount": 1500}]},
            {"input_audio_tokens": 1500},
        ),
    ],
)
def test_cached_tokens_and_sound_have_their_own_rates(model, provider, usage, counts):
    assert cost(model, {"usage": usage}) == listed(model, provider, **counts) != listed(model, provider)


def test_a_deployment_is_priced_as_the_model_that_served_it():
    response = {"model": "gpt-4o-mini-2024-07-18", "usage": CHAT}
    assert cost("gpt-4o", response, "shop.openai.azure.com") == listed("gpt-4o-mini", "azure")


def test_a_service_tier_has_its_own_rate():
    assert cost("gpt-5", {"usage": CHAT, "service_tier": "flex"}) < cost("gpt-5", {"usage": CHAT})


def test_openrouters_own_figure_stands_in_for_the_table():
    assert cost("new/model", {"usage": CHAT | {"cost": 0.25, "is_byok": False}}, "openrouter.ai") == 0.25
    assert cost("new/model", {"usage": CHAT | {"cost": 0, "is_byok": True}}, "openrouter.ai") is None


def test_a_reply_of_two_models_has_no_one_price():
    assert cost("claude-haiku-4-5", {"usage": {"iterations": [CLAUDE, CLAUDE]}}) > 0
    assert cost("claude-haiku-4-5", {"usage": {"iterations": [CLAUDE, CLAUDE | {"model": "claude-opus-4"}]}}) is None


def test_the_table_is_not_loaded_for_a_local_model():
    program = (
        "import sys, eval_core.capture.providers, eval_core.capture.formats as formats, eval_core.portable.calls as c\n"
        f"formats.cost_of(['llama3'], c.Usage(2, 1, 1), url='{LOCAL}')\n"
        "sys.exit('genai_prices' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


PROVIDERS = {
    "openai": "api.openai.com",
    "azure": "shop.openai.azure.com shop.services.ai.azure.com",
    "anthropic": "api.anthropic.com claude.googleapis.com",
    "google": "generativelanguage.googleapis.com aiplatform.googleapis.com europe-west4-aiplatform.googleapis.com",
    "aws": "bedrock-runtime.eu-west-1.amazonaws.com",
    "openrouter": "openrouter.ai",
    "groq": "api.groq.com",
    "mistral": "api.mistral.ai",
    "deepseek": "api.deepseek.com",
    "together": "api.together.xyz",
    "x-ai": "api.x.ai",
    "fireworks": "api.fireworks.ai",
    "cerebras": "api.cerebras.ai",
    "cohere": "api.cohere.ai api.cohere.com",
    "moonshotai": "api.moonshot.ai api.moonshot.cn",
    "minimax": "api.minimax.io api.minimaxi.com",
    "zai": "api.z.ai",
    "zhipuai": "open.bigmodel.cn",
    "baseten": "inference.baseten.co",
}


def test_the_known_hosts_agree_with_the_tables():
    patterns = {provider.id: provider.api_pattern for provider in providers}
    for provider, hosts in PROVIDERS.items():
        for host in hosts.split():
            assert is_provider(host), host
            assert is_provider(f"{host.upper()}."), host
            assert re.match(patterns[provider], f"https://{host}/"), host


@pytest.mark.parametrize(
    "host",
    [
        "storage.googleapis.com",
        "oauth2.googleapis.com",
        "bedrock.us-east-1.amazonaws.com",
        "shop.azure-api.net",
        "huggingface.co",
        "api.openai.com.example",
        "my-api.openai.com",
        "localhost",
    ],
)
def test_a_host_that_serves_other_things_is_no_provider(host):
    assert not is_provider(host)
