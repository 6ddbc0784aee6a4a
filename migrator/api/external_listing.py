"""Filters, sorts and searches the sessions of an external source.

Their text is read from the source for each search, and neither it nor an index of it is stored.
"""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from migrator.api.resources import Resources
from migrator.core.search.phrases import Phrase
from migrator.core.search.query import SessionQuery
from migrator.core.sessions import SessionInfo, Transcript
from migrator.store import Tx
from migrator.views.sorting import SortOrder

_RELIST_SECONDS = 10
"""The shortest time between two listings."""
_RELIST_FACTOR = 20
"""A slow source is listed again only after this many times as long as its last listing took."""


class ExternalListing:
    """The latest list of an external source's sessions. It is reused, since the source is production's own database."""

    def __init__(self, resources: Resources, target: str) -> None:
        self.sessions: dict[str, SessionInfo] = {}
        self._resources = resources
        self._target = target
        self._relist_at = 0.0
        self._phrase: Phrase | None = None
        self._verdicts: dict[SessionInfo, bool] = {}
        """Whether each session contained `_phrase`. One is read again once its entry in the list has changed."""

    async def ids(self, query: SessionQuery, order: SortOrder) -> list[str]:
        """Returns the sessions that have the query's attributes and times, whatever their text."""
        began = time.monotonic()
        if began >= self._relist_at:
            context = await self._resources.context(self._target)
            self.sessions = {info.id: info async for page in context.source.pages() for info in page}
            self._relist_at = began + max(_RELIST_SECONDS, _RELIST_FACTOR * (time.monotonic() - began))
        return await self._resources.read(self._filter_and_sort, query, order)

    def _filter_and_sort(self, tx: Tx, query: SessionQuery, order: SortOrder) -> list[str]:
        ids = set(self.sessions)
        if query.where:
            ids &= tx.session_lists.with_attributes(self._target, query.where)
        if query.period:
            active = {info.id for info in self.sessions.values() if query.is_in_period(info.active_at)}
            ids &= active | tx.session_lists.with_turn_between(self._target, *query.period)
        values = self._column(tx, order.by)
        known = sorted(session_id for session_id in ids if values.get(session_id) is not None)
        known.sort(key=values.__getitem__, reverse=order.descending)
        return known + sorted(ids.difference(known))

    def _column(self, tx: Tx, name: str) -> Mapping[str, Any]:
        """Returns each session's value in a column, by which to sort."""
        infos = self.sessions.values()
        match name:
            case "pinned" | "served":
                return tx.session_lists.digests(self._target, name)
            case "activity":
                busy = set(tx.hook_turns.busy_sessions(tx.now, self._target))
                return {info.id: (not (info.busy or info.id in busy), not info.waiting) for info in infos}
            case "turns":
                return {info.id: info.turns for info in infos}
            case "active":
                return {info.id: -info.active_at for info in infos if info.active_at}
        return {info.id: info.id for info in infos}

    async def search(self, session_ids: Sequence[str], phrase: Phrase) -> dict[str, bool | None]:
        """Returns whether each session contains the phrase, or None for one that cannot be read."""
        if phrase != self._phrase:
            self._phrase = phrase
            self._verdicts = {}
        infos = [self.sessions[session_id] for session_id in session_ids]
        unread = [info for info in infos if info not in self._verdicts and not info.problem]
        context = await self._resources.context(self._target)
        results = await context.source.read_many([info.id for info in unread])
        for info in unread:
            result = results.get(info.id)
            if isinstance(result, Transcript):
                self._verdicts[info] = phrase.is_in(result.history.messages)
            elif result is None:
                self._verdicts[info] = False
        return {info.id: self._verdicts.get(info) for info in infos}
