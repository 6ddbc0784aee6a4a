"""The pace of each model, where several workers share its quota."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from migrator.providers.rate_limit import Pace
from migrator.store.sql import columns, values_of
from migrator.store.transaction import Store, Tx


@dataclass(frozen=True, slots=True)
class StoredPace:
    store: Callable[[], Awaitable[Store]]
    model: str

    async def change(self, how: Callable[[Pace, float], Pace]) -> tuple[Pace, float]:
        def changed(tx: Tx) -> tuple[Pace, float]:
            rows = tx.sql.rows(f"SELECT {columns(Pace)} FROM paces WHERE model = ?", self.model)
            before, now = Pace(*rows[0]) if rows else Pace(), tx.now
            if (after := how(before, now)) != before:
                tx.sql.run("DELETE FROM paces WHERE model = ?", self.model)
                statement = f"INSERT INTO paces (model, {columns(Pace)}) VALUES (?, ?, ?, ?, ?)"
                tx.sql.run(statement, self.model, *values_of(after))
            return before, now

        return await (await self.store()).write(changed)
