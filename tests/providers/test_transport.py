"""Tests how a model's server is reached: its addresses, its certificate, and proxies."""

import asyncio
import base64
import os
import socket
import ssl
import subprocess
from contextlib import ExitStack, asynccontextmanager, suppress

import pytest

from migrator.core.errors import InputError, OutageError
from migrator.providers.errors import TransientError
from tests.providers.test_client import ask
from tests.support.model_server import ModelServer
from tests.support.services import program


@pytest.fixture(autouse=True)
def _no_proxy_settings(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("NO_PROXY", "unused.test")  # keeps the system's own settings from being read


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    pem = tmp_path_factory.mktemp("tls") / "server.pem"
    options = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [program("openssl"), *options.split(), "-keyout", pem, "-out", pem]
    subprocess.run(command, check=True, capture_output=True)
    return pem


@pytest.fixture
def tls_server(certificate):
    """Serve a model with a self-signed certificate."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    server = ModelServer(lambda asked: "Hi.")
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.url = server.url.replace("http", "https")
    with server:
        yield server


@asynccontextmanager
async def listening(handle):
    """Pass each connection to `handle`, and yield the host and port."""

    async def handle_and_close(reader, writer):
        with suppress(ConnectionError, asyncio.IncompleteReadError):
            await handle(reader, writer)
        writer.close()

    async with await asyncio.start_server(handle_and_close, "127.0.0.1", 0) as server:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}"


def tunnel_to(server, handshake):
    """Make a proxy's handler, which joins each connection to `server` after a handshake."""

    async def copy(reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def handle(reader, writer):
        await handshake(reader, writer)
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", server.server_port)
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    return handle


def answering(reply):
    async def handle(reader, writer):
        await reader.read(65536)
        writer.write(reply)

    return handle


@pytest.mark.parametrize("first_address", ["refuses", "never answers"])
async def test_a_hosts_second_address_is_tried(serve, monkeypatch, first_address):
    server = serve(lambda asked: "Hi.")
    port = server.server_port

    def two_addresses(host, *_, **__):
        assert host == "model.test"
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (ip, port)) for ip in ("127.0.0.2", "127.0.0.1")]

    with ExitStack() as sockets:
        first = sockets.enter_context(socket.socket())
        try:
            first.bind(("127.0.0.2", port))
        except OSError:
            pytest.skip("this machine has only one loopback address")
        if first_address == "never answers":
            first.listen(0)
            for _ in range(4):  # once its queue is full, it ignores new connections
                filler = sockets.enter_context(socket.socket())
                filler.setblocking(False)
                filler.connect_ex(("127.0.0.2", port))
        monkeypatch.setattr(socket, "getaddrinfo", two_addresses)
        reply = await ask(f"http://model.test:{port}/v1", timeout=8)
    assert (reply.message.text, reply.attempts) == ("Hi.", 1)


async def test_a_refused_connection_and_an_unknown_host_are_told_apart(monkeypatch):
    def unknown(*_, **__):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(TransientError, match=r"unreachable \(Connection refused\)"):
            await ask(f"http://127.0.0.1:{reserved.getsockname()[1]}/v1")
    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    with pytest.raises(TransientError, match="host name was not found"):
        await ask("http://model.test/v1")


async def test_a_self_signed_certificate_is_named_and_can_be_trusted(tls_server, certificate, monkeypatch):
    with pytest.raises(OutageError, match=r"certificate is not trusted \(self.signed") as raised:
        await ask(tls_server.url)
    assert not isinstance(raised.value, TransientError)  # so it was not retried
    assert "SSL_CERT_FILE" in raised.value.hint
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert (await ask(tls_server.url)).message.text == "Hi."


async def test_a_missing_certificate_file_is_bad_input(tls_server, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    with pytest.raises(InputError, match=r"SSL_CERT_FILE.*No such file"):
        await ask(tls_server.url)


async def test_a_server_that_does_not_speak_tls_is_named_as_such():
    async with listening(answering(b"HTTP/1.1 400 Bad Request\r\n\r\n")) as host:
        with pytest.raises(TransientError, match="TLS failed"):
            await ask(f"https://{host}/v1")


@pytest.mark.parametrize(
    "reply",
    [
        b"private words\r\n\r\n",
        b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\nprivate words\r\n",
        b"HTTP/1.1 500 \xe9chec\r\n\r\nprivate words",
        b"HTTP/1.1 200 OK\r\ncontent-encoding: gzip\r\n\r\nprivate words",
    ],
    ids=["not HTTP", "bad chunk", "Latin-1 status", "bad gzip"],
)
async def test_a_malformed_reply_is_an_outage_and_is_not_quoted(reply):
    async with listening(answering(reply)) as host:
        with pytest.raises(TransientError) as raised:
            await ask(f"http://{host}/v1")
    assert "private" not in str(raised.value)


async def test_a_key_that_cannot_be_a_header_is_not_quoted(serve):
    with pytest.raises(OutageError) as raised:
        await ask(serve(lambda asked: "Hi.").url, "sk-secret\nmore")
    assert "secret" not in str(raised.value)


async def test_a_user_and_password_in_the_address_are_sent(serve):
    server = serve(lambda asked: "Hi.")
    await ask(server.url.replace("//", "//ann:p%40ss@"), "sk-key")
    assert server.requests[0].headers["authorization"] == f"Basic {base64.b64encode(b'ann:p@ss').decode()}"


async def test_a_proxy_is_used(serve, monkeypatch):
    proxy = serve(lambda asked: "Hi.")
    monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
    behind = serve(lambda asked: "Directly.")
    assert (await ask(behind.url)).message.text == "Hi."
    assert proxy.requests[0].path == f"{behind.url}/chat/completions"


@pytest.mark.parametrize("entry", ["127.0.0.1", "127.0.0.1:{port}", "http://127.0.0.1", "*"])
async def test_no_proxy_is_honoured(serve, monkeypatch, entry):
    proxy = serve(lambda asked: "Through the proxy.")
    behind = serve(lambda asked: "Directly.")
    monkeypatch.setenv("HTTP_PROXY", proxy.url.removesuffix("/v1"))
    monkeypatch.setenv("NO_PROXY", "other.test, " + entry.format(port=behind.server_port))
    assert (await ask(behind.url)).message.text == "Directly."


async def test_https_goes_through_a_proxys_tunnel(tls_server, certificate, monkeypatch):
    requests = []

    async def connect(reader, writer):
        requests.append(await reader.readuntil(b"\r\n\r\n"))
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")

    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    async with listening(tunnel_to(tls_server, connect)) as host:
        monkeypatch.setenv("HTTPS_PROXY", f"ann:pass@{host}")
        assert (await ask(tls_server.url, "sk-key")).message.text == "Hi."
    assert requests[0].startswith(b"CONNECT 127.0.0.1:%d" % tls_server.server_port)
    assert base64.b64encode(b"ann:pass") in requests[0]
    assert b"sk-key" not in requests[0]


@pytest.mark.parametrize(
    ("scheme", "cause"), [("http", "the proxy answered 407"), ("socks5", "ProtocolError")]
)
async def test_a_proxy_that_refuses_is_named_without_its_password(tls_server, monkeypatch, scheme, cause):
    async with listening(answering(b"HTTP/1.1 407 No\r\ncontent-length: 0\r\n\r\n")) as host:
        monkeypatch.setenv("HTTPS_PROXY", f"{scheme}://ann:secret@{host}")
        with pytest.raises(TransientError, match=rf"through the proxy at {host} \({cause}\)") as raised:
            await ask(tls_server.url)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("variable", ["ALL_PROXY", "HTTPS_PROXY"])
async def test_a_socks_proxy_is_used(tls_server, certificate, monkeypatch, variable):
    ports = []

    async def socks5(reader, writer):
        await reader.readexactly(3)
        writer.write(b"\x05\x00")
        request = await reader.readexactly(10)
        ports.append(int.from_bytes(request[-2:]))
        writer.write(b"\x05\x00\x00\x01" + bytes(6))

    async with listening(tunnel_to(tls_server, socks5)) as host:
        monkeypatch.setenv(variable, f"socks5://{host}")
        with pytest.raises(OutageError, match="certificate is not trusted"):
            await ask(tls_server.url)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert (await ask(tls_server.url)).message.text == "Hi."
    assert ports == [tls_server.server_port] * 2


async def test_a_proxy_of_another_kind_is_refused_clearly(serve, monkeypatch):
    server = serve(lambda asked: "Hi.")
    monkeypatch.setenv("ALL_PROXY", f"socks4://ann:secret@127.0.0.1:{server.server_port}")
    with pytest.raises(InputError, match="ALL_PROXY cannot be used") as raised:
        await ask(server.url)
    assert "socks5://" in raised.value.hint
    assert not server.requests
