"""One session as it is now."""

from collections.abc import Iterator

from textual.app import ComposeResult

from migrator.tui.live_run import Feed
from migrator.tui.render import moves, transcripts
from migrator.tui.render.rows import Row, fact
from migrator.tui.render.text import joined, line
from migrator.tui.screens.run_base import InRun
from migrator.tui.widgets.scroll_pane import Pane
from migrator.tui.widgets.text_grid import Sheet
from migrator.views.sessions import SessionView


class SessionScreen(InRun[Feed | None]):
    AUTO_FOCUS = "#conversation"
    OFFERS = ("decide", "diff", "snapshot", "undo", "copy")

    def __init__(self, feed: Feed | None, session_id: str) -> None:
        super().__init__(feed, session_id)
        self._facts, self._conversation = Sheet.framed("Session"), Pane("Conversation", id="conversation")
        self._facts.entitle(line(session_id))
        self._revision: str | None = None

    def body(self) -> ComposeResult:
        return self._facts, self._conversation

    def on_mount(self) -> None:
        self._conversation.anchor()
        self.poll(self._read, 1)

    async def _read(self) -> None:
        feed, session_id = self.feed, self.selected_id or ""
        session = await self.app.migrator.sessions(feed.run.target if feed else self.app.target).show(
            session_id
        )
        if feed and (evidence := await self.app.queries.evidence(feed.run.id, session_id)):
            self._facts.show(moves.card(evidence, feed.run, feed.pulse.read_at, wrap=self.wide))
        else:
            self._facts.show(_standing(session))
        if session.transcript.revision != self._revision:
            self._revision = session.transcript.revision
            self._conversation.show(transcripts.conversation(session.transcript))


def _standing(session: SessionView) -> Iterator[Row]:
    pin, served, instructions = session.standing.pin, session.standing.served, session.instructions
    if pin is None or instructions is None:
        yield fact("Pinned", "not yet", width=9)
        return
    latest = f"its latest turn got {served[:6]}" if served else "no turn through the hook yet"
    yield fact("Pinned", joined(pin.digest[:6], pin.run_id and f"by {pin.run_id}", latest), width=9)
    yield fact("Prompt", instructions.prompt, width=9, wrap=False)
    yield fact("Tools", ", ".join(sorted(instructions.tool_names)) or "none", width=9, wrap=False)
