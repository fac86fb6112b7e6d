"""What the redactor takes for a secret, and the spellings in which it finds one. Every secret here is made up."""

import base64
import html
import json
import os
from contextlib import nullcontext
from urllib.parse import quote, quote_plus

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eval_core.model import text
from eval_core.store.redaction import Redactor
from eval_core.store.sieve import Sieve

S = "q7Zp3kLm9"
LONG = "mk-4fT9xQ2bV7nR1cW8yH5jL3sD6gK0pZ4aE7uM2iO9"
PEM = f"-----BEGIN PRIVATE KEY-----\n{LONG[3:]}\n{S}==\n-----END PRIVATE KEY-----\n"
ACCOUNT = json.dumps(
    {
        "type": "service_account",
        "project_id": "shop-4f7a21",
        "private_key": PEM,
        "client_email": "bot@shop-4f7a21.example.com",
        "token_uri": "https://login.example.com/token",
    },
    indent=2,
)
PUBLIC = "service_account shop-4f7a21 bot@shop-4f7a21.example.com https://login.example.com/token BEGIN PRIVATE KEY"


def b64(plain):
    return base64.b64encode(plain.encode()).decode()


def cleaned(redact, shown):
    """Whatever is redacted must also be noticed by the quick look, and stay as it is the second time."""
    clean = redact(shown)
    assert clean == shown or redact.may_be_in_json(msgspec.json.encode([shown]))
    assert redact(clean) == clean
    return clean


@pytest.mark.parametrize(
    ("name", "value", "part"),
    [
        *((name, "sunshine", "sunshine") for name in ("MYSQL_PWD", "PGPASSWORD", "dbPassword", "API_KEY_EU", "PAT_2")),
        *((name, S, S) for name in ("AUTH_MODE", "CACHE_KEY", "TOKEN_FOR_CI", "KEY_FILE", "AWS_ACCESS_KEY_ID")),
        ("DOOR_PASS", "481516", "481516"),
        ("DB_PASSWORD", "default", "default"),
        ("AWS_SECRET_ACCESS_KEY", f"/{S}/x", f"/{S}/x"),
        *(("API_KEYS", gap.join(["k-1a2b3c", S, "x"]), S) for gap in (",", ", ", ";", " ", "\n", "|")),
        ("API_KEYS", f"AAb1cc==,{S}==", f"{S}=="),
        ("API_KEYS", f'["other-1a", "{S}"]', S),
        ("API_KEYS", f"['other-1a', '{S}']", S),
        ("API_KEYS", f"eu={S},us=other-1a", S),
        ("PASSWORDS", '{"ann": "sunshine"}', "sunshine"),
        ("AUTH_HEADER", f"Bearer {S}", S),
        ("AUTHORIZATION", "Bearer sunshine", "sunshine"),
        ("EXTRA", f"Authorization: Bearer {S}", S),
        ("OTEL_EXPORTER_OTLP_HEADERS", f"team=shop,api-key={S},x=1", S),
        ("OTEL_EXPORTER_OTLP_HEADERS", f"Authorization=Basic%20{b64('bot:' + S)}", S),
        ("AUTH_HEADER", f"Basic {b64('bot:sunshine')}", "sunshine"),
        ("AUTH_HEADER", f"Basic {b64('bot:' + S)}", f"bot:{S}"),
        ("SEARCH_AUTH", "admin:sunshine", "sunshine"),
        ("GRAPH_AUTH", f"neo4j/{S}", S),
        ("SESSION_COOKIE", f"theme=dark; sid={S}", S),
        ("SETTINGS", json.dumps({"db": [{"password": "sunshine"}]}), "sunshine"),
        ("SETTINGS", json.dumps({"db": json.dumps({"url": f"pg://u:{S}@db"})}), S),
        ("SETTINGS", f"{{'password': '{S}', 'port': 1}}", S),
        ("SHOP_CREDENTIALS", json.dumps({"key": "sunshine"}), "sunshine"),
        ("SHOP_CREDENTIALS", json.dumps({"unheard_of": S}), S),
        ("SIGNING_PEM", PEM, LONG[3:]),
        ("PRIVATE_KEY", PEM.replace("\n", "\\n"), f"{S}=="),
        ("STORAGE", f"AccountName=a;AccountKey={S}==;Suffix=x", f"{S}=="),
        ("ODBC", "Server=db;Uid=sa;Pwd={a;b c,d};", "a;b c,d"),
        ("ODBC", "Server=db;User Id=sa;Password=a&b c,d;", "a&b c,d"),
        ("PG", f"host=db password={S} dbname=shop", S),
        ("FLAGS", f"--password={S} --quiet", S),
        ("CACHE", f"cache:6380,password={S},ssl=True", S),
        ("JDBC", f"jdbc:pg://db/x?user=a&password={S}&ssl=true", S),
        *(("SEARCH_URL", f"https://x.example/?q=1&{field}={S}&r=2", S) for field in ("api_key", "key", "sig", "code")),
        ("BLOB_URL", "https://x.example/?sig=a1x%2Bb2%2Fc3%3D", "a1x+b2/c3="),
        ("DATABASE_URL", "pg://u:two%40words@db/x", "two@words"),
        ("DATABASE_URL", "pg://u:p@ss/w0rd@db/x", "p@ss/w0rd"),
        ("REGISTRY", f"https://u:{S}@x.example/@shop/", S),
        ("BROKERS", f"mq://:other-1a@a,mq://:{S}@b", S),
        ("REMOTE", f"https://{S}{S}@git.example/x", S + S),
        ("REMOTE", f"https://{S}{S}:x-oauth-basic@git.example/x", S + S),
        ("CHAT_WEBHOOK", f"https://x.example/hook/{LONG}", LONG),
        ("MODEL_ACCESS", f"sk-{LONG}", f"sk-{LONG}"),
    ],
)
def test_a_part_of_a_value_is_a_secret(name, value, part):
    assert cleaned(Redactor({name: value}), f"got <{part}>") == f"got <[redacted {name}]>"


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        ("AUTH_MODE", "default", ""),
        ("AUTH_TYPE", "client_credentials", ""),
        ("AUTH_METHOD", "oauth2", ""),
        ("REQUIRE_AUTH", "disabled", ""),
        ("TOKEN_LIMIT", "100000", ""),
        ("MAX_OUTPUT_TOKENS", "100000", ""),
        ("SUMMARY_TOKENS", "100000", ""),
        ("CACHE_KEY", "refund", ""),
        ("START_PWD", os.getcwd(), ""),
        ("SYSTEM_PROMPT", "If asked for a password: refuse politely", ""),
        ("SESSION_COOKIE", f"theme=darker; sid={S}", "theme=darker"),
        ("PRIVATE_KEY", PEM.replace("PRIVATE KEY", "CERTIFICATE"), "-----BEGIN CERTIFICATE-----"),
        ("SECRET_NAME", "payments", ""),
        ("API_KEY_HEADER", "X-Api-Key", ""),
        ("TOKEN_URL", "https://login.example.com/oauth2/token", ""),
        ("SSH_AUTH_SOCK", "/tmp/ssh-x8Kq2LmZ/agent.4121", ""),
        ("TLS_KEY_FILE", "certs/a8f3c2e1.pem", ""),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/nowhere/a8f3c2e1.json", ""),
        ("TOKENIZERS_PARALLELISM", "x8Kq2LmZ", ""),
        ("PWD", "/home/a8f3c2e1", ""),
        ("OLDPWD", "/home/a8f3c2e1", ""),
        ("PASS_RATE", "0.9500", ""),
        ("SYSTEM_PROMPT", "Basic questions only. A token expires: never.", ""),
        ("SEARCH_URL", "https://x.example:8443/a@b?key=customer&id=a8f3c2e1", ""),
        ("DATABASE_URL", "pg://readonly_reporting@db/x", ""),
        ("DB_CONNECTION_STRING", f"Server=db-4f7a21;Database=orders;Password={S}", "db-4f7a21 orders"),
        ("POSTGRES_PASSWORD", "postgres", "postgresql, mypostgres and postgres_query"),
        ("DOOR_PASS", "481516", "4815162342 and 0.481516"),
        ("SESSION_TOKEN", f"eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9.{S}.{LONG}", "eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9"),
        ("API_KEY", "a-key-for-local-development-only", "a-key-for-local-use"),
    ],
)
def test_an_ordinary_setting_garbles_nothing(name, value, shown):
    assert Redactor({name: value})(shown or value) == (shown or value)


@pytest.mark.parametrize("before", ["", "pw=", "1.", "\\n", "%3A", "\\u003e", "\x1b[1m", "密码"])
def test_a_plain_word_is_a_secret_where_it_stands_alone(before):
    assert "postgres" not in cleaned(Redactor({"DB_PASSWORD": "postgres"}), f"{before}postgres.")


def test_a_named_variable_is_a_secret_whatever_it_holds():
    redact = Redactor({"TENANT": "acme", "JUDGE": "x", "OTHER_KEY": "red"}, ["TENANT", "JUDGE", "OTHER_KEY"])
    assert Redactor({"A_KEY": "tenant", "B": "tenant"}, ["B"])("subtenant") == "sub[redacted B]"
    assert cleaned(redact, "acmecorp, x, next") == "[redacted TENANT]corp, [redacted JUDGE], next"


@pytest.mark.parametrize("form", ["value", "base64", "path", "relative path", "path in .env"])
def test_json_credentials_lose_their_key_and_keep_their_address(tmp_path, form):
    (tmp_path / "a8f3c2e1").write_text(ACCOUNT)
    values = {"value": ACCOUNT, "base64": b64(ACCOUNT), "path": f"{tmp_path}/a8f3c2e1", "relative path": "./a8f3c2e1"}
    if form not in values:
        (tmp_path / ".env").write_text("GOOGLE_APPLICATION_CREDENTIALS=./a8f3c2e1")
    redact = Redactor({"ACCOUNT" if form == "base64" else "GOOGLE_APPLICATION_CREDENTIALS": values.get(form, "")})
    redact.learn_from_files([tmp_path])
    clean = cleaned(redact, repr(json.loads(ACCOUNT)) + PEM.splitlines()[2])
    assert LONG[3:] not in clean and S not in clean
    assert redact(f"{PUBLIC} {tmp_path}/a8f3c2e1 ./a8f3c2e1") == f"{PUBLIC} {tmp_path}/a8f3c2e1 ./a8f3c2e1"


@pytest.mark.parametrize("content", [f"{S}\n", f"[default]\nregion = eu-west-1\naws_secret_access_key = {S}\n", PEM])
def test_other_files_of_credentials(tmp_path, content):
    (tmp_path / "file").write_text(content)
    clean = Redactor({"SHOP_TOKEN_FILE": f"{tmp_path}/file"})(f"default eu-west-1 {S}==")
    assert clean.startswith("default eu-west-1 [redacted SHOP_TOKEN_FILE]")


def test_env_files_below_the_suite(tmp_path):
    read = [".env.local", "prod.env", "config/.env", "src/shop/agent/.env.test"]
    unread = ["config/.env.example", "node_modules/x/.env", ".venv/.env", "a/b/c/d/e/.env"]
    for number, name in enumerate(read + unread):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"not a setting\nSTEM={S}\nFILE_KEY=${{STEM}}{number}\n")
    os.mkfifo(tmp_path / "src/.env")
    (tmp_path / "src/loop").symlink_to(tmp_path)
    redact = Redactor({})
    redact.learn_from_files([tmp_path])
    assert [name for number, name in enumerate(read + unread) if S not in redact(f"{S}{number}")] == read


def test_a_crowded_folders_env_file_and_the_file_that_it_names(tmp_path, monkeypatch):
    listing = os.scandir

    def env_file_last(folder):
        with listing(folder) as entries:
            return nullcontext(sorted(entries, key=lambda entry: entry.name, reverse=True))

    monkeypatch.setattr(os, "scandir", env_file_last)
    (folder := tmp_path / "service").mkdir()
    (folder / ".env").write_text("SHOP_TOKEN_FILE=token")
    (folder / "token").write_text(S)
    for number in range(600):
        (folder / str(number)).touch()
    redact = Redactor({})
    redact.learn_from_files([tmp_path])
    assert redact(S) == "[redacted SHOP_TOKEN_FILE]"


def test_a_secret_of_several_lines_in_one_of_our_messages():
    assert Redactor({"PASSPHRASE": "red\nfox\nran"})(text.quote("red\nfox\nran")) == "`[redacted PASSPHRASE]`"


AWKWARD = "a1/\"é'\\ <&+>?~z9"


@pytest.mark.parametrize(
    "spell",
    [
        repr,
        html.escape,
        quote,
        quote_plus,
        text.quote,
        text.show,
        lambda secret: repr(secret.encode()),
        lambda secret: json.dumps(secret, ensure_ascii=False).translate({ord(c): f"\\u{ord(c):04x}" for c in "<>&"}),
        lambda secret: quote(secret, safe="").lower(),
        lambda secret: json.dumps(secret, ensure_ascii=False).replace("/", "\\/"),
        lambda secret: json.dumps(json.dumps(json.dumps(secret))),
        lambda secret: json.dumps(repr(secret)),
        lambda secret: repr(json.dumps(secret)),
        lambda secret: f"{secret[:5]}\x1b[1;31m{secret[5:]}",
        lambda secret: json.dumps(f"{secret[:5]}\x1b[0m{secret[5:]}"),
    ],
)
def test_spellings(spell):
    clean = cleaned(Redactor({"DB_PASSWORD": AWKWARD}), spell(AWKWARD))
    assert clean.strip("b'\"`\\") == "[redacted DB_PASSWORD]"


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
@pytest.mark.parametrize("user", ["a:", "ab:", "abc:"])
@pytest.mark.parametrize("after", ["", "more"])
def test_a_secret_at_any_offset_in_base64(encode, user, after):
    clean = cleaned(Redactor({"DB_PASSWORD": AWKWARD}), encode(f"{user}{AWKWARD}{after}".encode()).decode())
    assert len(clean.replace("[redacted DB_PASSWORD]", "")) <= len(b64(user + after)) + 4


def test_a_long_token_that_was_cut_or_wrapped():
    redact = Redactor({"API_KEY": LONG})
    assert cleaned(redact, f"{LONG[:20]}... and ...{LONG[-19:]}") == "[redacted API_KEY]... and ...[redacted API_KEY]"
    assert cleaned(redact, f"| {LONG[:21]} |\n| {LONG[21:]} |") == "| [redacted API_KEY] |\n| [redacted API_KEY] |"


@pytest.mark.parametrize("unseen", ["\x1b[0m", "    "])
def test_our_own_cut_splits_no_secret(unseen):
    assert text.quote(unseen * 4999 + S) == f"`{S}`"


def test_secrets_that_overlap_or_touch():
    redact = Redactor({"A_KEY": "a1b2c3d4", "B_KEY": "c3d4e5f6", "C_PASSWORD": "redacted"})
    assert cleaned(redact, "a1b2c3d4e5f6") == "[redacted A_KEY]"
    assert cleaned(redact, "redacteda1b2c3d4") == "[redacted C_PASSWORD][redacted A_KEY]"


def test_data_loses_no_entry():
    redact = Redactor({"API_KEYS": f"{S},{LONG}", "DOOR_PASS": "481516"})
    assert redact.data({S: [481516, 7, None], LONG: True}) == {
        "[redacted API_KEYS]": ["[redacted DOOR_PASS]", 7, None],
        "[redacted API_KEYS] (2)": True,
    }


@given(st.text(min_size=6).filter(lambda secret: len(secret.strip()) >= 6), st.text(), st.text())
def test_any_password_is_found(secret, before, after):
    redact = Redactor({"DB_PASSWORD": secret})
    assert "[redacted DB_PASSWORD]" in cleaned(redact, f"{before} {secret} {after}")


@given(st.sets(st.binary(min_size=1, max_size=20), min_size=60), st.binary(max_size=9), st.data())
def test_the_sieve_finds_what_a_plain_search_does(needles, gap, data):
    needles |= {b"%015d" % n for n in range(30)} | {b"%07d" % n for n in range(30)}
    sieve = Sieve()
    for needle in needles:
        sieve.add(needle)
    haystack = gap + gap.join(data.draw(st.lists(st.sampled_from(sorted(needles)), max_size=3)))
    assert set(sieve.found_in(haystack)) == {needle for needle in needles if needle in haystack}
