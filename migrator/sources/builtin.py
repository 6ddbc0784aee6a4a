"""Reads the transcripts in migrator's own store, which the hook recorded or `migrator import` loaded."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace

from migrator.core.sessions import ReadResult, SessionInfo, Transcript
from migrator.sources.missing_turns import why_incomplete_in_store
from migrator.store import Store, Tx

_PAGE_SIZE = 500


@dataclass(frozen=True, slots=True)
class BuiltinSource:
    """Reads one target's sessions from the store."""

    store: Store
    target: str
    allow_partial_history: bool = False

    async def pages(self) -> AsyncIterator[list[SessionInfo]]:
        after = ""
        while page := await self.store.read(self._page, after):
            yield page
            after = page[-1].id

    def _page(self, tx: Tx, after: str) -> list[SessionInfo]:
        page = tx.transcripts.page(self.target, after, _PAGE_SIZE)
        if not page:
            return page
        differing = tx.hook_turns.count_differing_turns(self.target, [info.id for info in page])
        return [replace(info, unhooked=differing[info.id]) if info.id in differing else info for info in page]

    async def read(self, session_id: str) -> Transcript | None:
        return (await self.store.read(self._transcripts, [session_id])).get(session_id)

    async def read_many(self, session_ids: Sequence[str]) -> dict[str, ReadResult]:
        return dict(await self.store.read(self._transcripts, session_ids))

    def _transcripts(self, tx: Tx, session_ids: Sequence[str]) -> dict[str, Transcript]:
        """Read transcripts, and add what the hook's own record of their turns says of them."""
        transcripts = tx.transcripts.many(self.target, session_ids)
        differing = tx.hook_turns.count_differing_turns(self.target, session_ids)
        finished = tx.hook_turns.finished_turns(self.target, session_ids, tx.now)
        for session_id in transcripts.keys() & {*differing, *finished}:
            transcript = transcripts[session_id]
            incomplete = why_incomplete_in_store(
                transcript, finished.get(session_id, []), allow_partial=self.allow_partial_history
            )
            transcripts[session_id] = replace(
                transcript, unhooked=differing.get(session_id, 0), incomplete=incomplete
            )
        return transcripts

    async def revisions(self, session_ids: Sequence[str]) -> dict[str, str]:
        return await self.store.read(lambda tx: tx.transcripts.revisions(self.target, session_ids))
