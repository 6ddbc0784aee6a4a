"""Shows a run as it happens."""

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from migrator.core.holds import Hold
from migrator.core.moves import UNAPPLIED, MoveState
from migrator.core.steps import Watch
from migrator.tui import keys
from migrator.tui.live_run import LiveRun
from migrator.tui.render import gates, moves, runs, signals
from migrator.tui.render.banners import BannerMessage
from migrator.tui.render.columns import ID_WIDTH
from migrator.tui.render.rows import BLANK, note, row
from migrator.tui.render.text import joined, line
from migrator.tui.screens.run_base import RunAwareScreen
from migrator.tui.widgets.safety_panel import SafetyPanel
from migrator.tui.widgets.table import Table
from migrator.tui.widgets.text_grid import TextGrid
from migrator.views.runs import MoveDetail, MoveRow
from migrator.views.sorting import SortOrder

_FEWEST_SIGNAL_LINES = 5
_WIDTH_FOR_WIDE_BARS = 140
_LINES_FOR_THE_REST = 42
"""The signals get more lines only from what a screen has beyond these."""


class RunScreen(RunAwareScreen[LiveRun]):
    """The run screen is a run's main screen. It leads with whether the change is safe, and then has the detail."""

    BINDINGS = keys.bind("needs_me", "sort", "reverse_sort")
    AUTO_FOCUS = "#moves"
    KEY_BAR = (
        "review",
        "decide",
        "edit",
        "continue",
        "pause",
        "diff",
        "snapshot",
        "needs_me",
        "filter",
        "open",
        "undo",
        "sort",
        "log",
        "result",
    )
    FILTERS_BY = "id, state or note"

    def __init__(self, live_run: LiveRun) -> None:
        super().__init__(live_run)
        self.table = Table[int, MoveRow](
            "Sessions",
            moves.MOVE_COLUMNS,
            lambda row: moves.move_cells(row, live_run.run),
            id="moves",
            sortable=True,
        )
        self._needs_me_only = False
        self._listed_in: SortOrder | None = None
        self._selected_detail: MoveDetail | None = None
        self._landed_at: int | None = 0
        """The row that the cursor was put on, or None once the operator has moved it."""
        self._safety = SafetyPanel()
        self._step_strip = TextGrid(id="steps")
        self._card = TextGrid(id="card", classes="framed")
        self._checklist = TextGrid.framed("Runbook")
        self._gate = TextGrid.framed("Gate")
        self._signals = TextGrid.framed("Signals")
        self._signals.display = False
        self._limits = TextGrid.framed("Limits")
        self._events = TextGrid.framed("Events")

    def compose_body(self) -> ComposeResult:
        side = Vertical(self._checklist, self._gate, self._limits, id="side")
        return (
            self._safety,
            self._step_strip,
            Horizontal(side, Vertical(self._signals, self.table, self._card)),
            self._events,
        )

    def on_mount(self) -> None:
        for poll in self.live_run.polls:  # these also keep the screens above this one up to date
            self.run_worker(poll.run(self.app.queries, lambda: True, self.app.redraw))
        self._keys_poll = self.start_poll(self._read_keys, 0.5)
        self._rows_poll = self.start_poll(self._read_rows, 0.5)
        self._detail_poll = self.start_poll(self._read_detail, 1)
        self.start_poll(self._land_cursor, 0.25)

    async def _read_keys(self) -> None:
        text = self.filter_bar.value
        order = self.table.order
        if text or self._needs_me_only or order:
            positions = await self.app.queries.move_positions(
                self.live_run.run.id, text, needy=self._needs_me_only, order=order
            )
            empty_text = (
                "No session needs you." if self._needs_me_only and not text else "No session matches."
            )
            self.table.set_keys(positions, empty_text, keep_order=bool(order) and order == self._listed_in)
        else:
            self.table.set_keys(range(self.live_run.header.size), "The run has no sessions.")
        self._listed_in = order

    async def _land_cursor(self) -> None:
        """Until somebody moves the cursor, take it from a session that needs nobody to the one that most does."""
        view = self.live_run.view
        if view is None or self._landed_at is None:
            return
        if self.selected_id and self.selected_id in view.urgent_sessions():
            return
        session_id = next(view.urgent_sessions(), None)
        move = await self.app.migrator.runs.move(view.run.id, session_id) if session_id else None
        if move and move.position in self.table.keys and self._landed_at is not None:
            self._landed_at = self.table.keys.index(move.position)
            self.table.move_to(self._landed_at)

    async def _read_rows(self) -> None:
        self.table.set_rows(await self.app.queries.moves(self.live_run.run.id, self.table.wanted_keys))

    async def _read_detail(self) -> None:
        if session_id := self.selected_id:
            self._selected_detail = await self.app.queries.move_detail(self.live_run.run.id, session_id)
        else:
            self._selected_detail = None

    def on_table_sorted(self) -> None:
        self._keys_poll.wake()

    def on_table_scrolled(self) -> None:
        self._rows_poll.wake()

    def on_table_moved(self) -> None:
        if self.table.cursor != self._landed_at:
            self._landed_at = None
        self._detail_poll.wake_soon()

    @property
    def selected_id(self) -> str | None:
        if selected := self.table.selected:
            return selected.move.session_id
        return None

    @property
    def hold_to_decide(self) -> Hold | None:
        """Fall back on any hold that can be decided, so that the decide key works wherever the cursor is."""
        decidable = (hold for hold in self.live_run.holds if hold.kind.decisions)
        return super().hold_to_decide or next(decidable, None)

    def banner_message(self) -> BannerMessage | None:
        return self.run_banner()

    def draw(self) -> None:
        live_run = self.live_run
        self._safety.show_run(live_run.view, self.placeholder, short=self.has_class("-short"))
        if self._keys_poll.read_at is None:
            self.table.set_keys((), self.placeholder)
        self._step_strip.show([runs.step_strip(live_run.run)])
        self._limits.show(runs.limit_rows(live_run.run, live_run.header.read_at))
        if live_run.view and live_run.charts:
            self._checklist.show(runs.checklist_rows(live_run.view, live_run.charts))
            self._gate.show(gates.gate_rows(live_run.view, live_run.charts))
            self._gate.set_titles(gates.gate_title(live_run.view))
        else:
            self._checklist.show([note(self.placeholder)])
            self._gate.show([note(self.placeholder)])
        self._draw_signals()
        self._draw_events()
        self._draw_table_titles()
        self._draw_card()
        self._open_result_if_just_ended()

    def _draw_signals(self) -> None:
        """Draw the signals of a run that has a watch. A short screen has no room for them until there are some."""
        if self.live_run.view is None:
            return
        found = self.live_run.view.signals
        short = self.has_class("-short")
        expected = any(isinstance(step, Watch) for step in self.live_run.run.runbook.steps)
        self._signals.display = bool(found.watches or found.metrics) or (expected and not short)
        # During a watch the signals matter more than one session does.
        watching = isinstance(self.live_run.run.current, Watch)
        if short and not (watching or found.concerns):
            self._signals.display = False
        self._card.display = not (short and self._signals.display)
        self._signals.set_titles(signals.panel_title(found), signals.panel_subtitle(found))
        most = max(_FEWEST_SIGNAL_LINES, self.size.height - _LINES_FOR_THE_REST)
        rows = signals.panel_rows(found, most)
        if found.watches:
            charts = signals.chart_rows(
                found.comparisons[-1],
                most=1 if short else 4,
                wide=self.app.size.width >= _WIDTH_FOR_WIDE_BARS,
            )
            rows += [BLANK, *charts] if charts and not short else charts
        self._signals.show(rows)

    def _draw_events(self) -> None:
        latest = self.live_run.header.events[-max(1, self._events.size.height) :]
        widths = (9, ID_WIDTH + 1, len("rollback cancelled") + 1)
        self._events.show(row(*runs.event_cells(event), widths=widths, wrap=False) for event in latest)

    def _draw_table_titles(self) -> None:
        listed = len(self.table.keys)
        count = f"{listed:,}"
        if listed != self.live_run.header.size:
            count += f" of {self.live_run.header.size:,}"
        title = joined("Needs you" if self._needs_me_only else "Sessions", count)
        view = self.live_run.current_view
        self.table.set_titles(title, runs.state_counts_line(view) if view else None)

    def _draw_card(self) -> None:
        if detail := self._selected_detail:
            self._card.set_titles(line(detail.row.move.session_id))
            self._card.show(moves.card_rows(detail, self.live_run.run, self.live_run.header.read_at))
        else:
            self._card.set_titles("Session")
            self._card.show([note(self.placeholder)])

    def _open_result_if_just_ended(self) -> None:
        """Open the result screen once when the run ends, unless the operator is typing or on another screen."""
        status = self.live_run.run.status
        just_ended = not status.open and status is not self.live_run.seen_status
        if just_ended and self.is_active and not self.typing:
            self.live_run.seen_status = status
            self.app.call_later(self.app.navigator.open_result, self.live_run)

    def allows(self, action: str) -> bool:
        match action:
            case "diff":
                return bool(self.table.selected and self.table.selected.check)
            case "open":
                return self.selected_id is not None
            case "undo" if self._why_not_this_session():
                return False
        return super().allows(action)

    def why_not(self, action: str) -> str:
        if action == "diff" and self.selected_id:
            return f"This run has not replayed {self.selected_id}."
        if action == "undo" and (reason := self._why_not_this_session()):
            return reason
        return super().why_not(action)

    def _why_not_this_session(self) -> str:
        """Say why the selected session cannot be rolled back. In an open run, one that is yet to move can be skipped."""
        selected = self.table.selected
        if selected is None:
            return ""
        move = selected.move
        if move.state is MoveState.REVERTED:
            return f"{move.session_id} is rolled back already."
        if move.state is MoveState.SKIPPED or (move.state in UNAPPLIED and not self.live_run.run.status.open):
            return f"{move.session_id} never moved, so there is nothing to roll back."
        return ""

    def key_label(self, action: str) -> str:
        if action == "back":
            return "show all" if self._needs_me_only else "home"
        return super().key_label(action)

    def action_sort(self) -> None:
        self.table.sort_by_next_column()

    def action_reverse_sort(self) -> None:
        self.table.reverse_order()

    def action_needs_me(self) -> None:
        self._needs_me_only = not self._needs_me_only
        self._keys_poll.wake()

    async def open_selected(self) -> None:
        await self.app.navigator.open_session(self.live_run, self.selected_id or "")

    async def leave(self) -> None:
        if self._needs_me_only:
            self.action_needs_me()
        else:
            await self.app.navigator.open_home()
