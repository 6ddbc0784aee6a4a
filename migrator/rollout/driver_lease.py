"""Lets one driver at a time work on a run. The lease only saves effort: every write is safe without it."""

import os
import socket
from pathlib import Path

from migrator.core.audit import DRIVER
from migrator.core.runs import Lease
from migrator.store import Tx

LEASE_SECONDS = 15.0


def is_alive(lease: Lease | None, now: float) -> bool:
    """Returns whether a driver still has the lease. If that driver is on this host, its process must be running."""
    if lease is None or lease.expires_at <= now:
        return False
    return lease.host != socket.gethostname() or _is_process_running(lease.pid)


def _is_process_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
        # A killed process that nobody has reaped still answers to its id. Its state is Z, for zombie.
        _, _, after_name = Path(f"/proc/{pid}/stat").read_text().rpartition(")")
        return after_name.split()[0] != "Z"
    except ProcessLookupError:
        return False
    except OSError:
        return True


def claim(tx: Tx, run_id: str, driver: str) -> bool:
    """Takes the lease or renews it. Returns False if another driver has it."""
    current = tx.leases.get(run_id)
    now = tx.now
    ours = current is not None and current.driver == driver
    if not ours and is_alive(current, now):
        return False
    lease = Lease(driver, socket.gethostname(), os.getpid(), now, now + LEASE_SECONDS)
    tx.leases.put(run_id, lease)
    if not ours:
        verb = "took over" if current else "started"
        tx.events.add(now, "driver", DRIVER, f"{verb} on {lease.host}, process {lease.pid}", run_id)
    return True
