"""Clients refuse to start without a key, so a run that has none is given stand-ins. The proxy passes none on."""

import os
import re
from collections.abc import Iterable, Mapping

from eval_core.capture.exchange import Sent
from eval_core.model.text import listed
from eval_core.portable.failure import Failure

STAND_IN = "goldgate-has-no-key-for-this"

_OF_A_PROVIDER = re.compile(r"(OPENAI|AZURE_OPENAI|ANTHROPIC|GEMINI|GOOGLE|GROQ|MISTRAL|OPENROUTER|DEEPSEEK)_API_KEY")
_SECRET = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|AUTH", re.IGNORECASE)
_KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
_AWS_KEY, _AWS_SECRET = "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"


def secrets_among(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value.strip() for name, value in variables.items() if _SECRET.search(name) and value.strip()}


def keys_in(sent: Sent, secrets: Mapping[str, str]) -> set[str]:
    """The variables whose values this request carried."""
    words = set(re.split(r"[\s?&]+\w+=|\s", " ".join([sent.target, *sent.headers.values()])))
    signature = sent.headers.get("authorization", "")
    names = {name for name, value in secrets.items() if value in words and not value.isdigit()}
    return names | {_AWS_KEY, _AWS_SECRET} if f"Credential={secrets.get(_AWS_KEY)}/" in signature else names


def providers_keys(secrets: Iterable[str]) -> set[str]:
    """An agent may make a client that it does not use."""
    return set(filter(_OF_A_PROVIDER.fullmatch, secrets))


def credentials_in(sent: Sent) -> dict[str, str]:
    """As variables, for redaction: a key need not have come from one. AWS's signatures are no secrets."""
    found = {name.upper().replace("-", "_"): sent.headers.get(name, "") for name in _KEY_HEADERS}
    return {name: value for name, value in found.items() if len(value) >= 16 and not value.startswith("AWS4")}


def stand_ins(keys: Iterable[str], variables: Mapping[str, str]) -> dict[str, str]:
    """For those of main's that are not set here. AWS's would displace the credentials in its own files."""
    has_aws_files = os.path.exists(f"{variables.get('HOME', '')}/.aws") or "AWS_WEB_IDENTITY_TOKEN_FILE" in variables
    missing = [name for name in keys if not variables.get(name, "").strip()]
    return {name: STAND_IN for name in missing if not (has_aws_files and name in (_AWS_KEY, _AWS_SECRET))}


def lack_of_key(sent: Sent, missing: Iterable[str]) -> Failure | None:
    if not any(STAND_IN in text for text in (sent.target, *sent.headers.values())):
        return None
    summary = f"a live run needs a key, and this one lacks {listed(list(missing))}"
    return Failure("error", summary, status=401, lacks_key=True)
