"""Holds a run when its source has turns that the hook never saw, since some replica of the app then ignores pins."""

from collections.abc import Mapping

from migrator.core.holds import HoldKind
from migrator.core.runs import Run
from migrator.store import Tx
from migrator.text import plural


def describe_unhooked(unhooked: Mapping[str, int]) -> str:
    """Returns the warning about unhooked turns, given how many of them each session has."""
    turns = plural(sum(unhooked.values()), "turn")
    sessions = plural(len(unhooked), "session")
    return (
        f"The hook never saw {turns} of {sessions}, such as {next(iter(unhooked))}: a replica is unhooked."
        " Once every replica has the hook, `migrator adopt` starts the count afresh."
    )


def hold_if_unhooked(tx: Tx, run: Run, unhooked: Mapping[str, int]) -> bool:
    """Opens a hold for unhooked turns, and returns whether it did. It does so only in production, once in a run."""
    due = unhooked and run.migration.production and run.status.open
    if not due or tx.holds.ever_opened(run.id, HoldKind.UNHOOKED):
        return False
    tx.holds.add(tx.now, run, HoldKind.UNHOOKED, describe_unhooked(unhooked))
    return True
