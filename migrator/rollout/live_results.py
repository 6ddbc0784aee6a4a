"""Stores the outcome of each live tool call, so that a check which runs again gets the same ones."""

from dataclasses import asdict, dataclass

from migrator.core.checks import Check
from migrator.core.live_tools import LiveCall, LiveOutcome, LiveTools
from migrator.core.stored_records import read_stored_dataclass
from migrator.core.values import JsonObject
from migrator.store import Store, Tx


@dataclass(frozen=True, slots=True)
class StoredLiveTools:
    """Runs one check's live tools, and answers a repeated call from the store.

    The outcomes are kept with the model's replies, so they expire, are erased and go into a bundle with those.
    """

    tools: LiveTools
    store: Store
    check: Check

    async def run(self, request: LiveCall) -> LiveOutcome:
        key = request.key(self.check.attempt_label)
        stored = await self.store.read(self._find, key)
        if not stored:
            stored = await self.store.write(self._add, key, await self.tools.run(request))
        return read_stored_dataclass(LiveOutcome, stored)

    def _find(self, tx: Tx, key: str) -> JsonObject:
        return tx.spending.reply(self.check.run_id, self.check.session_id, key) or {}

    def _add(self, tx: Tx, key: str, outcome: LiveOutcome) -> JsonObject:
        """Store the outcome, and return the one that was stored first, since a job may be delivered twice."""
        tx.spending.add_reply(tx.now, self.check.run_id, self.check.session_id, key, asdict(outcome))
        return self._find(tx, key)
