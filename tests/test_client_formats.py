"""What real clients send is read, and they make of a scripted reply what we do. Run by `make test-frameworks`."""

import json
import os
import subprocess

import pytest
import trustme

from eval_core.capture.exchange import Address, Received, Sent
from eval_core.capture.formats import read_call
from tests.conftest import ROOT
from tests.providers import on_the_wire, providing
from tests.test_clients import NOTHING_BUT_LOOPBACK

pytestmark = pytest.mark.rig

CLIENTS = {
    "openai_chat": "chat",
    "openai_responses": "responses",
    "anthropic": "anthropic",
    "anthropic_bedrock": "anthropic",
    "gemini": "gemini",
    "boto3": "bedrock",
    "litellm openai/gpt-4o": "chat",
    "litellm anthropic/claude-haiku-4-5": "anthropic",
    "litellm gemini/gemini-2.5-flash": "gemini",
    "litellm bedrock/converse/us.amazon.nova-pro-v1:0": "bedrock",
}


def read(served):
    sent = Sent("POST", Address("127.0.0.1", 1), served.target, served.headers, json.dumps(served.request).encode())
    content_type, pieces = on_the_wire(served)
    return read_call(sent, Received(200, {"content-type": content_type}, b"".join(pieces)), None)


@pytest.mark.parametrize("client", CLIENTS)
def test_a_tool_loop_is_read_as_its_client_saw_it(client, tmp_path):
    authority, bundle = trustme.CA(), str(tmp_path / "authority.pem")
    authority.cert_pem.write_to_path(bundle)
    command = [f"{os.environ['FRAMEWORKS_ENV']}/bin/python", ROOT / "tests/rigs/tool_loops.py", *client.split()]
    with providing(authority=authority) as provider:
        variables = NOTHING_BUT_LOOPBACK | provider.variables
        variables |= {"HOME": str(tmp_path), "SSL_CERT_FILE": bundle, "AWS_CA_BUNDLE": bundle}
        done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=280)
    assert done.returncode == 0, done.stderr

    calls = [read(served) for served in provider.served]
    assert [served.is_streamed for served in provider.served] == [False, False, True, True]
    seen = json.loads(done.stdout.splitlines()[-1])
    assert [[call.reply.text, call.usage.input_tokens, call.usage.output_tokens] for call in calls] == seen
    for call in calls:
        assert (call.api, call.system, call.unread, call.failure) == (CLIENTS[client], "Be brief.", "", None)
        assert [(tool.name, tool.parameters["required"]) for tool in call.tools] == [
            ("stock", ["item"]),
            ("order", ["item"]),
        ]
        assert call.cost > 0
    for first, second in (calls[:2], calls[2:]):
        asked = [("stock", {"item": "apples"}), ("order", {"item": "pears"})]
        assert [(call.name, call.args) for call in first.reply.calls] == asked
        assert [message.role for message in second.messages] == ["user", "assistant", "tool", "tool"]
        assert [(call.name, call.args) for call in second.messages[1].calls] == asked
        assert "stocked-apples" in str(second.messages[2].result)
        assert second.reply.text == "I found: stocked-apples ordered-pears"
