"""`migrator serve` serves the hook over HTTP."""

import click

from migrator.api.json_logs import log_to_stderr
from migrator.cli.command import Invocation, command, tell


@command("serve", has_json=False, examples=["migrator serve --port 8765 --token-env MIGRATOR_TOKEN"])
@click.option(
    "--host",
    default="127.0.0.1",
    help="Listen on this address. Default: 127.0.0.1. On any other, put TLS in front of the server.",
)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8765, help="Listen on this port. Default: 8765."
)
@click.option(
    "--token-env",
    default="MIGRATOR_TOKEN",
    metavar="NAME",
    help="Read the bearer token from this environment variable. Default: MIGRATOR_TOKEN.",
)
@click.option(
    "--max-body",
    type=click.IntRange(1),
    default=10_000_000,
    metavar="BYTES",
    help="Refuse a request whose body is larger than this. Default: 10000000.",
)
async def serve(invocation: Invocation, host: str, port: int, token_env: str, max_body: int) -> None:
    """Serve the hook over HTTP, for apps in other languages or with no access to the store.

    Apps must send a bearer token. Set it first, for example with `export MIGRATOR_TOKEN=$(openssl rand -hex 24)`.
    Prometheus can scrape /metrics, which needs no token.
    """
    target = invocation.sessions.target
    invocation.error_note = ""
    log_to_stderr()

    def on_listening(bound_port: int) -> None:
        tell(f"Serving the pins of `{target}` at http://{host}:{bound_port}")

    await invocation.migrator.serve_hook(target, (host, port), token_env, max_body, on_listening)
