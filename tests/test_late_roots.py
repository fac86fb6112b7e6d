"""A context whose roots are read late trusts what it would have, and nothing else."""

import asyncio
import ssl
import urllib.request

import pytest
import trustme

from eval_core.worker.late_roots import defer
from tests.captured import PROVIDERS_CA
from tests.providers import providing


@pytest.fixture
def context(tmp_path):
    class Context(ssl.SSLContext):
        pass

    PROVIDERS_CA.cert_pem.write_to_path(bundle := str(tmp_path / "roots.pem"))
    defer(Context, bundle)
    context = Context(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cafile=bundle)
    return context


def by_socket(provider, context):
    handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
    urllib.request.build_opener(*handlers).open(provider.url).close()


def by_asyncio(provider, context):
    async def connect():
        _, writer = await asyncio.open_connection("127.0.0.1", provider.server_port, ssl=context)
        writer.transport.abort()

    asyncio.run(connect())


@pytest.mark.parametrize("connect", [by_socket, by_asyncio])
def test_a_connection_trusts_the_bundle_alone(context, connect):
    with providing(authority=PROVIDERS_CA) as provider:
        connect(provider, context)
    with providing(authority=trustme.CA()) as stranger, pytest.raises(OSError, match="CERTIFICATE_VERIFY_FAILED"):
        connect(stranger, context)


def test_only_our_bundle_waits_until_it_is_asked_for(context):
    assert ssl.SSLContext.get_ca_certs(context) == []
    assert len(context.get_ca_certs()) == 1
    with pytest.raises(FileNotFoundError):
        context.load_verify_locations("no such bundle")
