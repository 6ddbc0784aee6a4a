"""Runs the model gateway."""

import asyncio
import gc
import signal
import threading
from collections.abc import Callable
from contextlib import closing

from migrator.api.resources import Resources
from migrator.api.serve import STORE_TIMEOUT_SECONDS, listen
from migrator.core.gateway import GatewayOptions
from migrator.extras import needs_extra
from migrator.hooks.client_thread import HookRunner

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


async def run_gateway(
    resources: Resources,
    target: str,
    address: tuple[str, int],
    options: GatewayOptions,
    on_listening: Callable[[int], None],
) -> None:
    """Runs a target's gateway until the process is told to stop, and its requests have ended."""
    with needs_extra("gateway", "`migrator gateway`"):
        import uvloop

        from migrator.gateway.app import Gateway
    stop = threading.Event()
    runner = HookRunner(resources.store_url, target, None, STORE_TIMEOUT_SECONDS, None, needs_pin=False)
    with listen(*address) as listener:

        async def serve() -> None:
            port = listener.getsockname()[1]
            await Gateway(runner, options).run(listener, lambda: on_listening(port), stop)

        # It starts even while the store is down, since the app cannot reach its model without it.
        await asyncio.to_thread(runner.open, even_in_an_outage=True)
        with closing(runner):
            _stop_on_signals(stop)
            _collect_garbage_seldom()
            await asyncio.to_thread(uvloop.run, serve())


def _stop_on_signals(stop: threading.Event) -> None:
    """Makes the first signal begin the drain. A second one ends the process at once."""
    loop = asyncio.get_running_loop()

    def drain() -> None:
        stop.set()
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)

    for number in _STOP_SIGNALS:
        loop.add_signal_handler(number, drain)


def _collect_garbage_seldom() -> None:
    """Each history is thousands of short-lived objects, which would start several collections in every request."""
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
