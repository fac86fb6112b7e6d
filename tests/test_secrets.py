"""Keeping secrets out of all that we write."""

import pytest

from tests.conftest import OK, ok_cases


def test_secrets_stay_out_of_everything(project):
    secret = 'shop/9f8e7d"6c5b4a3'
    project.agent("""
        import os, urllib.parse
        os.environ["DOTENV_API_KEY"] = "loaded-from-a-file"
        def send(token): return urllib.parse.quote(token, safe="")
        TOOLS = {"send": send}
        def run(prompt):
            token = os.environ["SHOP_TOKEN"]
            print(token, os.environ["DOTENV_API_KEY"], os.environ["DATABASE_URL"], os.environ["PLAIN"])
            send(token)
            if prompt == "raises":
                raise ValueError(f"bad token {token}")
            return "x" * int(prompt) + token
    """)
    project.suite(dict.fromkeys(("raises", "190", "3990"), OK), {"tools": "agent:TOOLS"}, redact=["PLAIN"])
    result = project.run(env={"SHOP_TOKEN": secret, "DATABASE_URL": "pg://u:hunter22@db/x", "PLAIN": "tenant-9"})
    assert result.code == 1
    assert "[redacted SHOP_TOKEN]" in result.why("raises")
    for text in (result.output, *result.files.values()):
        assert not [part for part in ("9f8e", "shop/", "from-a-file", "hunter22", "tenant-9") if part in text]


@pytest.mark.parametrize("agent", [{"command": '. "$GOLDGATE_ROOT/.env"; echo "$FILE_KEY"'}, {"isolation": "reuse"}])
def test_secrets_that_the_agent_finds_for_itself(project, agent):
    project.write(".env", 'export FILE_KEY="value-in-a-file"')
    project.agent("import os\ndef run(prompt): return os.environ.setdefault('VAULT_TOKEN', 'value-in-a-vault')")
    project.suite(ok_cases(3), agent)
    report = project.run().files["report.json"]
    assert ("[redacted" in report, "value-in-a" in report) == (True, False)
