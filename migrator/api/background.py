"""Starts a migrator command that outlives its terminal."""

import os
import subprocess
import sys
import threading
from collections import defaultdict
from pathlib import Path

from migrator.api.resources import Resources
from migrator.core.errors import StoreError
from migrator.store import sqlite_path

_started: defaultdict[str, list[subprocess.Popen[bytes]]] = defaultdict(list)
"""By store."""


def log_path(resources: Resources) -> Path:
    store = sqlite_path(resources.store_url)
    return (store.parent if store else resources.config.folder) / "migrator.log"


def detach(resources: Resources, *arguments: str) -> subprocess.Popen[bytes]:
    environment = {**os.environ, "MIGRATOR_STORE": resources.store_url}
    if resources.config.path:
        environment["MIGRATOR_CONFIG"] = str(resources.config.path)
    try:
        with os.fdopen(
            os.open(log_path(resources), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab"
        ) as log:
            process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "migrator",
                    *arguments,
                ],  # -P: no module from the working directory
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment,
                start_new_session=True,
            )
    except OSError as error:
        raise StoreError(f"A background process could not be started: {error.strerror}.") from error
    threading.Thread(target=process.wait, daemon=True).start()  # so that it leaves no zombie behind a console
    _started[resources.store_url].append(process)
    return process


def end_detached(resources: Resources) -> None:
    """Kills all that this process has started on a store, for when that store is about to be deleted."""
    for process in _started.pop(resources.store_url, ()):
        process.kill()
        process.wait()
