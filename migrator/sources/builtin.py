"""Reads the transcripts in migrator's own store, which the hook recorded or `migrator import` loaded."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from migrator.core.sessions import ReadResult, SessionInfo, Transcript
from migrator.store import Store, Tx

_PAGE_SIZE = 500


@dataclass(frozen=True, slots=True)
class BuiltinSource:
    """Reads one target's sessions from the store."""

    store: Store
    target: str

    async def pages(self) -> AsyncIterator[list[SessionInfo]]:
        after = ""
        while page := await self.store.read(self._page, after):
            yield page
            after = page[-1].id

    def _page(self, tx: Tx, after: str) -> list[SessionInfo]:
        return tx.transcripts.page(self.target, after, _PAGE_SIZE)

    async def read(self, session_id: str) -> Transcript | None:
        return await self.store.read(lambda tx: tx.transcripts.get(self.target, session_id))

    async def read_many(self, session_ids: Sequence[str]) -> dict[str, ReadResult]:
        return dict(await self.store.read(lambda tx: tx.transcripts.many(self.target, session_ids)))

    async def revisions(self, session_ids: Sequence[str]) -> dict[str, str]:
        return await self.store.read(lambda tx: tx.transcripts.revisions(self.target, session_ids))
