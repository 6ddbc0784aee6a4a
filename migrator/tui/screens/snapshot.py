"""Shows a session's snapshot."""

from textual.app import ComposeResult
from textual.containers import Container

from migrator.core.snapshots import SnapshotPurpose
from migrator.tui.live_run import LiveRun
from migrator.tui.render import snapshots, transcripts
from migrator.tui.render.rows import Row, note, section
from migrator.tui.render.text import joined
from migrator.tui.screens.run_base import RunAwareScreen
from migrator.tui.widgets.scroll_pane import ScrollPane


class SnapshotScreen(RunAwareScreen[LiveRun | None]):
    """The snapshot screen has the snapshot's validation and summary on the left, and its exact copy on the right."""

    AUTO_FOCUS = "#snapshot"
    KEY_BAR = ("decide", "diff", "undo", "next_pane")
    OPENED_BY = "snapshot"

    def __init__(self, live_run: LiveRun | None, session_id: str) -> None:
        super().__init__(live_run, session_id)
        self._left = ScrollPane(id="snapshot")
        self._right = ScrollPane("Exact copy", id="copy")
        self._left.set_titles(joined("Snapshot", session_id))
        self._shown_id: str | None = None
        self._summary_rows: list[Row] = []
        self._copy_rows: list[Row] = []

    def compose_body(self) -> ComposeResult:
        yield Container(self._left, self._right, classes="split")

    def on_mount(self) -> None:
        self.start_poll(self._read, 1)

    async def _find_snapshot_id(self, session_id: str) -> str | None:
        """Return the id of the snapshot that this run took or, outside a run, of the one that a restore would use.

        A run never shows another run's snapshot. The id changes if the snapshot is retried.
        """
        if self.live_run:
            move = await self.app.migrator.runs.move(self.live_run.run.id, session_id)
            return move.snapshot_id if move else None
        stored = await self.app.migrator.sessions(self.target).snapshots(session_id)
        restorable = [snapshot for snapshot in stored if snapshot.purpose is not SnapshotPurpose.ROLLBACK]
        return next((snapshot.id for snapshot in restorable or stored), None)

    async def _read(self) -> None:
        session_id = self.selected_id or ""
        sessions = self.app.migrator.sessions(self.target)
        snapshot_id = await self._find_snapshot_id(session_id)
        if snapshot_id is None:
            self._summary_rows = [
                note("It has no snapshot yet. A run takes one just before it moves a session.")
            ]
        elif snapshot_id != self._shown_id:
            view = await sessions.snapshot(session_id, snapshot_id)
            self._summary_rows = list(snapshots.snapshot_rows(view))
            self._copy_rows = list(transcripts.conversation_rows(view.exact.transcript, numbered=True))
            self._shown_id = snapshot_id

    def draw(self) -> None:
        if self.wide:
            self._left.show(self._summary_rows)
        else:
            self._left.show([*self._summary_rows, *section("Exact copy", self._copy_rows)])
        self._right.show(self._copy_rows)

    def allows(self, action: str) -> bool:
        if action == "next_pane":
            return self.wide
        return super().allows(action)
