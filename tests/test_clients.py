"""Real clients' exceptions, from a loopback provider in trouble: `make test-frameworks`."""

import json
import os
import subprocess

import pytest

from tests.conftest import ROOT
from tests.troubled_provider import troubled

pytestmark = pytest.mark.rig

BROKEN = "reset cut silent stalls"
RESPONSES = "responses_failed responses_error responses_limit"
# Troubles that are worth retrying, that are not, and that are the agent's own.
EXPECTED = {
    "openai_chat": (f"{BROKEN} 429 503 openai_stream", "402 no_quota", "400 openai_stream_own"),
    "openai_responses": ("openai_stream", f"no_quota {RESPONSES} responses_own", "400"),
    "openai_agents": (f"{RESPONSES} cut", "no_quota", "400 responses_own"),
    "langchain": (f"{RESPONSES} cut openai_stream", "no_quota", "400 responses_own"),
    "anthropic_messages": (f"{BROKEN} anthropic_stream", "402 low_balance", "400 anthropic_stream_own"),
    "google_genai": (f"{BROKEN} google_429 google_stream", "google_key", "google_400"),
    "lite": (
        f"{BROKEN} 429 openai_stream anthropic_stream google_429 google_stream",
        "402 no_quota low_balance google_key",
        "400 google_400 openai_stream_own anthropic_malformed google_malformed",
    ),
    "bedrock": (
        f"{BROKEN} aws_throttled aws_throttled_400 aws_not_ready aws_model_error aws_500 "
        "aws_stream aws_stream_throttled",
        "aws_expired no_key",
        "aws_400 aws_stream_own",
    ),
    "httpx": (BROKEN, "402 no_quota google_key", "400"),
    "httpx2": (BROKEN, "402 no_quota google_key", "400"),
    "aio": (f"{BROKEN} 503", "402", "400"),
}
NOTHING_BUT_LOOPBACK = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
}


def described(client, troubles, home):
    command = [f"{os.environ['FRAMEWORKS_ENV']}/bin/python", ROOT / "tests/rigs/real_clients.py", client]
    variables = {"PYTHONPATH": str(ROOT), "HOME": str(home), **NOTHING_BUT_LOOPBACK}
    with troubled() as url:
        done = subprocess.run([*command, url, *troubles], env=variables, capture_output=True, text=True, timeout=280)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.parametrize("client", EXPECTED)
def test_each_trouble_is_laid_at_the_right_door(client, tmp_path):
    kinds = zip(("outage", "error", "exception"), EXPECTED[client], strict=True)
    expected = {trouble: kind for kind, troubles in kinds for trouble in troubles.split()}
    found = described(client, expected, tmp_path)
    assert not (wrong := {trouble: said for trouble, said in found.items() if said[0] != expected[trouble]}), str(wrong)


def test_the_agents_own_deadline_around_a_client_is_its_timeout(tmp_path):
    assert described("own_deadline", ["silent"], tmp_path)["silent"][0] == "timeout"
