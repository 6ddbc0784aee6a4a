"""Finds a target's sessions by text, attribute and time, for `migrator sessions` and the console."""

import time
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress

from migrator.api.external_listing import ExternalListing
from migrator.api.resources import Resources
from migrator.api.session_rows import NO_STATE, builtin_infos, session_row, session_rows
from migrator.core.errors import StoreError, UnreadableError
from migrator.core.search.phrases import Phrase
from migrator.core.search.query import SessionQuery, parse_query
from migrator.core.sessions import ExternalSource
from migrator.sessions.search_index import Indexer
from migrator.store import Tx
from migrator.views.sessions import SearchResult, SessionRow
from migrator.views.sorting import SortOrder

BY_ID = SortOrder("session")
_PAGE_SIZE = 500
_EXTERNAL_PAGE_SIZE = 20
"""An external source is production's own database, so few of its sessions are read at once."""


class SessionSearch:
    """Searches one target. Reads that visit every session go through `slow`, and all else through `quick`."""

    def __init__(self, quick: Resources, slow: Resources, target: str) -> None:
        self._quick = quick
        self._slow = slow
        self._target = target
        self._indexer = Indexer(target)
        self.external: ExternalListing | None = None
        if slow.config.target(target).source != "builtin":
            self.external = ExternalListing(slow, target)

    async def parse(self, typed: str) -> SessionQuery:
        """Reads a search that is typed on one line. Raises InputError if a time or a value in it is malformed."""
        names = []
        if "=" in typed:
            names = await self._slow.read(lambda tx: tx.attributes.names(self._target))
        return parse_query(typed, names, time.time())

    async def find(self, query: SessionQuery, order: SortOrder = BY_ID) -> AsyncIterator[SearchResult]:
        """Yields the result as it grows, so that the first matches can be shown at once. The last one is whole."""
        if self.external:
            ids = await self.external.ids(query, order)
        else:
            ids = await self._slow.read(lambda tx: tx.session_lists.ids(self._target, query, order))
        if query.phrase is None or not ids:
            yield SearchResult(ids, len(ids), len(ids))
            return
        # The phrase may be personal, and the audit log cannot be erased.
        await self._quick.note_reading(f"the transcripts on {self._target}, in a search", None)
        size = _EXTERNAL_PAGE_SIZE if self.external else _PAGE_SIZE
        found: list[str] = []
        unreadable: list[str] = []
        for start in range(0, len(ids), size):
            page = ids[start : start + size]
            to_read = [session_id for session_id in page if not query.matches_id(session_id)]
            verdicts = await self._search(to_read, query.phrase)
            found += [session_id for session_id in page if verdicts.get(session_id, True)]
            unreadable += [session_id for session_id in to_read if verdicts[session_id] is None]
            yield SearchResult(list(found), start + len(page), len(ids), list(unreadable))

    async def find_all(self, query: SessionQuery, order: SortOrder = BY_ID) -> SearchResult:
        whole = SearchResult([], 0, 0)
        async for result in self.find(query, order):
            whole = result
        return whole

    async def first_ids(self, limit: int) -> list[str]:
        """Returns the first session ids. It is quick only for the built-in source."""
        if self.external:
            every_id = await self.external.ids(SessionQuery(), BY_ID)
            return every_id[:limit]
        page = await self._quick.read(lambda tx: tx.transcripts.page(self._target, "", limit))
        return [info.id for info in page]

    async def rows(self, session_ids: Sequence[str]) -> list[SessionRow]:
        """Returns the rows of these sessions. For an external source it uses the latest listing."""

        def read(tx: Tx) -> list[SessionRow]:
            if self.external:
                listed = self.external.sessions
            else:
                listed = {info.id: info for info in builtin_infos(tx, self._target, session_ids)}
            return session_rows(tx, self._target, [listed[id_] for id_ in session_ids if id_ in listed])

        return await self._quick.read(read)

    async def _search(self, session_ids: Sequence[str], phrase: Phrase) -> dict[str, bool | None]:
        """Returns whether each session contains the phrase, or None for one that cannot be read."""
        if self.external:
            return await self.external.search(session_ids, phrase)
        found = await self._slow.read(lambda tx: tx.search.containing(self._target, session_ids, phrase))
        return {session_id: session_id in found for session_id in session_ids}

    async def update_index(self, seconds: float) -> bool:
        """Indexes the sessions that have changed, for about `seconds`. Returns whether there is no more to do for now.

        A search is right without the index, so a store that takes no write is no error.
        """
        if not self.external and not self._quick.read_only:
            with suppress(StoreError):
                return await self._indexer.catch_up(
                    await self._slow.store(), await self._quick.store(), seconds
                )
        return True


async def search_without_store(
    source: ExternalSource, query: SessionQuery
) -> tuple[list[SessionRow], list[str]]:
    """Searches an app's sessions before anything is set up. Returns the matches, and the ids of the unreadable."""
    rows = []
    unreadable = []
    for info in [info async for page in source.pages() for info in page]:
        if not query.is_in_period(info.active_at):
            continue
        if query.phrase:
            try:
                transcript = await source.read(info.id)
            except UnreadableError:
                unreadable.append(info.id)
                continue
            if transcript is None or not query.phrase.is_in(transcript.history.messages):
                continue
        rows.append(session_row(info, NO_STATE, {}))
    return rows, unreadable
