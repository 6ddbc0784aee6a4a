"""Restores a session from its snapshot, from the session screen."""

from migrator.api.sessions import Sessions
from migrator.core.errors import MigratorError, StoreError
from migrator.core.snapshots import Snapshot
from migrator.tui.commands import CommandSender
from migrator.tui.render.rows import fact
from migrator.tui.render.snapshots import taken_at
from migrator.tui.render.text import joined, line
from migrator.tui.screens.confirm_dialog import ConfirmDialog


def confirm_restore(commands: CommandSender, sessions: Sessions, snapshot: Snapshot) -> ConfirmDialog:
    return ConfirmDialog(
        "Restore from the snapshot?",
        [
            fact("Session", line(snapshot.session_id, "bold")),
            fact("Snapshot", joined(taken_at(snapshot), snapshot.run_id and f"taken by {snapshot.run_id}")),
        ],
        {"restore": "Make a new session from the snapshot. This session does not change."},
        lambda _, reason: commands.send(_restore(sessions, snapshot, reason)),
    )


async def _restore(sessions: Sessions, snapshot: Snapshot, reason: str) -> str:
    try:
        view = await sessions.snapshot(snapshot.session_id, snapshot.id)
        restored = await sessions.restore(view, reason=reason)
    except MigratorError as error:
        # A store that fails may have committed first.
        outcome = "is not confirmed" if isinstance(error, StoreError) else "failed"
        raise MigratorError(f"The restore {outcome}. {error}", hint=error.hint) from error
    if restored.file:
        return (
            f"No session was created, since {restored.why}. The exact copy is in {restored.file.absolute()}."
        )
    return f"Restored as the new session {restored.session_id}."
