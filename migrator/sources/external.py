"""Combines an external source's transcripts with what the hook saw of their turns."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from migrator.core.errors import UnreadableError
from migrator.core.history import History, HistoryTurn
from migrator.core.sessions import (
    ExternalSource,
    ReadResult,
    ServedTurn,
    SessionInfo,
    Transcript,
    hash_user_text,
)
from migrator.sources.missing_turns import why_incomplete_in_source
from migrator.sources.stored_prompts import without_stored_prompt
from migrator.store import Store, Tx
from migrator.store.tables.hook_turns import HookTurn

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class HookedSource:
    """Reads an external source, and adds which instructions served each turn and how many turns missed the hook.

    The store is always read after the source. The hook sees a turn before the app stores it, so in that order no race
    can make a turn seem to have missed the hook.
    """

    source: ExternalSource
    store: Store
    target: str
    allow_partial_history: bool = False

    async def pages(self) -> AsyncIterator[list[SessionInfo]]:
        # An app may store a new session only once its first turn is over.
        unlisted = set(await self.store.read(lambda tx: tx.hook_turns.busy_sessions(tx.now, self.target)))
        async for page in self.source.pages():
            unlisted.difference_update(info.id for info in page)
            if page:
                yield await self.store.read(self._add_hook_activity, page)
        if unlisted:
            page = [SessionInfo(id_, 0, False, 0) for id_ in sorted(unlisted)]
            yield await self.store.read(self._add_hook_activity, page)

    def _add_hook_activity(self, tx: Tx, page: list[SessionInfo]) -> list[SessionInfo]:
        ids = [info.id for info in page]
        accounted = tx.hook_turns.count_known_turns(self.target, ids)
        differing = tx.hook_turns.count_differing_turns(self.target, ids)
        active = {info.id: info.active_at for info in tx.views.session_infos(self.target, ids)}
        return [
            replace(
                info,
                active_at=max(info.active_at, active.get(info.id, 0)),
                unhooked=max(0, info.min_app_turns - accounted.get(info.id, 0)) + differing.get(info.id, 0),
            )
            for info in page
        ]

    async def read(self, session_id: str) -> Transcript | None:
        began = time.monotonic()
        transcript = await self.source.read(session_id)
        return transcript and await self.store.read(self._add_hook_turns, transcript, began)

    def _add_hook_turns(self, tx: Tx, transcript: Transcript, began: float) -> Transcript:
        """Compare a transcript with the hook's turns. `began` is the monotonic time at which its read began."""
        transcript = without_stored_prompt(tx, self.target, transcript)
        session_id = transcript.session_id
        history = transcript.history
        accounted = tx.hook_turns.count_known_turns(self.target, [session_id]).get(session_id, 0)
        hook_turns = tx.hook_turns.of_session(tx.now, self.target, session_id)
        differing = tx.hook_turns.count_differing_turns(self.target, [session_id]).get(session_id, 0)
        read_at = tx.now - (time.monotonic() - began)  # a turn that ended later need not be in the transcript
        finished = tx.hook_turns.finished_turns(self.target, [session_id], read_at).get(session_id, [])
        baseline = accounted - len(hook_turns)
        return replace(
            transcript,
            served_turns=tuple(_served_turns(history, hook_turns)),
            unhooked=max(0, history.min_app_turns - accounted) + differing,
            incomplete=why_incomplete_in_source(
                transcript, finished, baseline, allow_partial=self.allow_partial_history
            ),
        )

    async def read_many(self, session_ids: Sequence[str]) -> dict[str, ReadResult]:
        return await _read_each(self.read, session_ids)

    async def revisions(self, session_ids: Sequence[str]) -> dict[str, str]:
        found = await _read_each(self.source.revision, session_ids)
        return {id_: revision for id_, revision in found.items() if isinstance(revision, str)}


async def _read_each(
    read: Callable[[str], Awaitable[T]], session_ids: Sequence[str]
) -> dict[str, T | UnreadableError]:
    """Read sessions concurrently. One that is unreadable gives its error, and does not stop the rest."""
    found: dict[str, T | UnreadableError] = {}
    outcomes = await asyncio.gather(*map(read, session_ids), return_exceptions=True)
    for session_id, outcome in zip(session_ids, outcomes, strict=True):
        if isinstance(outcome, BaseException) and not isinstance(outcome, UnreadableError):
            raise outcome
        found[session_id] = outcome
    return found


def _served_turns(history: History, hook_turns: list[HookTurn]) -> Iterator[ServedTurn]:
    """Yield how each turn was served, from the first one that passed the hook.

    No source keeps the hook's turn ids, so turns are matched from the newest back, by the user's words if known.
    """
    unmatched = list(history.turns)
    served = {}
    for hook_turn in reversed(hook_turns):
        if turn := _matching_turn(hook_turn, unmatched):
            served[turn.number] = hook_turn.served
            unmatched = unmatched[: turn.number - 1]
    latest = None
    for turn in history.turns:
        if turn.number in served:
            latest = replace(served[turn.number], position=turn.position)
            yield latest
        elif latest:  # it missed the hook, and must not count as served by a run
            yield replace(latest, position=turn.position, digest=None, run_id=None)


def _matching_turn(hook_turn: HookTurn, turns: list[HistoryTurn]) -> HistoryTurn | None:
    """Find the newest of `turns` that the hook's turn could be. One under way can only be the unfinished last."""
    candidates = turns
    if hook_turn.is_open:
        candidates = [turn for turn in turns[-1:] if not turn.finished]
    for turn in reversed(candidates):
        if hook_turn.opening in ("", hash_user_text(turn.user_text)):
            return turn
    return None
