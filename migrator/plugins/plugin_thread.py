"""Runs a plug-in's code on a thread of its own, and turns its faults and hangs into errors."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

from migrator.core.errors import InputError, PluginError, UnreadableError
from migrator.plugins.faults import describe_fault
from migrator.plugins.loader import Plugin
from migrator.plugins.results import WrongResultError, result_of
from migrator.threads import DaemonThreadPool

T = TypeVar("T")

_HANG_SECONDS = 60.0
"""How long a plug-in may go without finishing any call before it counts as hung. A queue of calls does not count."""


class PluginThread:
    """The one thread on which a plug-in is imported and called.

    So the plug-in needs no locks, it may keep a connection that is bound to a thread or a loop, and it cannot block
    the loop that renews a driver's lease.
    """

    def __init__(self, plugin: Plugin) -> None:
        self.plugin = plugin
        self.hung_at: float | None = None
        """When it was found to hang, on the monotonic clock. From then on every call fails at once."""
        self._thread = DaemonThreadPool("migrator-plugin", 1)
        self._runner = asyncio.Runner()
        self._finished_at = 0.0

    async def run(self, doing: str, work: Callable[[], T]) -> T:
        """Call `work` on the thread. `doing` names it for an error, such as "listing its sessions".

        Raises UnreadableError if the plug-in does, and PluginError for any other fault.
        """
        if self.hung_at is None:
            running = self._thread.submit(partial(self._run_guarded, doing, work))
            if await self._finishes(running):
                return running.result()
            self.hung_at = time.monotonic()
        raise PluginError(f"The {self.plugin} gave no answer for {_HANG_SECONDS:g} seconds, while {doing}.")

    def result_of(self, returned: Any) -> Any:
        """Return the result of a plain or async call that `work` has just made."""
        return result_of(returned, self._runner)

    async def _finishes(self, running: Future[Any]) -> bool:
        began = time.monotonic()
        waiting = asyncio.wrap_future(running)
        try:
            while not waiting.done():
                seconds_left = max(began, self._finished_at) + _HANG_SECONDS - time.monotonic()
                if seconds_left <= 0:
                    return False
                await asyncio.wait([waiting], timeout=seconds_left)
            waiting.exception()  # otherwise asyncio logs it as never retrieved
            return True
        finally:
            waiting.cancel()

    def _run_guarded(self, doing: str, work: Callable[[], T]) -> T:
        try:
            return work()
        except (PluginError, UnreadableError):
            raise
        except InputError as error:
            raise PluginError(f"The {self.plugin} says: {error}", hint=error.hint) from None
        except WrongResultError as error:
            raise PluginError(f"The {self.plugin} {error}, while {doing}.") from None
        except BaseException as error:  # noqa: BLE001 - it is another package's code, and may even exit
            raise PluginError(f"The {self.plugin} {describe_fault(error)}, while {doing}.") from None
        finally:
            self._finished_at = time.monotonic()

    def close(self) -> None:
        """End the thread once its calls are done. It does not wait for that, since one may hang."""
        self._thread.submit(self._runner.close)
        self._thread.stop()
