"""Restores a session from its snapshot, from the session screen."""

from datetime import datetime

from migrator.api.sessions import Sessions
from migrator.core.snapshots import Snapshot
from migrator.tui.commands import CommandSender
from migrator.tui.render.rows import fact
from migrator.tui.render.text import joined, line
from migrator.tui.screens.confirm_dialog import ConfirmDialog


def confirm_restore(commands: CommandSender, sessions: Sessions, snapshot: Snapshot) -> ConfirmDialog:
    taken = datetime.fromtimestamp(snapshot.taken_at).strftime("%Y-%m-%d %H:%M:%S")
    return ConfirmDialog(
        "Restore from the snapshot?",
        [
            fact("Session", line(snapshot.session_id, "bold")),
            fact("Snapshot", joined(taken, snapshot.run_id)),
        ],
        {"restore": "It makes a new session, as this one was then. This one keeps every turn."},
        lambda _, reason: commands.send(_restore(sessions, snapshot, reason)),
    )


async def _restore(sessions: Sessions, snapshot: Snapshot, reason: str) -> str:
    view = await sessions.snapshot(snapshot.session_id, snapshot.id)
    restored = await sessions.restore(view, reason=reason)
    if restored.file:
        return (
            f"No session was created, since {restored.why}. The exact copy is in {restored.file.absolute()}."
        )
    return f"Restored as the new session {restored.session_id}."
