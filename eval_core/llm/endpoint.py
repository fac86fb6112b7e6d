"""Where a chat request goes, and how it shows its key."""

from typing import NamedTuple
from urllib.parse import quote, urlsplit

DEFAULT_BASE_URL = "https://api.openai.com/v1"
# A deployment's address needs one, and this is generally available.
AZURE_API_VERSION = "2024-10-21"

_AZURE_HOSTS = (".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com")
_CHAT = "/chat/completions"


class Endpoint(NamedTuple):
    url: str
    headers: dict[str, str]


def endpoint_of(base_url: str, model: str, key: str) -> Endpoint:
    """The `base_url` may be only a provider's host, or the whole address that Azure's portal shows."""
    url = urlsplit(base_url.strip())
    path, query = url.path.rstrip("/").removesuffix(_CHAT), url.query
    is_azure, is_versioned = (url.hostname or "").endswith(_AZURE_HOSTS), "api-version=" in query
    if is_azure and path in ("", "/openai"):
        path = f"/openai/deployments/{quote(model, safe='')}" if is_versioned else "/openai/v1"
    elif is_azure and "/deployments/" in path and not query:
        query = f"api-version={AZURE_API_VERSION}"
    elif url.hostname == "api.anthropic.com" and not path:
        path = "/v1"

    headers = {"Authorization": f"Bearer {key}"} if key else {}
    # A token of Microsoft Entra ID is a JWT, and goes as a bearer.
    if key and not key.startswith("eyJ"):
        if is_azure or is_versioned:
            headers = {"api-key": key}
        elif "/openai/" in path:  # a gateway before Azure has the same paths as other providers
            headers["api-key"] = key
    return Endpoint(url._replace(path=path + _CHAT, query=query).geturl(), headers)
