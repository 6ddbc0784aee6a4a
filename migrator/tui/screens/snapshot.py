"""A session's snapshot: its validation, its summary and its exact copy."""

from textual.app import ComposeResult
from textual.containers import Container

from migrator.tui.live_run import Feed
from migrator.tui.render import snapshots, transcripts
from migrator.tui.render.rows import Row, note, section
from migrator.tui.render.text import joined
from migrator.tui.screens.run_base import InRun
from migrator.tui.widgets.scroll_pane import Pane


class SnapshotScreen(InRun[Feed | None]):
    AUTO_FOCUS = "#snapshot"
    OFFERS = ("decide", "diff", "undo", "next_pane")
    OWN_KEY = "snapshot"

    def __init__(self, feed: Feed | None, session_id: str) -> None:
        super().__init__(feed, session_id)
        self._left, self._right = Pane(id="snapshot"), Pane("Exact copy", id="copy")
        self._left.entitle(joined("Snapshot", session_id))
        self._shown: str | None = None
        self._about: list[Row] = []
        self._copy: list[Row] = []

    def body(self) -> ComposeResult:
        yield Container(self._left, self._right, classes="split")

    def on_mount(self) -> None:
        self.poll(self._read, 1)

    async def _read(self) -> None:
        """In a run it is that run's snapshot, and never another's. A retry replaces it."""
        feed, session_id = self.feed, self.selected_id or ""
        fleet = self.app.migrator.sessions(feed.run.target if feed else self.app.target)
        if feed:
            move = await self.app.migrator.runs.move(feed.run.id, session_id)
            wanted = move.snapshot_id if move else None
        else:
            wanted = next((snapshot.id for snapshot in await fleet.snapshots(session_id)), None)
        if wanted is None:
            self._about = [note("It has no snapshot yet. A run takes one just before it moves a session.")]
        elif wanted != self._shown:
            view = await fleet.snapshot(session_id, wanted)
            self._about = list(snapshots.whole(view))
            self._copy = list(transcripts.conversation(view.exact.transcript))
            self._shown = wanted

    def draw(self) -> None:
        self._left.show([*self._about, *section("Exact copy", () if self.wide else self._copy)])
        self._right.show(self._copy)

    def allows(self, action: str) -> bool:
        return self.wide if action == "next_pane" else super().allows(action)
