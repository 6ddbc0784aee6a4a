"""Shows one session as it is now."""

from collections.abc import Iterator, Mapping

from textual.app import ComposeResult
from textual.containers import Container, Vertical

from migrator.core.errors import MigratorError
from migrator.core.runs import Run
from migrator.core.search.phrases import Phrase
from migrator.core.sessions import Transcript
from migrator.text import first_few, plural
from migrator.tui import keys
from migrator.tui.live_run import LiveRun
from migrator.tui.polling import read_for_a_key
from migrator.tui.render import moves, timelines, transcripts
from migrator.tui.render.home_lists import instructions_label
from migrator.tui.render.rows import Row, fact, note
from migrator.tui.render.text import MUTED, joined, line
from migrator.tui.screens.confirmations import confirm_session_rollback
from migrator.tui.screens.run_base import RunAwareScreen
from migrator.tui.screens.session_restore import confirm_restore
from migrator.tui.widgets.scroll_pane import ScrollPane
from migrator.tui.widgets.table import Table
from migrator.tui.widgets.text_grid import TextGrid
from migrator.views.instructions import agent_facts, shared_facts
from migrator.views.sessions import SessionView
from migrator.views.timelines import PinChange, PinChangeKind, Timeline, TimelineTurn


class SessionScreen(RunAwareScreen[LiveRun | None]):
    """The session screen shows a session's state, its timeline and its conversation, and follows new turns.

    If a search led to it, it opens on the latest turn that has the phrase.
    """

    BINDINGS = keys.bind("restore")
    AUTO_FOCUS = "#conversation"
    KEY_BAR = ("decide", "undo", "restore", "diff", "snapshot", "next_pane", "copy")

    def __init__(self, live_run: LiveRun | None, session_id: str, phrase: Phrase | None = None) -> None:
        super().__init__(live_run, session_id)
        self._facts = TextGrid(id="session-facts", classes="framed")
        self._timeline = Table[int, TimelineTurn | PinChange](
            "Timeline",
            timelines.TIMELINE_COLUMNS,
            lambda entry: timelines.timeline_cells(entry, self._names),
            id="timeline",
        )
        self._conversation = ScrollPane("Conversation", id="conversation")
        self._facts.set_titles(joined("Session", session_id))
        self._phrase = phrase
        self._session: SessionView | None = None
        self._changes: list[PinChange] = []
        self._runs: dict[str, Run] = {}
        self._names: dict[str, str] = {}

    def compose_body(self) -> ComposeResult:
        yield Container(Vertical(self._facts, self._timeline, id="history"), self._conversation, id="session")

    def on_mount(self) -> None:
        self._conversation.anchor()
        self.start_poll(self._read, 1)

    async def _read(self) -> None:
        live_run = self.live_run
        session_id = self.selected_id or ""
        sessions = self.app.migrator.sessions(self.target)
        session = await sessions.show(session_id)
        timeline = await sessions.timeline(session.transcript)
        for run_id in {change.run_id for change in timeline.changes}.difference(self._runs):
            self._runs[run_id] = await self.app.migrator.runs.find(run_id)
        self._names = timelines.name_instructions_in(timeline, self._runs)
        rows = _pin_rows(session, self._names)
        if live_run:
            detail = await self.app.queries.move_detail(live_run.run.id, session_id)
            if detail:
                rows = moves.card_rows(detail, live_run.run, live_run.header.read_at, wrap=self.wide)
        self._facts.show(rows)
        self._show_timeline(timeline)
        earlier = self._session
        self._session = session
        if earlier is None or session.transcript.revision != earlier.transcript.revision:
            said = transcripts.conversation_rows(session.transcript, numbered=True, marked=self._phrase)
            self._conversation.show(said)
        if earlier is None and self._phrase:
            self._open_on_match(session.transcript, timeline, self._phrase)

    def _show_timeline(self, timeline: Timeline) -> None:
        """Show the timeline. Its cursor stays on the newest line, unless it has been moved from there."""
        table = self._timeline
        follows = table.cursor >= len(table.keys) - 1
        has_grown = len(timeline.entries) != len(table.keys)
        self._changes = timeline.changes
        table.show(dict(enumerate(timeline.entries)), "No turn yet.")
        table.set_titles(joined("Timeline", plural(len(timeline.turns), "turn")))
        if follows and has_grown:
            table.move_to(len(table.keys))

    def _open_on_match(self, transcript: Transcript, timeline: Timeline, phrase: Phrase) -> None:
        numbers = [turn.number for turn in transcript.history.turns if phrase.is_in(turn.messages)]
        if numbers:
            found = f"found in turn {first_few(list(map(str, numbers)), 5)}"
            self._conversation.set_titles(joined("Conversation", line(found, MUTED)))
            self.call_after_refresh(self._scroll_to_turn, numbers[-1])
            listed = [entry.number if isinstance(entry, TimelineTurn) else None for entry in timeline.entries]
            self._timeline.move_to(listed.index(numbers[-1]))

    def on_table_moved(self) -> None:
        entry = self._timeline.selected
        if self.focused is self._timeline and isinstance(entry, TimelineTurn) and entry.number:
            self._scroll_to_turn(entry.number)

    def _scroll_to_turn(self, number: int) -> None:
        if self._session and transcripts.shows_turn(self._session.transcript, number):
            self._conversation.scroll_to_heading(transcripts.turn_title(number))
        else:
            self._conversation.action_top()

    def draw(self) -> None:
        if self._session is None:
            self._facts.show([note(self.placeholder)])
            self._timeline.set_keys([], self.placeholder)

    # Rolling back and restoring

    @property
    def _run_to_roll_back(self) -> Run | None:
        """Return the run in the header or, outside a run, the one whose instructions the session has."""
        if self.live_run:
            return self.live_run.run
        pin = self._session and self._session.state.pin
        return self._runs.get(pin.run_id) if pin and pin.run_id else None

    def _why_no_rollback(self) -> str:
        run = self._run_to_roll_back
        changes = [change for change in self._changes if run is None or change.run_id == run.id]
        if changes and changes[-1].kind is PinChangeKind.ROLLED_BACK:
            return f"Its move in {changes[-1].run_id} is rolled back already."
        if run is None and self._session is None:
            return "The session has not been read yet."
        if run is None:
            return "No run has moved this session, so there is nothing to roll back."
        return ""

    def allows(self, action: str) -> bool:
        if action == "undo" and self._why_no_rollback():
            return False
        return (action == "undo" and self.live_run is None) or super().allows(action)

    def why_not(self, action: str) -> str:
        if action == "undo" and (reason := self._why_no_rollback()):
            return reason
        return super().why_not(action)

    def key_label(self, action: str) -> str:
        if action == "undo" and self.live_run is None:
            return "roll back"
        return super().key_label(action)

    async def action_undo(self) -> None:
        if run := self._run_to_roll_back:
            await self.app.push_screen(
                confirm_session_rollback(self.app.commands, run, self.selected_id or "")
            )

    async def action_restore(self) -> None:
        sessions = self.app.migrator.sessions(self.target)
        try:
            snapshot = await read_for_a_key(sessions.snapshot_to_restore(self.selected_id or ""))
        except MigratorError as error:
            self.app.report(error)
        else:
            await self.app.push_screen(confirm_restore(self.app.commands, sessions, snapshot))


def _pin_rows(session: SessionView, names: Mapping[str, str]) -> Iterator[Row]:
    """Yield which instructions a session is pinned to. These rows are for a session outside a run."""
    pin = session.state.pin
    served = session.state.served
    instructions = session.instructions
    if pin is None or instructions is None:
        yield fact("Pinned", "not yet", width=10)
        return
    if served == pin.digest:
        latest = line("served on its latest turn", MUTED)
    elif served:
        latest = joined("last served", instructions_label(served, names), by=" ")
    else:
        latest = line("not yet served", MUTED)
    yield fact(
        "Pinned",
        joined(instructions_label(pin.digest, names), pin.run_id and f"by {pin.run_id}", latest),
        width=10,
    )
    if session.attributes:
        pairs = (f"{name}={value}" for name, value in sorted(session.attributes.items()))
        yield fact("Attributes", joined(*pairs), width=10, wrap=False)
    yield fact("Prompt", instructions.prompt, width=10, wrap=False)
    for label, text in (*agent_facts(instructions), *shared_facts(instructions)):
        yield fact(label, text, width=10, wrap=False)
    for name, agent in instructions.agents.items():
        tools = plural(len(agent.tools), "tool")
        yield fact("Agent", joined(name, agent.model.get("name"), tools, agent.prompt), width=10, wrap=False)
