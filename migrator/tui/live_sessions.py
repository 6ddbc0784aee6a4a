"""Keeps the home screen's list of live sessions up to date, with the selected one's conversation beside it."""

from collections.abc import Callable, Iterable

from migrator.api.search import BY_ID, SessionSearch
from migrator.api.sessions import Sessions
from migrator.core.errors import MigratorError, StoreError
from migrator.tui.render import home_lists, transcripts
from migrator.tui.render.rows import Row, note
from migrator.tui.render.text import BAD, line
from migrator.tui.session_finder import NO_SESSIONS, SessionFinder
from migrator.tui.widgets.scroll_pane import ScrollPane
from migrator.tui.widgets.table import Table
from migrator.views.sessions import SessionRow

_FIRST_PAGE = 200
_PREVIEWED_MESSAGES = 20


class LiveSessions:
    """The two panes of a target's sessions, and the reads that fill them. The screen decides when to read."""

    def __init__(self, typed: Callable[[], str], redraw: Callable[[], None]) -> None:
        self.names: dict[str, str] = {}
        """Maps the digests of instructions to the names that runbooks give them."""
        self.any_exist: bool | None = None
        """Whether the target has a session, or None until that has been read."""
        self.table = Table[str, SessionRow](
            "Live sessions",
            home_lists.SESSION_COLUMNS,
            lambda row: home_lists.session_cells(row, self.names),
            id="sessions",
            sortable=True,
            order=BY_ID,
        )
        self.finder = SessionFinder(self.table, typed, redraw)
        self.preview = ScrollPane("Conversation", id="preview")
        self.preview.can_focus = False

    async def read_keys(self, search: SessionSearch) -> None:
        if not self.any_exist:  # show a first page at once, since listing every session can be slow
            first_page = await search.first_ids(_FIRST_PAGE)
            self.table.set_keys(first_page, NO_SESSIONS)
            self.any_exist = bool(first_page)
        await self.finder.read(search)

    async def read_rows(self, search: SessionSearch) -> None:
        rows = await search.rows(self.table.wanted_keys)
        self.table.set_rows({row.id: row for row in rows})

    async def read_preview(self, sessions: Sessions, *, has_room: bool, is_failing: bool) -> None:
        """Show the selected session's conversation. While reads are failing, it does not claim to be loading."""
        session = self.table.selected
        if has_room and session:
            if self.preview.shows_placeholder and not is_failing:
                self.preview.show([note("Loading…")])
            self.preview.show(await self._read_conversation(sessions, session.id))
            self.preview.set_titles(line(session.id))
            self.preview.scroll_end(animate=False)
        elif not self.table.keys:
            self.preview.show([])
            self.preview.set_titles("Conversation")

    async def _read_conversation(self, sessions: Sessions, session_id: str) -> Iterable[Row]:
        """Return a session's latest messages, or else why they cannot be read, which concerns only its pane."""
        try:
            shown = await sessions.show(session_id)
        except StoreError:
            raise
        except MigratorError as error:
            return [note(str(error), BAD)]
        phrase = self.finder.query.phrase
        return transcripts.conversation_rows(shown.transcript, _PREVIEWED_MESSAGES, marked=phrase)

    def draw(self, placeholder: str) -> None:
        if self.any_exist is None:
            self.table.set_keys([], placeholder)
        self.table.set_titles(*self.finder.titles())
