"""Keeps the home screen's list of sessions in step with what is typed in its search field."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from textual.content import Content

from migrator.api.search import BY_ID, SessionSearch
from migrator.core.errors import InputError
from migrator.core.search.query import SessionQuery
from migrator.text import plural
from migrator.tui.render.text import MUTED, WARN, joined, line
from migrator.tui.widgets.table import Table
from migrator.views.sessions import SearchResult, SessionRow
from migrator.views.sorting import SortOrder

NO_SESSIONS = "No sessions yet."
_PAINT_EVERY_SECONDS = 0.25
_WAIT_FOR_ANSWER_SECONDS = 2
_INDEXING_SECONDS = 0.2
_REST_SECONDS = 1
_REST_WHEN_INDEXED_SECONDS = 30


async def keep_index_up_to_date(search: SessionSearch) -> None:
    """Index a little at a time until cancelled, and leave most of the CPU to the keys and to any run."""
    while True:
        await asyncio.sleep(_REST_SECONDS)
        if await search.update_index(_INDEXING_SECONDS):
            await asyncio.sleep(_REST_WHEN_INDEXED_SECONDS)


def _describe_no_match(result: SearchResult, typed: str) -> str:
    if not typed:
        return NO_SESSIONS
    if not result.is_whole:
        return "Searching…"
    if result.unreadable:
        return "No session matches, of those that could be read."
    return "No session matches."


class SessionFinder:
    """Fills a table with the sessions that match. It shows the first matches while it looks for the rest."""

    def __init__(
        self, table: Table[str, SessionRow], typed: Callable[[], str], redraw: Callable[[], None]
    ) -> None:
        self.query = SessionQuery()
        self._table = table
        self._typed = typed
        self._redraw = redraw
        self._result: SearchResult | None = None
        self._shown: tuple[str, SortOrder] | None = None
        """The text and the order that the table's rows answer."""

    @property
    def _asked(self) -> tuple[str, SortOrder]:
        return self._typed().strip(), self._table.order or BY_ID

    @property
    def _shows_the_typed_text(self) -> bool:
        return self._asked[0] == (self._shown[0] if self._shown else "")

    async def read(self, search: SessionSearch) -> None:
        """Search once. It gives up as soon as something else is asked for."""
        asked = text, order = self._asked
        try:
            query = await search.parse(text)
        except InputError as error:  # as while a time is half typed
            self._shown = asked
            self._result = None
            self._table.set_keys([], f"{error} {error.hint}")
            return
        self.query = query
        is_answered = self._shows_the_typed_text and self._result is not None and self._result.is_whole
        if is_answered and asked != self._shown and query.phrase:
            await self._sort_matches(search, asked)
            return
        paint_at = 0.0
        async for result in search.find(query, order):
            if self._asked != asked:
                return
            is_first_match = bool(result.ids) and not self._table.keys
            if result.is_whole or (not is_answered and (is_first_match or time.monotonic() > paint_at)):
                self._show(result, asked)
                paint_at = time.monotonic() + _PAINT_EVERY_SECONDS

    async def _sort_matches(self, search: SessionSearch, asked: tuple[str, SortOrder]) -> None:
        """Put the sessions that have been found in another order, without searching them again."""
        in_order = await search.find_all(replace(self.query, phrase=None), asked[1])
        if self._result:
            found = set(self._result.ids)
            self._show(replace(self._result, ids=[id_ for id_ in in_order.ids if id_ in found]), asked)

    def _show(self, result: SearchResult, asked: tuple[str, SortOrder]) -> None:
        earlier = self._table.selected_key
        is_new_text = not self._shows_the_typed_text
        empty_text = _describe_no_match(result, asked[0])
        self._table.set_keys(result.ids, empty_text, keep_order=asked == self._shown and asked[1] != BY_ID)
        if is_new_text and self._table.selected_key != earlier:
            self._table.move_to(0)
        self._result = result
        self._shown = asked
        self._redraw()

    async def wait_for_answer(self) -> bool:
        """Wait briefly until the rows answer the typed text, so that a quick Enter cannot open one from before."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_WAIT_FOR_ANSWER_SECONDS):
                while not self._has_answer:  # noqa: ASYNC110 - the text changes without an event
                    await asyncio.sleep(0.02)
        return self._has_answer

    @property
    def _has_answer(self) -> bool:
        is_searching = self._result is not None and not self._result.is_whole
        return self._shows_the_typed_text and bool(self._table.keys or not is_searching)

    def titles(self) -> tuple[Content, Content | None]:
        """Return the table's title, and a subtitle that says what the search has not covered.

        The title has a count only once the store has given one for the typed text.
        """
        result = self._result
        if not self._shows_the_typed_text:
            return line("Live sessions"), line("searching…", MUTED)
        if result is None:
            return line("Live sessions"), None
        if not self._asked[0]:
            return joined("Live sessions", f"{len(result.ids):,}"), None
        title = joined("Live sessions", f"{len(result.ids):,} found")
        if not result.is_whole:
            return title, line(f"searched {result.searched:,} of {result.total:,}…", MUTED)
        if result.unreadable:
            return title, line(f"not searched: {plural(len(result.unreadable), 'unreadable session')}", WARN)
        return title, None
