"""Starts migrator commands in the background, so that they outlive the terminal."""

import asyncio
import os
import subprocess
import sys
import threading
import time
from collections import defaultdict
from pathlib import Path

from migrator.api.resources import Resources
from migrator.core.errors import StoreError
from migrator.rollout import driver_lease
from migrator.store import Tx, sqlite_path

_DRIVER_START_SECONDS = 30
_DRIVER_POLL_SECONDS = 0.05

_started: defaultdict[str, list[subprocess.Popen[bytes]]] = defaultdict(list)
"""The background processes that this process has started, by the address of their store."""


def log_path(resources: Resources) -> Path:
    """Returns the file that background processes log to: beside a SQLite store, or else beside the config."""
    store = sqlite_path(resources.store_url)
    folder = store.parent if store else resources.config.folder
    return folder / "migrator.log"


def detach(resources: Resources, *arguments: str) -> subprocess.Popen[bytes]:
    """Starts `migrator ARGUMENTS` in the background, with the same store and config."""
    environment = {**os.environ, "MIGRATOR_STORE": resources.store_url}
    if resources.config.path:
        environment["MIGRATOR_CONFIG"] = str(resources.config.path)
    # -P keeps Python from importing a module from the working directory.
    command = [sys.executable, "-P", "-m", "migrator", *arguments]
    try:
        descriptor = os.open(log_path(resources), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        with os.fdopen(descriptor, "ab") as log:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment,
                start_new_session=True,
            )
    except OSError as error:
        raise StoreError(f"A background process could not be started: {error.strerror}.") from error
    # Unless something waits for it, it stays a zombie for as long as the console is open.
    threading.Thread(target=process.wait, daemon=True).start()
    _started[resources.store_url].append(process)
    return process


def end_detached(resources: Resources) -> None:
    """Kills every background process that this one has started on a store that is about to be deleted."""
    for process in _started.pop(resources.store_url, ()):
        process.kill()
        process.wait()


async def ensure_background_driver(resources: Resources, run_id: str) -> None:
    """Starts a background driver if the run needs one and has none, and waits until it has taken the lease."""
    if resources.read_only or not await resources.read(_needs_driver, run_id):
        return
    process = detach(resources, "drive", run_id)
    deadline = time.monotonic() + _DRIVER_START_SECONDS
    while True:
        # Asked before the store is, since a driver may finish the whole run and exit between the two.
        has_exited = process.poll() is not None
        if not await resources.read(_needs_driver, run_id):
            return
        if has_exited or time.monotonic() > deadline:
            hint = f"See {log_path(resources)}, or try `migrator resume {run_id} --foreground`."
            raise StoreError(f"The driver for run {run_id} did not start.", hint=hint)
        await asyncio.sleep(_DRIVER_POLL_SECONDS)


def _needs_driver(tx: Tx, run_id: str) -> bool:
    return tx.runs.record(run_id).status.needs_driver and not driver_lease.is_alive(
        tx.leases.get(run_id), tx.now
    )
