"""Shows the causes and holds that wait for a decision."""

from textual.app import ComposeResult
from textual.content import Content

from migrator.core.causes import RunCause
from migrator.core.holds import Hold
from migrator.tui import keys
from migrator.tui.live_run import LiveRun
from migrator.tui.render import causes, holds, replays, runs, signals, snapshots
from migrator.tui.render.banners import BannerMessage
from migrator.tui.render.columns import ID_WIDTH, Column
from migrator.tui.render.rows import BLANK, Row, fact, note, section
from migrator.tui.render.text import MUTED, WARN, joined, line
from migrator.tui.screens import confirmations
from migrator.tui.screens.run_base import RunAwareScreen
from migrator.tui.widgets.scroll_pane import ScrollPane
from migrator.tui.widgets.table import Table

_COLUMNS = (Column("ABOUT", min_width=ID_WIDTH - 1), Column("HOLD"), Column("WHY"))


def _queue_cells(item: RunCause | Hold) -> tuple[Content, ...]:
    if isinstance(item, RunCause):
        return line(f"cause {item.id}", "bold"), causes.cause_label(item), line(item.cause.summary)
    subject = line(item.session_id) if item.session_id else line("the whole run", "italic")
    return subject, line(holds.HOLD_TITLES[item.kind], WARN), line(item.detail, MUTED)


class ReviewScreen(RunAwareScreen[LiveRun]):
    """The review screen lists what needs a person, with the evidence for the selected item below the list."""

    BINDINGS = keys.bind("decide_all")
    AUTO_FOCUS = "#holds"
    KEY_BAR = ("decide", "continue", "diff", "snapshot", "next_pane", "decide_all", "undo")
    OPENED_BY = "review"

    def __init__(self, live_run: LiveRun) -> None:
        super().__init__(live_run)
        self.table = Table[int | str, RunCause | Hold]("Needs you", _COLUMNS, _queue_cells, id="holds")
        self._evidence = ScrollPane("Evidence", id="evidence")

    def compose_body(self) -> ComposeResult:
        return self.table, self._evidence

    def on_mount(self) -> None:
        self._detail_poll = self.start_poll(self._read_evidence)

    def on_table_moved(self) -> None:
        self._detail_poll.wake()
        self._evidence.action_top()

    def on_table_scrolled(self) -> None:
        self.redraw()

    def on_resize(self) -> None:
        self._detail_poll.wake()

    async def _read_evidence(self) -> None:
        item = self.table.selected
        rows = []
        try:
            if isinstance(item, RunCause):
                rows = await self._cause_evidence(item)
            elif item and item.session_id:
                rows = await self._ticket_evidence(item, item.session_id)
            elif item:
                rows = self._whole_run_evidence(item)
        finally:  # if the read fails, the previous hold's evidence must not stay on screen
            self._evidence.show(rows)
            self._evidence.set_titles(joined("Evidence", self.selected_id))

    async def _cause_evidence(self, cause: RunCause) -> list[Row]:
        """Describe a cause, and show the turn where its first example session has it."""
        example = cause.examples[0]
        detail = await self.app.queries.move_detail(self.live_run.run.id, example.session_id, example.step)
        rows = list(causes.cause_rows(cause))
        if not (detail and detail.check and detail.report):
            return rows
        if items := replays.list_items(detail.report):
            with_cause = (item for item in items if any(found.cause == cause.id for found in item.findings))
            item = next(with_cause, items[replays.worst_index(detail.report)])
            rows += [BLANK, *replays.item_rows(item, detail.report, detail.check.kind, wide=self.wide)]
        return rows

    async def _ticket_evidence(self, hold: Hold, session_id: str) -> list[Row]:
        """Show the snapshot that a ticket is about, or else the worst turn of the session's replay."""
        detail = await self.app.queries.move_detail(hold.run_id, session_id, hold.step)
        if detail and detail.snapshot and hold.kind in holds.SNAPSHOT_HOLDS:
            sessions = self.app.migrator.sessions(self.live_run.run.target)
            return list(snapshots.snapshot_rows(await sessions.snapshot(session_id, detail.snapshot.id)))
        if detail and detail.check and detail.report:
            report = detail.report
            if items := replays.list_items(report):
                worst = items[replays.worst_index(report)]
                strip = fact("Replay", replays.item_strip(report), width=9, wrap=False)
                return [strip, *replays.item_rows(worst, report, detail.check.kind, wide=self.wide)]
        return [note(hold.detail, "")]

    def _whole_run_evidence(self, hold: Hold) -> list[Row]:
        view = self.live_run.view
        if view is None:
            return []
        live_evidence = signals.signal_sections(view.signals) if view.watches or view.metrics else ()
        return [
            *holds.hold_rows(hold, view.read_at),
            *live_evidence,
            *holds.failed_checks_section(view),
            *section("Steps so far", runs.step_history_rows(view)),
        ]

    @property
    def hold_to_decide(self) -> Hold | None:
        item = self.table.selected
        if isinstance(item, Hold) and item.kind.decisions:
            return item
        return None

    @property
    def selected_id(self) -> str | None:
        item = self.table.selected
        if item is None:
            return None
        if isinstance(item, RunCause):
            return item.examples[0].session_id
        return item.session_id

    @property
    def _holds_of_selected_kind(self) -> list[Hold]:
        selected = self.hold_to_decide
        return [hold for hold in self.live_run.holds if selected and hold.kind is selected.kind]

    def banner_message(self) -> BannerMessage | None:
        """Show only alarms while there are holds to decide, unless the run is paused and would not act on them."""
        if self.live_run.holds and self.live_run.run.status.needs_driver:
            return super().banner_message()
        return self.run_banner()

    def draw(self) -> None:
        queue: dict[int | str, RunCause | Hold] = {
            cause.id: cause for cause in self.live_run.undecided_causes
        }
        queue.update((hold.id, hold) for hold in self.live_run.holds)
        self.table.set_keys(list(queue), "Nothing needs you." if self.live_run.view else "")
        self.table.set_rows({key: queue[key] for key in self.table.wanted_keys})
        self.table.set_titles(joined("Needs you", f"{len(queue):,}"))

    def allows(self, action: str) -> bool:
        match action:
            case "decide" | "undo" if isinstance(self.table.selected, RunCause):
                return action == "decide"
            case "decide_all":
                return len(self._holds_of_selected_kind) > 1
            case "open":
                return self.is_available("decide")
            case "diff" if self.hold_to_decide and self.hold_to_decide.kind in holds.SNAPSHOT_HOLDS:
                return False
        return super().allows(action)

    async def open_selected(self) -> None:
        await self.action_decide()

    async def action_decide(self) -> None:
        item = self.table.selected
        if isinstance(item, RunCause):
            dialog = confirmations.confirm_cause_decision(self.app.commands, self.live_run.run, item)
            await self.app.push_screen(dialog)
        else:
            await super().action_decide()

    async def action_decide_all(self) -> None:
        await self.ask_to_decide(self._holds_of_selected_kind)
