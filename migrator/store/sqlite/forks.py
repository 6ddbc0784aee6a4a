"""Keeps SQLite connections from crossing a fork.

A child inherits SQLite's record of the locks that its parent holds, but not the locks. Even a new connection of the
child's then takes none, so the parent believes that it is the last to close, and deletes the log that the child is
still writing to. So every connection closes its file before a fork, and opens it again when it is next used.
"""

import os
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Protocol
from weakref import WeakSet

from migrator.core.errors import StoreError


class FileUser(Protocol):
    path: Path
    pid: int
    in_use: threading.RLock

    @property
    def is_open(self) -> bool: ...

    def close_file(self) -> None: ...


_users: WeakSet[FileUser] = WeakSet()
_held = ExitStack()
"""The locks that are held across a fork."""
_lock = threading.Lock()


def register(user: FileUser) -> None:
    """Raises StoreError if the file was open across a fork that Python did not announce, as one in C can be."""
    with _lock:
        if any(other.pid != user.pid and other.path == user.path for other in _users):
            raise StoreError(
                f"The store at {user.path} was open when this process was forked, so SQLite cannot lock it.",
                hint="Connect only after the fork. With uWSGI, set `lazy-apps`.",
            )
        _users.add(user)


def forget(user: FileUser) -> None:
    with _lock:
        _users.discard(user)


def _close_all() -> None:
    _lock.acquire()
    _held.callback(_lock.release)
    for user in list(_users):
        _held.enter_context(user.in_use)
        user.close_file()


def _go_on() -> None:
    _held.pop_all().close()


def _start_afresh() -> None:
    """Forgets the parent's connections, but for any that a fork in C has left open."""
    for user in list(_users):
        if not user.is_open:
            _users.discard(user)
    _go_on()


os.register_at_fork(before=_close_all, after_in_parent=_go_on, after_in_child=_start_afresh)
