"""Shows a run's audit log."""

from textual.app import ComposeResult

from migrator.core.audit import Event
from migrator.tui.live_run import LiveRun
from migrator.tui.render import runs
from migrator.tui.render.columns import Column
from migrator.tui.render.rows import row
from migrator.tui.render.text import joined
from migrator.tui.screens.run_base import RunAwareScreen
from migrator.tui.widgets.table import Table
from migrator.tui.widgets.text_grid import TextGrid

_COLUMNS = (Column("TIME"), Column("SUBJECT"), Column("EVENT"), Column("DETAIL"))


class LogScreen(RunAwareScreen[LiveRun]):
    """The log screen lists a run's events, with the selected one in full below the list."""

    AUTO_FOCUS = "#log"
    KEY_BAR = ("filter", "diff", "snapshot")
    OPENED_BY = "log"
    FILTERS_BY = "session, event, person or detail"

    def __init__(self, live_run: LiveRun) -> None:
        super().__init__(live_run)
        self.table = Table[int, Event]("Events", _COLUMNS, runs.event_cells, id="log")
        self._selected_event = TextGrid.framed("Event")

    def compose_body(self) -> ComposeResult:
        return self.table, self._selected_event

    def on_mount(self) -> None:
        self._keys_poll = self.start_poll(self._read_keys, 1)
        self._rows_poll = self.start_poll(self._read_rows)

    async def _read_keys(self) -> None:
        """List the matching events. The cursor follows new ones only while it is on the last."""
        numbers = await self.app.queries.event_numbers(self.live_run.run.id, self.filter_bar.value)
        following = self.table.cursor >= len(self.table.keys) - 1
        self.table.set_keys(numbers, "No event matches.")
        if following:
            self.table.action_bottom()

    async def _read_rows(self) -> None:
        self.table.set_rows(await self.app.queries.events(self.table.wanted_keys))

    def on_table_scrolled(self) -> None:
        self._rows_poll.wake()

    def on_table_moved(self) -> None:
        self.redraw()

    @property
    def selected_id(self) -> str | None:
        if event := self.table.selected:
            return event.session_id
        return None

    def draw(self) -> None:
        if self._keys_poll.read_at is None:
            self.table.set_keys((), self.placeholder)
        event = self.table.selected
        count = f"{len(self.table.keys):,}" if self._keys_poll.read_at else None
        self.table.set_titles(joined("Events", count))
        self._selected_event.display = bool(self.table.keys)
        if event:
            _, subject, kind, detail = runs.event_cells(event, as_stored=True)
            self._selected_event.set_titles(joined(subject, kind))
            self._selected_event.show([row(detail)])
        else:
            self._selected_event.set_titles("Event")
            self._selected_event.show(())

    def allows(self, action: str) -> bool:
        """Turn off the keys that change the selected session, since the cursor can move by itself here."""
        return action not in ("undo", "decide") and super().allows(action)

    def why_not(self, action: str) -> str:
        if action in ("undo", "decide"):
            return "The cursor moves by itself in the log, so that key is off. Open the session first."
        return super().why_not(action)
