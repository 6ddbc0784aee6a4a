"""Shows one session as it is now."""

from collections.abc import Iterator

from textual.app import ComposeResult

from migrator.text import plural
from migrator.tui.live_run import LiveRun
from migrator.tui.render import moves, transcripts
from migrator.tui.render.rows import Row, fact
from migrator.tui.render.text import joined, line
from migrator.tui.screens.run_base import RunAwareScreen
from migrator.tui.widgets.scroll_pane import ScrollPane
from migrator.tui.widgets.text_grid import TextGrid
from migrator.views.instructions import agent_facts, shared_facts
from migrator.views.sessions import SessionView


class SessionScreen(RunAwareScreen[LiveRun | None]):
    """The session screen shows a session's state above its conversation, and follows new turns."""

    AUTO_FOCUS = "#conversation"
    KEY_BAR = ("decide", "diff", "snapshot", "undo", "copy")

    def __init__(self, live_run: LiveRun | None, session_id: str) -> None:
        super().__init__(live_run, session_id)
        self._facts = TextGrid.framed("Session")
        self._conversation = ScrollPane("Conversation", id="conversation")
        self._facts.set_titles(line(session_id))
        self._revision: str | None = None

    def compose_body(self) -> ComposeResult:
        return self._facts, self._conversation

    def on_mount(self) -> None:
        self._conversation.anchor()
        self.start_poll(self._read, 1)

    async def _read(self) -> None:
        live_run = self.live_run
        session_id = self.selected_id or ""
        session = await self.app.migrator.sessions(self.target).show(session_id)
        rows = _pin_rows(session)
        if live_run:
            detail = await self.app.queries.move_detail(live_run.run.id, session_id)
            if detail:
                rows = moves.card_rows(detail, live_run.run, live_run.header.read_at, wrap=self.wide)
        self._facts.show(rows)
        if session.transcript.revision != self._revision:
            self._revision = session.transcript.revision
            self._conversation.show(transcripts.conversation_rows(session.transcript))


def _pin_rows(session: SessionView) -> Iterator[Row]:
    """Yield which instructions a session is pinned to. These rows are for a session outside a run."""
    pin = session.state.pin
    served = session.state.served
    instructions = session.instructions
    if pin is None or instructions is None:
        yield fact("Pinned", "not yet", width=9)
        return
    latest = f"its latest turn got {served[:6]}" if served else "no turn through the hook yet"
    yield fact("Pinned", joined(pin.digest[:6], pin.run_id and f"by {pin.run_id}", latest), width=9)
    yield fact("Prompt", instructions.prompt, width=9, wrap=False)
    for label, text in (*agent_facts(instructions), *shared_facts(instructions)):
        yield fact(label, text, width=9, wrap=False)
    for name, agent in instructions.agents.items():
        tools = plural(len(agent.tools), "tool")
        yield fact("Agent", joined(name, agent.model.get("name"), tools, agent.prompt), width=9, wrap=False)
