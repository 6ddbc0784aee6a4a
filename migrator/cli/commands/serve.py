"""The `serve` command."""

import click

from migrator.api import serve as serving
from migrator.cli.command import Invocation, command, log_to_stderr, tell


@command("serve", data=False)
@click.option("--host", default="127.0.0.1", show_default=True, help="Anywhere else, put TLS in front of it.")
@click.option("--port", type=click.IntRange(0, 65535), default=8765, show_default=True)
@click.option(
    "--token-env", default="MIGRATOR_TOKEN", show_default=True, metavar="NAME", help="Holds the bearer token."
)
@click.option("--max-body", type=click.IntRange(1), default=10_000_000, show_default=True, metavar="BYTES")
async def serve(call: Invocation, host: str, port: int, token_env: str, max_body: int) -> None:
    """Serve the hook over HTTP, for apps in other languages or with no access to the store."""
    target, call.changed = call.fleet.target, ""
    log_to_stderr()

    def listening(bound: int) -> None:
        tell(f"Serving the pins of `{target}` at http://{host}:{bound}")

    await serving.serve(call.migrator.resources, target, (host, port), token_env, max_body, listening)
