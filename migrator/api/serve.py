"""Runs the hook's HTTP server."""

import asyncio
import os
import socket
from collections.abc import Callable

from migrator.api.resources import Resources
from migrator.core.errors import InputError
from migrator.extras import needs_extra
from migrator.hooks.client_thread import HookRunner

STORE_TIMEOUT_SECONDS = 2.0
_SHORTEST_TOKEN = 16


async def serve_hook(
    resources: Resources,
    target: str,
    address: tuple[str, int],
    token_env: str,
    max_body: int,
    on_listening: Callable[[int], None],
) -> None:
    """Serves a target's hook over HTTP until the process is told to stop."""
    with needs_extra("serve", "`migrator serve`"):
        import uvicorn

        from migrator.hooks.server import create_app
    token = _read_token(token_env)
    with listen(*address) as listener:
        runner = HookRunner(resources.store_url, target, None, STORE_TIMEOUT_SECONDS, None)
        # It starts even while the store is down, so that turns which are already open can end.
        await asyncio.to_thread(runner.open, even_in_an_outage=True)
        try:
            config = uvicorn.Config(create_app(runner, token, max_body), log_level="warning", lifespan="off")
            on_listening(listener.getsockname()[1])
            await uvicorn.Server(config).serve([listener])
        finally:
            runner.close()


def _read_token(variable: str) -> str:
    token = os.environ.get(variable, "").strip()
    if len(token) < _SHORTEST_TOKEN:
        raise InputError(
            f"{variable} must contain a bearer token of at least {_SHORTEST_TOKEN} characters.",
            hint=f"For example: export {variable}=$(openssl rand -hex 24)",
        )
    return token


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port}: {error.strerror}.", hint="Choose another --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
