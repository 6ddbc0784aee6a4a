"""`migrator gateway` stands between an app and its model, and serves each session's pin."""

import click

from migrator.api.json_logs import log_to_stderr
from migrator.cli.command import Invocation, command, tell
from migrator.core.gateway import GatewayOptions

_SECONDS = click.FloatRange(0, 86_400, min_open=True)


@command(
    "gateway", has_json=False, examples=["migrator gateway --upstream https://api.openai.com/v1 --shadow"]
)
@click.option(
    "--upstream", required=True, metavar="BASE_URL", help="Pass requests on to the model API at this URL."
)
@click.option("--shadow", is_flag=True, help="Change no request, and only record what the app sends.")
@click.option(
    "--host",
    default="127.0.0.1",
    help="Listen on this address. Default: 127.0.0.1. On any other, put TLS in front of the gateway.",
)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8766, help="Listen on this port. Default: 8766."
)
@click.option(
    "--max-body",
    type=click.IntRange(1),
    default=32_000_000,
    metavar="BYTES",
    help="Refuse a request whose body is larger than this. Default: 32000000.",
)
@click.option(
    "--timeout",
    type=_SECONDS,
    default=600,
    metavar="SECONDS",
    help="Give up when the upstream has been silent for this long. Default: 600.",
)
@click.option(
    "--lease",
    type=_SECONDS,
    default=60,
    metavar="SECONDS",
    help="Keep a turn open for this long while it waits for a tool's result. Default: 60.",
)
@click.option(
    "--ask-usage", is_flag=True, help="Ask each chat stream for its tokens, where the app does not."
)
async def gateway(
    invocation: Invocation,
    upstream: str,
    shadow: bool,
    host: str,
    port: int,
    max_body: int,
    timeout: float,
    lease: float,
    ask_usage: bool,
) -> None:
    """Serve each session's pin to an app in any language, from between it and its model.

    The app changes its base URL to the gateway's, and names each conversation in the header `x-session-id`.
    It goes on sending its own key, which the gateway passes on and does not store.
    """
    target = invocation.sessions.target
    invocation.error_note = ""
    log_to_stderr()

    def on_listening(bound_port: int) -> None:
        doing = "Observing the requests" if shadow else "Serving the pins"
        tell(f"{doing} of `{target}` at http://{host}:{bound_port}")

    options = GatewayOptions(upstream, shadow, max_body, timeout, lease, ask_usage)
    await invocation.migrator.run_gateway(target, (host, port), options, on_listening)
