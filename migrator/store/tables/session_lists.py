"""Lists a target's sessions by attribute and time, in the order of any column."""

from collections.abc import Sequence

from migrator.core.attributes import Conditions
from migrator.core.search.query import SessionQuery
from migrator.store.sql import Row, TableBase, placeholders
from migrator.views.sorting import SortOrder

_ITS = "x.target = t.target AND x.session_id = t.session_id"
_IS_BUSY = """t.session_id IN (SELECT session_id FROM turns WHERE target = ? AND ended_at IS NULL AND lease_until > ?
    UNION ALL SELECT session_id FROM gateway_sessions WHERE target = ? AND busy_until > ?)"""
_COLUMNS = {
    "session": "t.session_id",
    "pinned": f"(SELECT digest FROM pins x WHERE {_ITS})",
    "served": f"(SELECT digest FROM turns x WHERE {_ITS} ORDER BY started_at DESC LIMIT 1)",
    "activity": f"CASE WHEN {_IS_BUSY} THEN 0 WHEN t.waiting > 0 THEN 1 ELSE 2 END",
    "turns": "t.turns",
    "active": "-t.active_at",  # the column shows an age
}
_WAS_ACTIVE = f"""(t.active_at BETWEEN ? AND ?
    OR EXISTS (SELECT 1 FROM turns x WHERE {_ITS} AND started_at BETWEEN ? AND ?)
    OR t.active_at > ? AND EXISTS (SELECT 1 FROM chunks x WHERE {_ITS} AND at BETWEEN ? AND ?))"""


def _has_value_in(allowed: Sequence[str]) -> str:
    return f"name = ? AND value IN ({placeholders(len(allowed))})"


class SessionLists(TableBase):
    """Reads the ids of sessions. The rows of those that are on screen are read afterwards."""

    def ids(self, target: str, query: SessionQuery, order: SortOrder) -> list[str]:
        """Returns the sessions of the built-in source that have the query's attributes and times, whatever their text."""
        conditions = ["t.target = ?"]
        values: list[object] = [target]
        for name, allowed in query.where.items():
            conditions.append(
                f"EXISTS (SELECT 1 FROM attributes x WHERE {_ITS} AND {_has_value_in(allowed)})"
            )
            values += [name, *allowed]
        if period := query.period:
            conditions.append(_WAS_ACTIVE)
            values += [*period, *period, period[0], *period]
        if order.by == "activity":
            values += [target, self.sql.now()] * 2
        statement = f"""SELECT t.session_id FROM transcripts t WHERE {" AND ".join(conditions)}
            ORDER BY {order.to_sql(_COLUMNS[order.by])}, t.session_id"""
        return self._column(statement, *values)

    # What the store knows of the sessions of an external source

    def with_attributes(self, target: str, where: Conditions) -> set[str]:
        """Returns the sessions that meet every condition, of which there must be at least one."""
        queries = []
        values: Row = ()
        for name, allowed in where.items():
            queries.append(f"SELECT session_id FROM attributes WHERE target = ? AND {_has_value_in(allowed)}")
            values += (target, name, *allowed)
        return set(self._column(" INTERSECT ".join(queries), *values))

    def with_turn_between(self, target: str, since: float, until: float) -> set[str]:
        query = "SELECT DISTINCT session_id FROM turns WHERE target = ? AND started_at BETWEEN ? AND ?"
        return set(self._column(query, target, since, until))

    def digests(self, target: str, column: str) -> dict[str, str | None]:
        """Returns what each pinned session has in the column `pinned` or `served`."""
        return dict(
            self.sql.rows(f"SELECT session_id, {_COLUMNS[column]} FROM pins t WHERE target = ?", target)
        )
