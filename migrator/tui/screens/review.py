"""Shows the causes and holds that wait for a decision, each beside its evidence."""

from typing import NamedTuple

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from migrator.core.causes import RunCause
from migrator.core.holds import Hold
from migrator.tui import keys
from migrator.tui.live_run import LiveRun
from migrator.tui.render import gates, holds, replays, review, snapshots
from migrator.tui.render.banners import BannerMessage
from migrator.tui.render.rows import BLANK, Row, note, row
from migrator.tui.render.text import MUTED, joined, line
from migrator.tui.screens.run_base import RunAwareScreen
from migrator.tui.widgets.scroll_pane import ScrollPane
from migrator.tui.widgets.table import Table
from migrator.tui.widgets.text_grid import TextGrid

_MOST_EXAMPLES_OF_A_STEP = 300
_WIDTH_FOR_COLUMNS = 140


class _Example(NamedTuple):
    """One session's check or snapshot, as evidence for a cause or a hold."""

    session_id: str
    step: int


class ReviewScreen(RunAwareScreen[LiveRun]):
    """The review screen has the causes and holds on the left, and an example of the selected one on the right."""

    BINDINGS = keys.bind("decide_all", "next_finding", "previous_finding")
    AUTO_FOCUS = "#holds"
    KEY_BAR = (
        "decide",
        "next_finding",
        "edit",
        "continue",
        "diff",
        "snapshot",
        "next_pane",
        "decide_all",
        "undo",
    )
    OPENED_BY = "review"

    def __init__(self, live_run: LiveRun) -> None:
        super().__init__(live_run)
        self.table = Table[int | str, RunCause | Hold](
            "Needs you", review.QUEUE_COLUMNS, review.queue_cells, id="holds"
        )
        self._about = TextGrid.framed("About")
        self._evidence = ScrollPane("Evidence", id="evidence")
        self._examples: list[_Example] = []
        self._example: _Example | None = None
        """The example on screen. It is kept by value, so that those which arrive later cannot displace it."""

    def compose_body(self) -> ComposeResult:
        yield Horizontal(Vertical(self.table, self._about, id="queue"), self._evidence)

    def on_mount(self) -> None:
        self._evidence_poll = self.start_poll(self._read_evidence, 2)

    def on_table_moved(self) -> None:
        self._examples = []
        self._show_example(None)

    def on_table_scrolled(self) -> None:
        self.redraw()

    def on_resize(self) -> None:
        self._evidence_poll.wake()

    def _show_example(self, example: _Example | None) -> None:
        self._example = example
        self._evidence_poll.wake()
        self._evidence.action_top()

    # Reading the evidence

    async def _read_evidence(self) -> None:
        key = self.table.selected_key
        item = self.table.selected
        rows: list[Row] = []
        try:
            examples = await self._list_examples(item) if item else []
            if key != self.table.selected_key:
                return
            self._examples = examples
            if self._example not in examples:
                self._example = next(iter(examples), None)
            if item:
                rows = await self._evidence_rows(item, self._example)
        finally:  # if the read fails, the previous item's evidence must not stay on screen
            self._evidence.show(rows if key == self.table.selected_key else ())
            self._draw_evidence_titles()

    async def _list_examples(self, item: RunCause | Hold) -> list[_Example]:
        """List a cause's sessions, a ticket's own, or those that the latest step checked, worst first."""
        if isinstance(item, RunCause):
            steps = {example.session_id: example.step for example in item.examples}
            return [_Example(*example) for example in steps.items()]
        if item.session_id:
            return [_Example(item.session_id, item.step)]
        view = self.live_run.view
        step = gates.last_checked_step(view) if view else None
        if step is None or item.kind not in holds.REPLAY_HOLDS:
            return []
        session_ids = await self.app.queries.worst_checked(item.run_id, step, _MOST_EXAMPLES_OF_A_STEP)
        return [_Example(session_id, step) for session_id in session_ids]

    async def _evidence_rows(self, item: RunCause | Hold, example: _Example | None) -> list[Row]:
        rows = await self._example_rows(item, example) if example else []
        if isinstance(item, Hold) and not item.session_id and self.live_run.view:
            rows += review.whole_run_rows(self.live_run.view, narrow=not self._has_room_for_columns)
        return rows or [note("No replay or snapshot is stored for it.")]

    async def _example_rows(self, item: RunCause | Hold, example: _Example) -> list[Row]:
        """Show the snapshot that a ticket is about, or else the turn that has the cause, or else the worst turn."""
        run = self.live_run.run
        detail = await self.app.queries.move_detail(run.id, *example)
        if detail and detail.snapshot and isinstance(item, Hold) and item.kind in holds.SNAPSHOT_HOLDS:
            snapshot = await self.app.migrator.sessions(run.target).snapshot(
                example.session_id, detail.snapshot.id
            )
            return list(snapshots.snapshot_rows(snapshot))
        if not (detail and detail.check and detail.report and replays.list_items(detail.report)):
            return []
        report = detail.report
        index = replays.worst_index(report, item.id if isinstance(item, RunCause) else None)
        strip = replays.item_strip(report, index, self._evidence.size.width)
        turn = replays.list_items(report)[index]
        wide = self._has_room_for_columns
        diff = replays.item_rows(turn, report, detail.check.kind, wide=wide, brief=not self.wide)
        return [row(strip, wrap=False), *([BLANK] if self.wide else []), *diff]

    @property
    def _has_room_for_columns(self) -> bool:
        """Return whether the evidence's pane can take two replies side by side, or a table."""
        return self.app.size.width >= _WIDTH_FOR_COLUMNS

    # What is selected

    @property
    def _cause(self) -> RunCause | None:
        item = self.table.selected
        return item if isinstance(item, RunCause) else None

    @property
    def hold_to_decide(self) -> Hold | None:
        item = self.table.selected
        if isinstance(item, Hold) and item.kind.decisions:
            return item
        return None

    @property
    def selected_id(self) -> str | None:
        return self._example.session_id if self._example else None

    @property
    def _holds_to_decide_together(self) -> list[Hold]:
        """Return the holds of the selected kind or, for a cause, the tickets of its sessions that are alike."""
        candidates = self.live_run.holds
        first = self.hold_to_decide
        if cause := self._cause:
            sessions = set(cause.session_ids)
            candidates = [
                hold for hold in candidates if hold.kind.follows_a_check and hold.session_id in sessions
            ]
            first = next(iter(candidates), None)
        return [hold for hold in candidates if first and hold.kind is first.kind]

    # Drawing

    def banner_message(self) -> BannerMessage | None:
        """Show only alarms while there are holds to decide, unless the run is paused and would not act on them."""
        if self.live_run.holds and self.live_run.run.status.needs_driver:
            return super().banner_message()
        return self.run_banner()

    def draw(self) -> None:
        view = self.live_run.view
        queue: dict[int | str, RunCause | Hold] = {}
        if view and self.live_run.run.status.open:
            queue = {item.id: item for item in view.undecided_causes}
            queue.update((hold.id, hold) for hold in view.holds_besides_causes)
        elif view:
            queue = {cause.id: cause for cause in view.causes}
        title, empty = "Needs you", "Nothing needs you."
        if not self.live_run.run.status.open:
            title, empty = "Causes", "The run found no cause."
        self.table.set_keys(list(queue), empty if view else self.placeholder)
        self.table.set_rows({key: queue[key] for key in self.table.wanted_keys})
        self.table.set_titles(
            joined(title, f"{len(queue):,}" if queue else None), review.describe_mix(queue.values())
        )
        self.set_class(not queue, "-nothing-to-review")
        if item := self.table.selected:
            self._about.set_titles(review.item_title(item))
            self._about.show(review.item_rows(item, self.live_run.header.read_at))

    def _draw_evidence_titles(self) -> None:
        position = None
        if self._example in self._examples and len(self._examples) > 1:
            number = self._examples.index(self._example) + 1
            position = line(f"example {number:,} of {len(self._examples):,}", MUTED)
        self._evidence.set_titles(joined("Evidence", self.selected_id, position))

    # Keys

    def allows(self, action: str) -> bool:
        match action:
            case "decide" if self._cause:
                return self.live_run.run.status.open
            case "undo" if not (self.hold_to_decide and self.hold_to_decide.session_id):
                return False
            case "next_pane":
                return bool(self.table.keys)
            case "decide_all":
                return len(self._holds_to_decide_together) > 1
            case "next_finding" | "previous_finding":
                return len(self._examples) > 1
            case "open":
                return self.is_available("decide")
            case "diff" if self.hold_to_decide and self.hold_to_decide.kind in holds.SNAPSHOT_HOLDS:
                return False
        return super().allows(action)

    def why_not(self, action: str) -> str:
        match action:
            case "decide" | "open" if self._cause:
                return f"The run has ended. If this is intended, add `accept: [{self._cause.id}]` to the runbook."
            case "undo" if self.selected_id and self.live_run.run.status.open:
                return f"This is only an example. To roll it back alone, open it with {self.app.keymap.first('diff')}."
            case "decide_all":
                return "There are no two holds of this kind to decide together."
            case "next_finding" | "previous_finding":
                return "There is no other example."
        return super().why_not(action)

    def key_label(self, action: str) -> str:
        if action == "next_finding":
            return "next example"
        if action == "decide_all" and self._cause:
            return "its tickets"
        return super().key_label(action)

    def action_next_finding(self) -> None:
        self._step_through_examples(1)

    def action_previous_finding(self) -> None:
        self._step_through_examples(-1)

    def _step_through_examples(self, step: int) -> None:
        index = self._examples.index(self._example) if self._example in self._examples else 0
        self._show_example(self._examples[(index + step) % len(self._examples)])

    async def open_selected(self) -> None:
        await self.action_decide()

    async def action_decide(self) -> None:
        if cause := self._cause:
            await self.ask_about_cause(cause)
        elif hold := self.hold_to_decide:
            await self.ask_to_decide([hold])

    async def action_decide_all(self) -> None:
        await self.ask_to_decide(self._holds_to_decide_together)
