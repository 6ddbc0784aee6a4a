"""One driver at a time. The lease saves effort only: every write is safe without it."""

import os
import socket
from pathlib import Path

from migrator.core.runs import DRIVER, Lease
from migrator.store import Tx

LEASE_SECONDS = 15.0


def alive(lease: Lease | None, now: float) -> bool:
    if lease is None or lease.expires_at <= now:
        return False
    return lease.host != socket.gethostname() or _running(lease.pid)


def _running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
        # A killed process that nobody has reaped still answers to its id.
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except ProcessLookupError:
        return False
    except OSError:
        return True


def claim(tx: Tx, run_id: str, driver: str) -> bool:
    """Takes the lease or renews it. False if another driver has it."""
    held, now = tx.leases.get(run_id), tx.now
    ours = held is not None and held.driver == driver
    if not ours and alive(held, now):
        return False
    lease = Lease(driver, socket.gethostname(), os.getpid(), now, now + LEASE_SECONDS)
    tx.leases.put(run_id, lease)
    if not ours:
        verb = "took over" if held else "started"
        tx.events.add(now, "driver", DRIVER, f"{verb} on {lease.host}, process {lease.pid}", run_id)
    return True
