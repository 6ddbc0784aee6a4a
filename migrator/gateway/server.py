"""Runs an ASGI app on uvicorn, with nothing of uvicorn's own added to a response."""

from collections.abc import Awaitable, Callable

import uvicorn

from migrator.gateway.relay import AsgiMessage, Receive, Send

_IDLE_SECONDS = 75
"""Longer than clients and load balancers keep an idle connection, so that it is never closed as they use it."""


def new_server(app: Callable[[AsgiMessage, Receive, Send], Awaitable[None]]) -> uvicorn.Server:
    """Returns a server for the app. Once `should_exit` is set, it finishes the requests that it has and stops."""
    config = uvicorn.Config(
        app,
        interface="asgi3",
        http="httptools",
        ws="none",
        lifespan="off",
        proxy_headers=False,
        server_header=False,
        date_header=False,
        timeout_keep_alive=_IDLE_SECONDS,
        # Its log quotes paths and errors' messages, and calls an aborted reply a bug.
        access_log=False,
        log_level="critical",
    )
    return uvicorn.Server(config)
