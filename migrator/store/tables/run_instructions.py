"""Records which instructions each run moves sessions between, so that the gateway knows them as its target's."""

import json

from migrator.core.instructions import Instructions
from migrator.store.sql import TableBase
from migrator.store.tables.pins import InstructionsTable

_MOST_KNOWN = 100


class RunInstructionsTable(TableBase):
    """Reads and writes the instructions of runs."""

    def add(self, run_id: str, old_digest: str, new: Instructions) -> str:
        """Stores the new instructions, records that the run leads to them from the old, and returns their digest."""
        self.sql.run_many(
            "INSERT INTO run_instructions (run_id, digest, is_new) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
            [(run_id, new.digest, 1), (run_id, old_digest, 0)],
        )
        return InstructionsTable(self.sql).add(new)

    def of_target(self, target: str) -> list[Instructions]:
        """Returns those that the target's runs lead to, and then those that they lead from, up to a limit."""
        query = """SELECT body FROM instructions JOIN (
                SELECT digest, max(is_new) AS is_new, max(number) AS number
                FROM run_instructions JOIN runs ON id = run_id WHERE target = ? GROUP BY digest
            ) AS used USING (digest) ORDER BY is_new DESC, number DESC, digest LIMIT ?"""
        return [Instructions.from_data(json.loads(body)) for body in self._column(query, target, _MOST_KNOWN)]

    def count(self) -> int:
        """Returns a number that grows whenever `of_target` may have changed."""
        return int(self._value("SELECT count(*) FROM run_instructions"))
