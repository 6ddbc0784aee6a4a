"""A run as it happens."""

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from migrator.core.holds import Hold
from migrator.tui import keys
from migrator.tui.live_run import Feed
from migrator.tui.render import moves, runs
from migrator.tui.render.banners import Advice
from migrator.tui.render.columns import ID_WIDTH
from migrator.tui.render.rows import row
from migrator.tui.render.text import joined, line
from migrator.tui.screens.run_base import InRun
from migrator.tui.widgets.table import Table
from migrator.tui.widgets.text_grid import Sheet
from migrator.views.runs import MoveDetail, MoveRow


class RunScreen(InRun[Feed]):
    BINDINGS = keys.bind("needs_me")
    AUTO_FOCUS = "#moves"
    OFFERS = (
        "decide",
        "continue",
        "diff",
        "snapshot",
        "pause",
        "needs_me",
        "filter",
        "open",
        "review",
        "undo",
        "log",
        "result",
    )
    FILTERS_BY = "id, state or note"

    def __init__(self, feed: Feed) -> None:
        super().__init__(feed)
        self.table = Table[int, MoveRow](
            "Sessions", moves.COLUMNS, lambda row: moves.cells(row, feed.run), id="moves"
        )
        self._needy = False
        self._evidence: MoveDetail | None = None
        self._strip, self._card = Sheet(id="steps"), Sheet(id="card", classes="framed")
        self._checklist, self._gate, self._limits, self._events = (
            Sheet.framed(title) for title in ("Runbook", "Gate", "Limits", "Events")
        )

    def body(self) -> ComposeResult:
        side = Vertical(self._checklist, self._gate, self._limits, id="side")
        return self._strip, Horizontal(side, Vertical(self.table, self._card)), self._events

    def on_mount(self) -> None:
        for poll in self.feed.polls:  # for the screens above this one too
            self.run_worker(poll.run(self.app.queries, lambda: True, self.app.redraw))
        self._listing = self.poll(self._list, 0.5)
        self._paging = self.poll(self._page, 0.5)
        self._looking = self.poll(self._look, 1)

    async def _list(self) -> None:
        text, needy = self.filter.value, self._needy
        if text or needy:
            positions = await self.app.queries.positions(self.feed.run.id, text, needy=needy)
            self.table.list_keys(positions, "No session matches." if text else "No session needs you.")
        else:
            self.table.list_keys(range(self.feed.pulse.size), "The run has no sessions.")

    async def _page(self) -> None:
        self.table.fill(await self.app.queries.moves(self.feed.run.id, self.table.wanted))

    async def _look(self) -> None:
        session_id = self.selected_id
        self._evidence = await self.app.queries.evidence(self.feed.run.id, session_id) if session_id else None

    def on_table_scrolled(self) -> None:
        self._paging.wake()

    def on_table_moved(self) -> None:
        self._looking.wake_soon()

    @property
    def selected_id(self) -> str | None:
        return self.table.selected.move.session_id if self.table.selected else None

    @property
    def hold(self) -> Hold | None:
        return super().hold or next((hold for hold in self.feed.holds if hold.kind.decisions), None)

    def advice(self) -> Advice | None:
        return self.run_advice()

    def draw(self) -> None:
        feed, now = self.feed, self.feed.pulse.read_at
        self._strip.show([runs.step_strip(feed.run)])
        self._limits.show(runs.limits(feed.run, now))
        if feed.view and feed.figures:
            self._checklist.show(runs.checklist(feed.view, feed.figures))
            self._gate.show(runs.gate(feed.view, feed.figures))
            self._gate.entitle(runs.gate_title(feed.view))
        latest = feed.pulse.events[-max(1, self._events.size.height) :]
        self._events.show(row(*runs.event_cells(e), widths=(9, ID_WIDTH + 1, 13), wrap=False) for e in latest)
        self._draw_sessions()
        if (
            self.is_active
            and not self.typing
            and not feed.run.status.open
            and feed.run.status is not feed.acknowledged
        ):
            feed.acknowledged = feed.run.status
            self.app.call_later(self.app.routes.result, feed)

    def _draw_sessions(self) -> None:
        listed, size, view = len(self.table.keys), self.feed.pulse.size, self.feed.current_view
        count = f"{size:,}" if listed == size else f"{listed:,} of {size:,}"
        self.table.entitle(
            joined("Needs you" if self._needy else "Sessions", count), runs.states(view) if view else None
        )
        evidence = self._evidence
        self._card.entitle(line(evidence.row.move.session_id if evidence else "Session"))
        self._card.show(moves.card(evidence, self.feed.run, self.feed.pulse.read_at) if evidence else ())

    def allows(self, action: str) -> bool:
        if action == "diff":
            return bool(self.table.selected and self.table.selected.check)
        return self.selected_id is not None if action == "open" else super().allows(action)

    def label(self, action: str) -> str:
        return {"back": "show all" if self._needy else "home"}.get(action) or super().label(action)

    def action_needs_me(self) -> None:
        self._needy = not self._needy
        self._listing.wake()

    async def open_selected(self) -> None:
        await self.app.routes.session(self.feed, self.selected_id or "")

    async def leave(self) -> None:
        if self._needy:
            self.action_needs_me()
        else:
            await self.app.routes.home()
