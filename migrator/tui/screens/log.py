"""A run's audit log."""

from textual.app import ComposeResult

from migrator.core.runs import Event
from migrator.tui.live_run import Feed
from migrator.tui.render import runs
from migrator.tui.render.columns import Column
from migrator.tui.render.rows import row
from migrator.tui.render.text import joined
from migrator.tui.screens.run_base import InRun
from migrator.tui.widgets.table import Table
from migrator.tui.widgets.text_grid import Sheet

_COLUMNS = (Column("TIME"), Column("SUBJECT"), Column("EVENT"), Column("DETAIL"))


class LogScreen(InRun[Feed]):
    AUTO_FOCUS = "#log"
    OFFERS = ("filter", "diff", "snapshot")
    OWN_KEY = "log"
    FILTERS_BY = "session, event, person or detail"

    def __init__(self, feed: Feed) -> None:
        super().__init__(feed)
        self.table = Table[int, Event]("Events", _COLUMNS, runs.event_cells, id="log")
        self._whole = Sheet.framed("Event")

    def body(self) -> ComposeResult:
        return self.table, self._whole

    def on_mount(self) -> None:
        self.poll(self._list, 1)
        self._paging = self.poll(self._page)

    async def _list(self) -> None:
        """It follows new events only while the cursor is on the last."""
        numbers = await self.app.queries.event_numbers(self.feed.run.id, self.filter.value)
        following = self.table.cursor >= len(self.table.keys) - 1
        self.table.list_keys(numbers, "No event matches.")
        if following:
            self.table.action_bottom()

    async def _page(self) -> None:
        self.table.fill(await self.app.queries.events(self.table.wanted))

    def on_table_scrolled(self) -> None:
        self._paging.wake()

    def on_table_moved(self) -> None:
        self.redraw()

    @property
    def selected_id(self) -> str | None:
        return self.table.selected.session_id if self.table.selected else None

    def draw(self) -> None:
        event = self.table.selected
        self.table.entitle(joined("Events", f"{len(self.table.keys):,}"))
        self._whole.show([row(joined(*runs.event_cells(event)[1:]))] if event else ())

    def allows(self, action: str) -> bool:
        """The cursor may be moving by itself here, so no key that changes a session goes by it."""
        return action not in ("undo", "decide") and super().allows(action)
