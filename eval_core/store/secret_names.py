"""What a name says of its value, and whether a value looks like an ordinary setting."""

import re
from enum import IntEnum
from functools import lru_cache


class Suspicion(IntEnum):
    NONE = 0  # HOME, DATABASE_URL: only a part of the value can be a secret
    SOME = 1  # AUTH_MODE, CACHE_KEY: a secret unless it looks ordinary
    SURE = 2  # DB_PASSWORD, API_KEY: a secret whatever it looks like


def _words(choices: str) -> str:
    return f"(?:{'|'.join(choices.split())})"


# All of these are sought in a name as `_canonical` spells it.
_PASSWORD = rf"(?:{_words('PASSWORD PASSWD PASSPHRASE SECRET')}|_{_words('API ACCESS SECRET PRIVATE')}_?KEY|PWD)S?"
_CREDENTIAL = rf"(?:(?:TOKEN|CREDENTIAL|COOKIE|_KEY)S?|_{_words('PAT PASS PW CREDS AUTH AUTHORIZATION JWT BEARER')})"
_HINT = rf"(?:(?:KEY|WEBHOOK)S?|_{_words('DSN CONNECTION_?STRING CONN_STR')})"
_STAGE = _words(r"\d+ PROD PRODUCTION STAGING DEV TEST LIVE OLD NEW BACKUP VALUE JSON B_64 BASE_64")
_LOCATION = _words("FILE FILENAME PATH DIR FOLDER SOCK SOCKET")
_SETTING = _words(
    "MODE TYPE METHOD SCHEME PROVIDER BACKEND SOURCE STORE MANAGER POLICY ALGORITHM FORMAT VERSION ENABLED REQUIRED "
    "LIMIT LENGTH SIZE TTL TIMEOUT EXPIRY NAME HEADER FIELD PREFIX ENV VAR ID ARN URL URI ENDPOINT HOST HOSTNAME "
    "SERVER PORT DOMAIN SUFFIX PROTOCOL REGION PROJECT DATABASE DBNAME CATALOG DRIVER USER USERNAME UID EMAIL SCOPES?"
)
_NOT_FOR_ACCESS = _words(
    "CACHE SORT PARTITION ROUTING FOREIGN ROW OBJECT IDEMPOTENCY PROJECT ISSUE STATE INPUT OUTPUT MEMORY PUBLIC "
    "EOS BOS PAD STOP MAX"
)

_SUSPECT = re.compile(rf"(?:{_PASSWORD}|{_CREDENTIAL}|{_HINT})_")
_SURE = re.compile(rf"{_PASSWORD}_|{_CREDENTIAL}(?:_{_STAGE})*_$")
_IS_SETTING = re.compile(rf"_(?:{_SETTING}|{_LOCATION})_$|_{_NOT_FOR_ACCESS}_(?:KEY|TOKEN)S?_$")
_IS_LOCATION = re.compile(rf"_{_LOCATION}_$")
# As a field of a URL or of JSON, these name credentials as often as they name anything else.
_DOUBTFUL_FIELD = re.compile(r"(?:_KEY|_CODE|_APPID|.*_SIG|.*_SIGNATURE)_")

_WORD_IN_NAME = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_ORDINARY_WORD = re.compile(
    r"[A-Z]?[a-z]{1,14}(?:[A-Z][a-z]{2,14})*|[A-Z]{1,14}|\d{1,9}[a-z]?|(?=.{2,6}$)[A-Za-z]+\d+|[^\x00-\x7f]{1,14}"
)


def of_variable(name: str) -> Suspicion:
    return Suspicion.NONE if name in ("PWD", "OLDPWD") else _of_name(_canonical(name))


def of_field(name: str, around: Suspicion) -> Suspicion:
    """Of a field within a value. One whose name says nothing gets the suspicion `around` it."""
    canonical = _canonical(name)
    if _DOUBTFUL_FIELD.fullmatch(canonical):
        return Suspicion.SURE if around else Suspicion.SOME
    return _of_name(canonical) or (Suspicion.NONE if _IS_SETTING.search(canonical) else around)


def is_location(name: str) -> bool:
    return bool(_IS_LOCATION.search(_canonical(name)))


def is_several(name: str) -> bool:
    """`CREDENTIALS` are one thing of many fields, most of them public. `API_KEYS` are many secrets."""
    return _canonical(name).endswith(("KEYS_", "TOKENS_", "PASSWORDS_", "SECRETS_"))


def looks_ordinary(value: str) -> bool:
    """Made of words and small numbers, as `client_credentials`, `100000` and most addresses are."""
    return all(map(_ORDINARY_WORD.fullmatch, re.findall(r"[^\W_]+", value)))


def _of_name(canonical: str) -> Suspicion:
    if not _SUSPECT.search(canonical):
        return Suspicion.NONE
    return Suspicion.SURE if _SURE.search(canonical) and not _IS_SETTING.search(canonical) else Suspicion.SOME


@lru_cache(maxsize=1024)
def _canonical(name: str) -> str:
    """`apiKey`, `api-key` and `API_KEY` are all `_API_KEY_`."""
    return f"_{'_'.join(_WORD_IN_NAME.findall(name)).upper()}_"
