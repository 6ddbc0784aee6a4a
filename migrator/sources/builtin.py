"""Transcripts that the hook recorded or `import` loaded."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from migrator.core.sessions import Listing, Transcript
from migrator.store import Store, Tx

_PAGE = 500


@dataclass(frozen=True, slots=True)
class BuiltinSource:
    store: Store
    target: str

    async def pages(self) -> AsyncIterator[list[Listing]]:
        after = ""
        while page := await self.store.read(self._page, after):
            yield page
            after = page[-1].id

    def _page(self, tx: Tx, after: str) -> list[Listing]:
        return tx.transcripts.page(self.target, after, _PAGE)

    async def read(self, session_id: str) -> Transcript | None:
        return await self.store.read(lambda tx: tx.transcripts.get(self.target, session_id))

    async def revision(self, session_id: str) -> str | None:
        return await self.store.read(lambda tx: tx.transcripts.revision(self.target, session_id))
