"""Says, before a run starts, what would keep its watches from judging."""

from collections.abc import Iterator, Mapping

from migrator.core.errors import InputError
from migrator.core.runbook import Runbook
from migrator.core.signals import BUILT_IN_SIGNALS
from migrator.core.steps import Migrate, Watch
from migrator.rollout.canary.comparisons import share_changes
from migrator.store import Tx
from migrator.text import plural


def require_known_signals(tx: Tx, runbook: Runbook) -> None:
    """Raises InputError if one of the runbook's signals is not built in, and the app has never sent it."""
    if not runbook.signals:
        return
    known = list(dict.fromkeys([*BUILT_IN_SIGNALS, *tx.live_turns.signal_names(runbook.target)]))
    for name in runbook.signals:
        if name not in known:
            raise InputError(
                f"Target `{runbook.target}` has never had a signal `{name}`.",
                hint=f"The known signals are: {', '.join(known)}.",
            )


def watch_notes(runbook: Runbook, waves: Mapping[int, range]) -> Iterator[str]:
    """Yields a note for each watch that waits for more sessions than can be on the change by then."""
    for index, step in enumerate(runbook.steps):
        if not isinstance(step, Watch) or not step.sessions:
            continue
        changes = [earlier for earlier in share_changes(runbook) if earlier < index]
        if not all(isinstance(runbook.steps[earlier], Migrate) for earlier in changes):
            continue  # New sessions can make up any number.
        moved = sum(len(waves[earlier]) for earlier in changes)
        if moved < step.sessions:
            wanted = plural(step.sessions, "session")
            yield f"Step {index + 1} waits for {wanted}, but only {moved:,} will have moved, so it will hold."
