"""Brings the search index up to date with the transcripts. Hooks write those, and know nothing of the index."""

import asyncio
import time
from functools import partial

from migrator.store import LockMode, Store, Tx
from migrator.store.tables.search_index import SignedSession

_BATCH_SIZE = 200
_REST_SECONDS = 0.008
"""The pause between batches. SQLite's lock has no queue, so a writer that is polling for it needs a gap."""


class Indexer:
    """Goes round a target's sessions, and indexes those that have changed.

    Signatures are worked out in a read, so a write only stores a batch of small rows.
    """

    def __init__(self, target: str) -> None:
        self._target = target
        self._after = ""

    async def catch_up(self, reads: Store, writes: Store, seconds: float) -> bool:
        """Goes on from where it stopped, for about `seconds`. Returns whether it reached the last session."""
        deadline = time.monotonic() + seconds
        while signed := await reads.read(self._sign_next):
            await writes.write_with(LockMode.ALLOW_HOOKS, partial(self._save, signed))
            self._after = signed[-1].session_id
            if time.monotonic() > deadline:
                return False
            await asyncio.sleep(_REST_SECONDS)
        self._after = ""
        return True

    def _sign_next(self, tx: Tx) -> list[SignedSession]:
        return tx.search.sign_next(self._target, self._after, _BATCH_SIZE)

    def _save(self, signed: list[SignedSession], tx: Tx) -> None:
        tx.search.save(self._target, signed)
