"""Sends requests to a model or a metric's server through an httpx transport, and says why one got no reply.

The transport is httpx-aiohttp's. httpx's own rescans every connection on each request, which takes twenty times the
CPU at a concurrency of 256, so it is used only for a SOCKS proxy, which aiohttp does not support. Requests go to the
transport with no `httpx.AsyncClient` in between, whose cookies and redirects would add half as much CPU again.
"""

import base64
import os
import socket
import ssl
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx
from aiohttp.http import HttpProcessingError
from httpx_aiohttp import AiohttpTransport
from socksio import SOCKSError

from migrator.core.errors import InputError, OutageError
from migrator.formats.http_replies import TooLargeError, fetch
from migrator.providers.errors import TransientError

_MAX_REPLY_BYTES = 8_000_000
"""The longest replies that models write are about one megabyte."""
_CONNECT_TIMEOUT = {"timeout": {"connect": 10}}
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=None, keepalive_expiry=4)
"""The caller limits concurrency. Servers commonly close an idle connection after five seconds."""
_SEND_ERRORS = (httpx.HTTPError, aiohttp.ClientError, HttpProcessingError, SOCKSError, OSError, ValueError)
"""The transports let some errors through untranslated, such as those for a malformed header or reply."""


class HttpTransport:
    """The connections to one server. `where` names that server in messages."""

    def __init__(
        self,
        address: httpx.URL,
        headers: dict[str, str],
        timeout: float,
        where: str,
        max_bytes: int = _MAX_REPLY_BYTES,
    ) -> None:
        self._headers = httpx.Headers({"user-agent": "migrator"})
        self._headers.update(headers)
        if address.userinfo:
            credentials = f"{address.username}:{address.password}".encode()
            self._headers["authorization"] = f"Basic {base64.b64encode(credentials).decode()}"
        self._timeout = timeout
        self._where = where
        self._max_bytes = max_bytes
        self._proxy = _proxy_for(address)
        self._transport = _open_transport(address, self._proxy)
        self._parsed_urls: dict[str, httpx.URL] = {}

    async def post(self, url: str, content: str) -> httpx.Response:
        """Send one request and read its whole reply, whatever its status.

        Raises TransientError if another attempt might get a reply, and OutageError if it would not.
        """
        return await self.send("POST", url, content)

    async def get(self, url: str) -> httpx.Response:
        """Do the same as `post`, for a request with no body."""
        return await self.send("GET", url, None)

    async def send(self, method: str, url: str, content: str | None) -> httpx.Response:
        """Do the same as `post`, with any method."""
        if url not in self._parsed_urls:
            self._parsed_urls[url] = httpx.URL(url).copy_with(userinfo=b"")
        request = httpx.Request(
            method,
            self._parsed_urls[url],
            headers=self._headers,
            content=content,
            extensions=_CONNECT_TIMEOUT,
        )
        send = self._transport.handle_async_request
        try:
            return await fetch(send, request, max_bytes=self._max_bytes, seconds=self._timeout)
        except TooLargeError as error:
            raise OutageError(f"{self._where} cannot be used: {error}.", hint="Check `base_url`.") from None
        except httpx.ReadTimeout:
            limit = f"its `timeout` of {self._timeout:g} s"
            raise TransientError(f"{self._where} did not finish a reply within {limit}.") from None
        except _SEND_ERRORS as error:
            raise self._translate(error) from None

    def _translate(self, error: Exception) -> OutageError:
        route = ""
        if self._proxy:
            route = f" through the proxy at {self._proxy.url.netloc.decode()}"
        causes = _causes_of(error)
        for cause in reversed(causes):
            if isinstance(cause, ssl.SSLCertVerificationError):
                problem = cause.verify_message.rstrip(".")
                return OutageError(
                    f"{self._where} cannot be used{route}: its certificate is not trusted ({problem}).",
                    hint="Check `base_url`. To trust a private authority, set SSL_CERT_FILE to its certificate.",
                )
        return TransientError(f"{self._where} is unreachable{route} ({_describe(causes)}).")

    async def close(self) -> None:
        await self._transport.aclose()


def _proxy_for(address: httpx.URL) -> httpx.Proxy | None:
    """Return the proxy that the environment or the system's settings name for an address."""
    proxies = getproxies()
    url = proxies.get(address.scheme) or proxies.get("all")
    if not url or _bypasses_proxy(address, proxies.get("no", "")):
        return None
    if "://" not in url:
        url = f"http://{url}"
    try:
        return httpx.Proxy(url)
    except (ValueError, httpx.InvalidURL):  # its message could quote a password
        raise InputError(
            f"The proxy in {address.scheme.upper()}_PROXY or ALL_PROXY cannot be used.",
            hint="Give a valid http://, https://, socks5:// or socks5h:// address, or add the host to NO_PROXY.",
        ) from None


def _bypasses_proxy(address: httpx.URL, no_proxy: str) -> bool:
    """Return whether NO_PROXY covers an address. As in httpx, an entry may have a scheme or a port."""
    hosts = (address.host, address.netloc.decode())
    entries = {entry.strip() for entry in no_proxy.split(",")}
    return "*" in entries or any(
        proxy_bypass(host) or f"{address.scheme}://{host}" in entries for host in hosts
    )


def _open_transport(address: httpx.URL, proxy: httpx.Proxy | None) -> httpx.AsyncBaseTransport:
    if address.scheme == "https" or (proxy and proxy.url.scheme == "https"):
        tls = _load_authorities()
    else:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # it is never used, and authorities are slow to load
    if proxy and proxy.url.scheme.startswith("socks"):
        return httpx.AsyncHTTPTransport(verify=tls, limits=_LIMITS, proxy=proxy)
    return AiohttpTransport(verify=tls, limits=_LIMITS, proxy=proxy)


def _load_authorities() -> ssl.SSLContext:
    try:
        return httpx.create_ssl_context()
    except OSError as error:
        raise InputError(f"The certificates in SSL_CERT_FILE cannot be loaded: {error.strerror}.") from None


def _causes_of(error: BaseException) -> list[BaseException]:
    """List an error and what led to it, with the original cause last."""
    causes = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    return causes


def _describe(causes: list[BaseException]) -> str:
    """Name the cause of a failed request. The libraries' own messages can quote a header or a reply."""
    if isinstance(causes[0], httpx.ConnectTimeout):
        return "no connection was made in time"
    for cause in reversed(causes):
        match cause:
            case aiohttp.ClientHttpProxyError():
                return f"the proxy answered {cause.status}"
            case ssl.SSLError():
                return f"TLS failed: {getattr(cause, 'reason', None) or type(cause).__name__}"
            case socket.gaierror():
                return "the host name was not found"
            case OSError(errno=int(number)):
                return os.strerror(number)
    return type(causes[0].__cause__ or causes[0]).__name__
