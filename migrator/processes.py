"""Starts child processes that run only migrator's own code.

They are spawned, since a fork would copy the store's connections and the locks of other threads. Left to itself, a
spawned process first runs its parent's main script again, and a user's script with no `__main__` guard would then
repeat all that it does.
"""

import sys
import threading
from importlib.machinery import ModuleSpec
from multiprocessing.context import SpawnContext, SpawnProcess

_STARTING = threading.Lock()


class ChildProcess(SpawnProcess):
    """A spawned process that does not import its parent's main script."""

    def start(self) -> None:
        main = sys.modules["__main__"]
        with _STARTING:
            own_spec = getattr(main, "__spec__", None)
            # `multiprocessing` leaves out a main module of this name, as it does for a folder or a zip file.
            main.__spec__ = ModuleSpec("__main__", None)
            try:
                super().start()
            finally:
                main.__spec__ = own_spec


class ChildContext(SpawnContext):
    """Makes a process pool use `ChildProcess`."""

    Process = ChildProcess
