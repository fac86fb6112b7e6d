"""Which addresses are a model's. Nothing else is ever opened."""

import contextlib
import ipaddress
import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from eval_core.capture.exchange import Address
from eval_core.capture.providers import is_provider
from eval_core.log import log
from eval_core.model.base_url import PORTS, Base, base_of

# `SHOP_BASE_URL` names a service of the project's, so the name must also speak of a model.
BASE_URL = re.compile(
    r"(\w+_)?(OPENAI|ANTHROPIC|CLAUDE|GEMINI|GOOGLE_(GENAI|VERTEX|GENERATIVE_AI)|VERTEX_?AI|BEDROCK|AZURE_(AI|INFERENCE)"
    r"|OLLAMA|VLLM|LM_?STUDIO|LITELLM(_PROXY)?|OPENROUTER|AI_GATEWAY|DEEPSEEK|GROQ|MISTRAL|TOGETHER(AI)?|FIREWORKS(_AI)?"
    r"|XAI|CEREBRAS|LLM|MODEL)(_API)?_(BASE(_URL)?|URL|ENDPOINT|HOST)"
    r"|AZURE_API_BASE|AWS_ENDPOINT_URL_BEDROCK_RUNTIME|AWS_BEDROCK_RUNTIME_ENDPOINT",
    re.IGNORECASE,
)
LOOPBACK = ("localhost", "127.0.0.1", "::1")
_OLLAMA_PORT = 11434


def _is_at(base: Base, address: Address) -> bool:
    is_local = base.host in (*LOOPBACK, "0.0.0.0") and address.host in LOOPBACK
    return (is_local or fnmatchcase(address.host, base.host)) and base.port in (None, address.port)


class Destinations:
    def __init__(self, hosts: Iterable[str]) -> None:
        self._bases = set(filter(None, map(base_of, hosts)))

    def learn(self, variables: Mapping[str, str]) -> bool:
        """Whether they name any new address."""
        known = len(self._bases)
        for name, value in variables.items():
            if not (BASE_URL.fullmatch(name) and (base := base_of(value))):
                continue
            if base.port is None:  # or every service on that host would be opened
                base = base._replace(port=_OLLAMA_PORT if "OLLAMA" in name.upper() else PORTS["https"])
            if base not in self._bases:
                log.info("Capturing model calls at %s:%d, which %s names", base.host, base.port, name)
                self._bases.add(base)
        return len(self._bases) > known

    @property
    def has_plain_http(self) -> bool:
        return any(base.may_be_plain for base in self._bases)

    def has_model_at(self, address: Address) -> bool:
        return is_provider(address.host) or any(_is_at(base, address) for base in self._bases)

    def is_under_api(self, address: Address, target: str) -> bool:
        """A gateway's host may serve other things beside the model's API."""
        return is_provider(address.host) or any(_is_at(b, address) and target.startswith(b.path) for b in self._bases)

    def are_among(self, exemption: str) -> bool:
        """Whether this entry of NO_PROXY would take a model's traffic round us."""
        name = exemption.lstrip("*.").partition(":")[0]
        if exemption == "*" or is_provider(name) or is_provider(f"api.{name}"):
            return True
        hosts = [(host, b.port) for b in self._bases for host in (LOOPBACK if b.host in LOOPBACK else [b.host])]
        return any(exempts(exemption, Address(host, port or 0)) for host, port in hosts)


def exempts(exemption: str, address: Address) -> bool:
    """For one entry of NO_PROXY: a domain, an address or a network, maybe with a port."""
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(address.host) in ipaddress.ip_network(exemption.strip("[]"), strict=False)
    name, _, port = exemption.lower().lstrip("*.").partition(":")
    is_named = address.host == name or address.host.endswith(f".{name}")
    return exemption == "*" or (is_named and port in ("", str(address.port)))
