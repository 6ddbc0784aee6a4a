"""An outside source, with what the hook saw of its sessions."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from migrator.core.errors import UnreadableError
from migrator.core.history import History, HistoryTurn
from migrator.core.sessions import ExternalSource, ReadResult, ServedTurn, SessionInfo, Transcript, opening_of
from migrator.store import Store, Tx
from migrator.store.tables.hook_turns import HookTurn

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class HookedSource:
    """The store is always read second. The hook sees a turn before the app stores it, so none seems unhooked by a race."""

    source: ExternalSource
    store: Store
    target: str

    async def pages(self) -> AsyncIterator[list[SessionInfo]]:
        # An app may store a new session only once its first turn is over.
        unlisted = set(await self.store.read(lambda tx: tx.hook_turns.under_way(tx.now, self.target)))
        async for page in self.source.pages():
            unlisted.difference_update(listing.id for listing in page)
            if page:
                yield await self.store.read(self._observed, page)
        if unlisted:
            yield await self.store.read(
                self._observed, [SessionInfo(id_, 0, False, 0) for id_ in sorted(unlisted)]
            )

    def _observed(self, tx: Tx, page: list[SessionInfo]) -> list[SessionInfo]:
        ids = [listing.id for listing in page]
        accounted = tx.hook_turns.accounted(self.target, ids)
        active = {listing.id: listing.active_at for listing in tx.views.listings(self.target, ids)}
        return [
            replace(
                listing,
                active_at=max(listing.active_at, active.get(listing.id, 0)),
                unhooked=max(0, listing.asks - accounted.get(listing.id, 0)),
            )
            for listing in page
        ]

    async def read(self, session_id: str) -> Transcript | None:
        transcript = await self.source.read(session_id)
        return transcript and await self.store.read(self._served, transcript)

    def _served(self, tx: Tx, transcript: Transcript) -> Transcript:
        session_id, history = transcript.session_id, transcript.history
        accounted = tx.hook_turns.accounted(self.target, [session_id]).get(session_id, 0)
        servings = tuple(_servings(history, tx.hook_turns.of_session(tx.now, self.target, session_id)))
        return replace(transcript, servings=servings, unhooked=max(0, history.asks - accounted))

    async def read_many(self, session_ids: Sequence[str]) -> dict[str, ReadResult]:
        return await _each(self.read, session_ids)

    async def revisions(self, session_ids: Sequence[str]) -> dict[str, str]:
        found = await _each(self.source.revision, session_ids)
        return {id_: revision for id_, revision in found.items() if isinstance(revision, str)}


async def _each(
    read: Callable[[str], Awaitable[T]], session_ids: Sequence[str]
) -> dict[str, T | UnreadableError]:
    """Side by side. One session's own fault does not stop the rest."""
    found: dict[str, T | UnreadableError] = {}
    outcomes = await asyncio.gather(*map(read, session_ids), return_exceptions=True)
    for session_id, outcome in zip(session_ids, outcomes, strict=True):
        if isinstance(outcome, BaseException) and not isinstance(outcome, UnreadableError):
            raise outcome
        found[session_id] = outcome
    return found


def _servings(history: History, hook_turns: list[HookTurn]) -> Iterator[ServedTurn]:
    """No source keeps the hook's turn ids, so turns are matched from the newest back, by the user's words if known."""
    unmatched, served = list(history.turns), {}
    for sighting in reversed(hook_turns):
        if turn := _match(sighting, unmatched):
            served[turn.number], unmatched = sighting.serving, unmatched[: turn.number - 1]
    latest = None
    for turn in history.turns:
        if turn.number in served:
            yield (latest := replace(served[turn.number], position=turn.position))
        elif latest:  # it missed the hook, and must not count as served by a run
            yield replace(latest, position=turn.position, digest=None, run_id=None)


def _match(sighting: HookTurn, turns: list[HistoryTurn]) -> HistoryTurn | None:
    candidates = [turn for turn in turns[-1:] if not turn.finished] if sighting.under_way else turns
    return next(
        (turn for turn in reversed(candidates) if sighting.opening in ("", opening_of(turn.user_text))), None
    )
