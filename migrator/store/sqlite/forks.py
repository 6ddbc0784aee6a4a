"""Keeps SQLite connections from crossing a fork.

A child inherits SQLite's record of the locks that its parent has, but not the locks. Even a new connection of the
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
    """A connection to a SQLite file, which must close that file before a fork."""

    path: Path
    pid: int
    in_use: threading.RLock

    @property
    def is_open(self) -> bool: ...

    def close_file(self) -> None: ...


_users: WeakSet[FileUser] = WeakSet()
_fork_locks = ExitStack()
"""The locks that are taken just before a fork, and released just after it."""
_lock = threading.Lock()


def register(user: FileUser) -> None:
    """Makes the connection close its file before each fork.

    Raises StoreError if the file was open during a fork that Python was not told of, as can happen with a fork in
    C.
    """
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
    """Closes every connection's file, and keeps it from being opened again until the fork is over."""
    _lock.acquire()
    _fork_locks.callback(_lock.release)
    for user in list(_users):
        _fork_locks.enter_context(user.in_use)
        user.close_file()


def _release_fork_locks() -> None:
    _fork_locks.pop_all().close()


def _reset_in_child() -> None:
    """Forgets the parent's connections, except any that a fork in C has left open."""
    for user in list(_users):
        if not user.is_open:
            _users.discard(user)
    _release_fork_locks()


os.register_at_fork(before=_close_all, after_in_parent=_release_fork_locks, after_in_child=_reset_in_child)
