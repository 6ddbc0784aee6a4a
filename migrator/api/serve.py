"""Runs the hook's HTTP server."""

import asyncio
import os
import socket
from collections.abc import Callable

from migrator.api.resources import Resources
from migrator.core.errors import InputError
from migrator.extras import needs_extra
from migrator.hooks.runner import Runner

_TIMEOUT = 2.0
_SHORTEST_TOKEN = 16


async def serve(
    resources: Resources,
    target: str,
    address: tuple[str, int],
    token_env: str,
    max_body: int,
    listening: Callable[[int], None],
) -> None:
    """Until it is told to stop."""
    with needs_extra("serve", "`migrator serve`"):
        import uvicorn

        from migrator.hooks.server import create_app
    if len(token := os.environ.get(token_env, "").strip()) < _SHORTEST_TOKEN:
        hint = f"For example: export {token_env}=$(openssl rand -hex 24)"
        raise InputError(
            f"{token_env} must hold a bearer token of at least {_SHORTEST_TOKEN} characters.", hint=hint
        )
    with _listening(*address) as listener:
        runner = Runner(resources.store_url, target, None, _TIMEOUT, None)
        await asyncio.to_thread(runner.open, even_in_an_outage=True)  # so that open turns can end
        try:
            config = uvicorn.Config(create_app(runner, token, max_body), log_level="warning", lifespan="off")
            listening(listener.getsockname()[1])
            await uvicorn.Server(config).serve([listener])
        finally:
            runner.close()


def _listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port}: {error.strerror}.", hint="Choose another --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
