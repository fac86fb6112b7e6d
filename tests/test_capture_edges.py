"""The less usual things that HTTP and TLS allow, sent through the proxy by the standard library."""

import gzip
import json
import random
import socketserver
import ssl
import threading
from contextlib import ExitStack, closing, suppress

import pytest

from eval_core.capture import forwarder, spares, tap
from tests.captured import PROVIDERS_CA
from tests.providers import Handler, Script, on_the_wire
from tests.proxied import proxying

CHAT = "/v1/chat/completions"
QUESTION = {"model": "m", "messages": [{"role": "user", "content": "hello"}]}
ASKED = json.dumps(QUESTION).encode()
ANSWERED = on_the_wire(Script().serve(CHAT, QUESTION))[1][0]
LARGE = random.Random(0).randbytes(6 << 20)
CERTIFICATE = PROVIDERS_CA.issue_cert("localhost", "127.0.0.1")


@pytest.fixture
def proxied(tmp_path):
    PROVIDERS_CA.cert_pem.write_to_path(roots := tmp_path / "roots.pem")
    with proxying(roots) as proxied:
        yield proxied


@pytest.fixture
def tls():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    CERTIFICATE.configure_cert(context)
    return context


@pytest.fixture
def provide(proxied, tls):
    """Gives a connection, through the proxy, to a server at which `respond` handles each request."""

    def start(respond, host="localhost"):
        class Custom(Handler):
            def setup(self):
                self.request = stack.enter_context(tls.wrap_socket(self.request, server_side=True))
                super().setup()

            do_GET = do_POST = do_PRI = respond

        server = stack.enter_context(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Custom))
        server.daemon_threads, server.handle_error = True, lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        stack.callback(server.shutdown)
        return stack.enter_context(closing(proxied.connection(server.server_address[1], host)))

    with ExitStack() as stack:
        yield start


def reply(request, body=ANSWERED, **headers):
    request.send_head(200, {"Content-Length": len(body), **{k.replace("_", "-"): v for k, v in headers.items()}})
    request.wfile.write(body)


def answer(request):
    reply(request, ANSWERED if request.read_body() == ASKED else b"another question")


def post(connection, body=ASKED, headers=None):
    connection.request("POST", CHAT, body, headers or {})
    return connection.getresponse().read()


def assert_read(proxied, count=1):
    calls, missed = proxied.seen()
    assert [(call.messages[0].text, call.reply.text, call.failure) for call in calls] == [
        ("hello", "I found:", None)
    ] * count
    assert not missed


@pytest.fixture
def small_limit(monkeypatch):
    for module in (forwarder, tap):
        monkeypatch.setattr(module, "MAX_BODY_BYTES", 1 << 20)


@pytest.mark.usefixtures("small_limit")
@pytest.mark.parametrize("size", [(1 << 20) + 1, len(LARGE)])
def test_a_request_over_the_limit_passes_whole_and_unread(proxied, provide, size):
    connection = provide(lambda request: reply(request, b"%d" % (request.read_body() == LARGE[:size])))
    assert post(connection, LARGE[:size]) == b"1"
    calls, missed = proxied.seen()
    assert (calls, "a request to" in missed, "over 1 MB" in missed) == ([], True, True)


@pytest.mark.usefixtures("small_limit")
def test_a_reply_over_the_limit_passes_whole_and_unread(proxied, provide):
    padded = ANSWERED + b" " * (3 << 20)
    assert post(provide(lambda request: request.read_body() and reply(request, padded))) == padded
    [call], missed = proxied.seen()
    assert (call.reply, call.usage, call.failure, "a reply from" in missed) == (None, None, None, True)


def test_a_compressed_reply_is_read_and_stays_compressed(proxied, provide):
    packed, accepted = gzip.compress(ANSWERED), []

    def respond(request):
        request.read_body()
        accepted.append(request.headers["Accept-Encoding"])
        reply(request, packed, Content_Encoding="gzip")

    assert post(provide(respond), headers={"Accept-Encoding": "gzip, made-up"}) == packed
    assert accepted == ["gzip"]
    assert_read(proxied)


def test_a_chunked_request_is_read(proxied, provide):
    assert post(provide(answer), iter([ASKED[:9], ASKED[9:]])) == ANSWERED
    assert_read(proxied)


def test_a_client_that_waits_for_leave_to_send_gets_it(proxied, provide):
    connection = provide(answer)
    connection.request("POST", CHAT, headers={"Expect": "100-continue", "Content-Length": len(ASKED)})
    assert connection.sock.recv(999).startswith(b"HTTP/1.1 100")
    connection.send(ASKED)
    assert connection.getresponse().read() == ANSWERED
    assert_read(proxied)


def test_a_kept_connection_that_the_provider_closed_is_made_again(proxied, provide):
    is_closed = threading.Semaphore(0)

    def respond(request):
        answer(request)
        request.close_connection = True
        with suppress(OSError):
            request.connection.unwrap()  # which returns once we have noticed
        is_closed.release()

    connection = provide(respond)
    for _ in range(2):
        assert post(connection) == ANSWERED
        assert is_closed.acquire(timeout=60)
    assert_read(proxied, 2)


@pytest.mark.parametrize(
    ("idle_seconds", "afterthought", "connections"),
    [(60, b"", 1), (0, b"", 2), (60, b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n", 2)],
    ids=["at once", "after a while", "after more than an answer"],
)
def test_a_connection_to_the_provider_outlives_the_agents(
    proxied, provide, monkeypatch, idle_seconds, afterthought, connections
):
    monkeypatch.setattr(spares, "_IDLE_SECONDS", idle_seconds)
    ports = set()

    def respond(request):
        request.read_body()
        ports.add(request.client_address)
        request.send_head(200, {"Content-Length": len(ANSWERED)})
        request.wfile.write(ANSWERED + afterthought)

    connection = provide(respond)
    for _ in range(2):
        assert post(connection) == ANSWERED
        connection.sock.unwrap()  # which returns once we have noticed
        connection.close()
    assert len(ports) == connections
    assert_read(proxied, 2)


def test_a_large_download_is_tunnelled(proxied, provide):
    proxied.proxy.destinations.has_model_at = lambda _: False
    connection = provide(lambda request: reply(request, LARGE, Connection="close"))
    connection.request("GET", "/file")
    certificate = connection.sock.getpeercert(binary_form=True)
    assert connection.getresponse().read() == LARGE
    assert certificate == ssl.PEM_cert_to_DER_cert(CERTIFICATE.cert_chain_pems[0].bytes().decode())
    assert proxied.seen() == ([], "")


def test_a_client_that_hangs_up_mid_stream_ends_the_providers_work(proxied, provide):
    is_dropped = threading.Event()

    def respond(request):
        request.read_body()
        request.send_head(200, {"Content-Type": "text/event-stream"})
        request.wfile.write(on_the_wire(Script().serve(CHAT, QUESTION | {"stream": True}))[1][0])
        with suppress(OSError):
            request.rfile.read()
        is_dropped.set()

    connection = provide(respond)
    connection.request("POST", CHAT, ASKED)
    with connection.getresponse() as response:
        assert response.readline().startswith(b"data:")
    connection.close()
    assert is_dropped.wait(60)
    [call], _ = proxied.seen()
    assert (call.failure, call.usage, bool(call.unread)) == (None, None, True)


@pytest.mark.parametrize(("protocol", "said"), [("websocket", "WebSocket"), ("h2c", "HTTP/2")])
def test_a_change_of_protocol_goes_through_unread(proxied, provide, protocol, said):
    def respond(request):
        request.read_body()
        request.send_head(101, {"Upgrade": protocol, "Connection": "Upgrade"})
        request.wfile.write(request.rfile.readline().upper())

    connection = provide(respond)
    connection.request("POST", CHAT, ASKED, {"Upgrade": protocol, "Connection": "Upgrade"})
    assert connection.sock.recv(999).startswith(b"HTTP/1.1 101")
    connection.send(b"ping\n")
    assert connection.sock.recv(999) == b"PING\n"
    assert said in proxied.seen()[1]


def second_try(proxied, connection, attempt):
    """The first may be lost, if its trial is then known to be spoilt by us."""
    with suppress(OSError):
        attempt()
    connection.close()
    return attempt(), proxied.seen()[1], bool(proxied.inlet.tap.interference)


@pytest.mark.parametrize("offered", [["h2"], ["http/1.1", "h2"]], ids=" ".join)
def test_a_client_that_speaks_only_http_2_is_left_alone(proxied, provide, offered):
    """httpx offers both, even where it is told to speak only one."""
    proxied.trust.set_alpn_protocols(offered)
    connection = provide(answer)

    def attempt():
        connection.send(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        return connection.sock.recv(999)

    said, missed, was_spoilt = second_try(proxied, connection, attempt)
    assert (bool(said), "HTTP/2" in missed, was_spoilt) == (True, True, len(offered) == 2)


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3], ids=["1.2", "1.3"])
@pytest.mark.parametrize("demand", [ssl.CERT_REQUIRED, ssl.CERT_OPTIONAL], ids=["in the handshake", "afterwards"])
def test_an_agent_with_a_certificate_of_its_own_is_left_alone(proxied, provide, tls, version, demand):
    """nginx, for one, shakes hands with anyone, and then refuses the request."""
    tls.maximum_version, tls.verify_mode = version, demand
    PROVIDERS_CA.configure_trust(tls)
    CERTIFICATE.configure_cert(proxied.trust)
    connection = provide(lambda request: answer(request) if request.connection.getpeercert() else reply(request, b""))
    said, missed, _ = second_try(proxied, connection, lambda: post(connection))
    assert (said, "left alone" in missed) == (ANSWERED, True)
