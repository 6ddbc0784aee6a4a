"""Runs a replay's live tools, on an MCP server or at an HTTP address.

Each call has a connection of its own, and so a process of its own if the server is a command. No session's calls can
then reach another's through the connection, and a server that hangs holds up one call only.
"""

import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from migrator.core.errors import InputError
from migrator.core.live_tools import LiveCall, LiveOutcome
from migrator.core.tool_policy import ToolServer
from migrator.core.values import JsonObject
from migrator.extras import needs_extra

if TYPE_CHECKING:
    from ssl import SSLContext

    from mcp import Client

_MAX_RESULT_BYTES = 1_000_000
_SHORTEST_SECRET = 8
"""A shorter value, such as `1` or `staging`, is a setting, and masking it would garble results."""


class _ToolFailedError(Exception):
    """A live tool gave no usable result. The message is safe to store."""


class ToolServers:
    """Runs live tools on the servers that a runbook names."""

    async def run(self, request: LiveCall) -> LiveOutcome:
        server = request.server
        arguments = request.call.parsed
        if not isinstance(arguments, dict):
            return LiveOutcome(failure="the model's arguments are not a JSON object")
        call = _call_over_http if server.http_url else _call_over_mcp
        try:
            secrets = _read_secrets(server)
            result = await call(server, request.call.name, arguments, secrets)
        except Exception as error:  # noqa: BLE001 - whatever a server does, it leaves only this turn unjudged
            return LiveOutcome(failure=_describe_failure(error, server))
        return LiveOutcome(result)


def _masked(text: str, secrets: dict[str, str]) -> str:
    """Return a result without any secret that the server echoed, since results are stored."""
    for secret in secrets.values():
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "[secret]")
    return text


def _read_secrets(server: ToolServer) -> dict[str, str]:
    secrets = {}
    for name in filter(None, (*server.env, server.api_key_env)):
        secrets[name] = os.environ.get(name, "").strip()
        if not secrets[name]:
            raise _ToolFailedError(f"{name} is not set")
    return secrets


def _headers(server: ToolServer, secrets: dict[str, str]) -> dict[str, str]:
    if server.api_key_env:
        return {"authorization": f"Bearer {secrets[server.api_key_env]}"}
    return {}


def _describe_failure(error: BaseException, server: ToolServer) -> str:
    """Say why a call failed. Another library's message is left out, since it may quote a key or the conversation."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, _ToolFailedError | InputError):
        return str(error).rstrip(".")
    if isinstance(error, TimeoutError):
        return f"it gave no result within {server.timeout:g} s"
    if isinstance(error, OSError) and server.command:
        return f"its command could not be started ({error.strerror})"
    return f"its server did not answer properly ({type(error).__name__})"


@cache
def _tls_context(*_authorities: str | None) -> "SSLContext":
    """Load the trusted certificates once. Doing it for each call would use up the time of those under way."""
    import httpx

    return httpx.create_ssl_context()


async def _call_over_http(
    server: ToolServer, tool: str, arguments: JsonObject, secrets: dict[str, str]
) -> str:
    # Imported here, since httpx is slow to import and a rollback needs none of it.
    import httpx

    from migrator.formats.http_replies import TooLargeError, fetch

    url = str(server.http_url).replace("{tool}", quote(tool, safe=""))
    tls = _tls_context(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))
    async with httpx.AsyncClient(verify=tls, timeout=None) as client:
        request = client.build_request("POST", url, json=arguments, headers=_headers(server, secrets))
        send = partial(client.send, stream=True)
        try:
            response = await fetch(send, request, max_bytes=_MAX_RESULT_BYTES, seconds=server.timeout)
        except httpx.TimeoutException:
            raise TimeoutError from None
        except TooLargeError as error:
            raise _ToolFailedError(str(error)) from None
    if not response.is_success:
        raise _ToolFailedError(f"its server answered {response.status_code}")
    return _masked(response.text, secrets)


async def _call_over_mcp(
    server: ToolServer, tool: str, arguments: JsonObject, secrets: dict[str, str]
) -> str | list[JsonObject]:
    with needs_extra("mcp", "a tool on an MCP server"):
        import anyio
        import mcp  # noqa: F401 - so that a missing extra is named

    # The client's clean-up, which ends the server's process, is shielded from anyio's cancellation only.
    with anyio.fail_after(server.timeout):
        async with _connect(server, secrets) as client:
            result = await client.call_tool(tool, arguments)
    if result.is_error:
        raise _ToolFailedError("its server reported an error")
    parts = [part.model_dump(mode="json", by_alias=True, exclude_none=True) for part in result.content]
    if not parts and result.structured_content is not None:
        parts = [{"type": "text", "text": json.dumps(result.structured_content, ensure_ascii=False)}]
    encoded = _masked(json.dumps(parts, ensure_ascii=False), secrets)
    if len(encoded) > _MAX_RESULT_BYTES:
        raise _ToolFailedError(f"its result is larger than the limit of {_MAX_RESULT_BYTES // 1_000_000} MB")
    parts = list(json.loads(encoded))
    if all(part["type"] == "text" for part in parts):
        return "\n".join(part["text"] for part in parts)
    return parts


@asynccontextmanager
async def _connect(server: ToolServer, secrets: dict[str, str]) -> AsyncIterator["Client"]:
    import httpx2
    from mcp import Client, StdioServerParameters, stdio_client
    from mcp.client.streamable_http import streamable_http_client

    if server.command:
        program, *arguments = server.command
        parameters = StdioServerParameters(command=program, args=arguments, env=secrets, cwd=server.cwd)
        # What a server logs may quote the conversation, which stays out of migrator's logs.
        with Path(os.devnull).open("w") as nowhere:  # noqa: ASYNC230 - it cannot block
            async with Client(stdio_client(parameters, nowhere)) as client:
                yield client
        return
    async with (
        httpx2.AsyncClient(headers=_headers(server, secrets), timeout=None) as http,
        Client(streamable_http_client(str(server.mcp_url), http_client=http)) as client,
    ):
        yield client
