"""Lets several worker processes share one model's quota, by keeping its pace in the store."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from migrator.providers.rate_limit import Pace
from migrator.store.sql import columns, values_of
from migrator.store.transaction import Store, Tx


@dataclass(frozen=True, slots=True)
class StoredPace:
    """Keeps a model's pace in a row of the store."""

    store: Callable[[], Awaitable[Store]]
    model: str

    async def change(self, update: Callable[[Pace, float], Pace]) -> tuple[Pace, float]:
        def change_row(tx: Tx) -> tuple[Pace, float]:
            rows = tx.sql.rows(f"SELECT {columns(Pace)} FROM paces WHERE model = ?", self.model)
            before = Pace(*rows[0]) if rows else Pace()
            now = tx.now
            after = update(before, now)
            if after != before:
                tx.sql.run("DELETE FROM paces WHERE model = ?", self.model)
                statement = f"INSERT INTO paces (model, {columns(Pace)}) VALUES (?, ?, ?, ?, ?)"
                tx.sql.run(statement, self.model, *values_of(after))
            return before, now

        store = await self.store()
        return await store.write(change_row)
