"""Reads checkpoints from the tables of LangGraph's SqliteSaver and PostgresSaver."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field

from migrator.core.errors import UnreadableError
from migrator.core.values import JsonObject
from migrator.formats.lenient_json import as_object
from migrator.sources.checkpoint_values import ValueDecoder
from migrator.sources.database import Database, in_list
from migrator.sources.table_source import parse_cell, require_columns

_FRAMEWORK = "a LangGraph checkpointer"
_KEY_COLUMNS = ("thread_id", "checkpoint_ns", "checkpoint_id")
_OF_THREAD = "thread_id = :thread AND checkpoint_ns = ''"
"""A subgraph's checkpoints have a namespace. What it returns, and its interrupts, reach the top graph's too."""
_UUID_TICKS_PER_SECOND = 10_000_000
_UUID_SECONDS_BEFORE_1970 = 12_219_292_800


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """A thread's state after one step of its graph."""

    id: str
    values: JsonObject
    written: frozenset[str]
    """The channels that have ever been written. One that is empty, or keeps its value elsewhere, has no value here."""
    metadata: JsonObject
    problems: dict[str, str] = field(default_factory=dict)
    """Why a channel's value cannot be read, by its name."""


@dataclass(frozen=True, slots=True)
class Head:
    """The latest checkpoint of a thread's top graph, with what the steps after it have written so far."""

    checkpoint_id: str
    writes: list[JsonObject]

    @property
    def revision(self) -> str:
        return f"{self.checkpoint_id} {len(self.writes)}"


class CheckpointTables:
    """Queries either saver's tables. SqliteSaver keeps a state in one cell, and PostgresSaver a row for each channel."""

    def __init__(self, database: Database) -> None:
        self._db = database
        self._decoder = ValueDecoder()
        self._has_blobs = False

    async def check_schema(self) -> None:
        """Find out which saver made the tables. Raises SchemaError if neither did."""
        columns = (*_KEY_COLUMNS, "parent_checkpoint_id", "type", "checkpoint", "metadata")
        await require_columns(self._db, _FRAMEWORK, "checkpoints", *columns)
        self._has_blobs = bool(await self._db.columns("checkpoint_blobs"))
        table, column = self._writes
        await require_columns(self._db, _FRAMEWORK, table, *_KEY_COLUMNS, "channel", "type", column)

    @property
    def _writes(self) -> tuple[str, str]:
        """The table of pending writes, and the column of their values."""
        if self._has_blobs:
            return "checkpoint_writes", "blob"
        return "writes", "value"

    async def threads(self) -> dict[str, float]:
        """Map each thread's id to when it was last written, in any namespace."""
        rows = await self._db.rows("SELECT thread_id, max(checkpoint_id) AS id FROM checkpoints GROUP BY 1")
        return {str(row["thread_id"]): _time_of(row["id"]) for row in rows}

    async def heads(self, thread_ids: Sequence[str]) -> dict[str, Head]:
        """Find each thread's head. One with checkpoints in namespaces alone gets a head with no id."""
        placeholders, values = in_list(thread_ids)
        table, column = self._writes
        query = f"""SELECT h.thread_id, h.id, w.task_id, w.channel, w.type, w.{column} AS value
            FROM (SELECT thread_id, max(CASE WHEN checkpoint_ns = '' THEN checkpoint_id END) AS id
                  FROM checkpoints WHERE thread_id IN {placeholders} GROUP BY 1) h
            LEFT JOIN {table} w ON w.thread_id = h.thread_id AND w.checkpoint_ns = '' AND w.checkpoint_id = h.id
            ORDER BY w.task_id, w.idx"""
        heads: dict[str, Head] = {}
        for row in await self._db.rows(query, **values):
            head = heads.setdefault(row["thread_id"], Head(row["id"] or "", []))
            if row["channel"] is not None:
                head.writes.append(self._decode_write(row))
        return heads

    def _decode_write(self, row: JsonObject) -> JsonObject:
        write = {"task": row["task_id"], "channel": row["channel"]}
        try:
            return {**write, "value": self._decoder.decode(row["type"], row["value"])}
        except UnreadableError as error:
            return {**write, "problem": str(error)}

    async def ancestors(self, thread_id: str, checkpoint_id: str) -> list[str]:
        """List the checkpoints that led to this one, newest first. Those of an abandoned fork are not among them."""
        query = f"SELECT checkpoint_id, parent_checkpoint_id FROM checkpoints WHERE {_OF_THREAD}"
        rows = await self._db.rows(query, thread=thread_id)
        parent_of = {row["checkpoint_id"]: row["parent_checkpoint_id"] for row in rows}
        ancestors = []
        parent = parent_of.pop(checkpoint_id, None)
        while parent in parent_of:
            ancestors.append(parent)
            parent = parent_of.pop(parent)
        return ancestors

    async def last_abandoned(self, thread_id: str, checkpoint_id: str) -> str | None:
        """Find the newest checkpoint before this one that nothing followed, which is the end of an abandoned fork."""
        query = f"""SELECT max(checkpoint_id) AS id FROM checkpoints WHERE {_OF_THREAD} AND checkpoint_id < :id
            AND checkpoint_id NOT IN (SELECT coalesce(parent_checkpoint_id, '') FROM checkpoints WHERE {_OF_THREAD})"""
        [row] = await self._db.rows(query, thread=thread_id, id=checkpoint_id)
        found: str | None = row["id"]
        return found

    async def checkpoint(self, thread_id: str, checkpoint_id: str) -> Checkpoint | None:
        """Read a checkpoint, or return None if it is gone. Raises UnreadableError."""
        query = (
            f"SELECT type, checkpoint, metadata FROM checkpoints WHERE {_OF_THREAD} AND checkpoint_id = :id"
        )
        rows = await self._db.rows(query, thread=thread_id, id=checkpoint_id)
        if not rows:
            return None
        [row] = rows
        stored = row["checkpoint"]
        if not self._has_blobs:
            stored = self._decoder.decode(row["type"], stored)
        if not isinstance(as_object(stored).get("channel_versions"), dict):
            raise UnreadableError("its checkpoint is damaged")
        checkpoint = Checkpoint(
            id=checkpoint_id,
            values=dict(as_object(stored.get("channel_values"))),
            written=frozenset(stored["channel_versions"]),
            metadata=as_object(parse_cell(row["metadata"], 1)),
        )
        if self._has_blobs:
            await self._add_blobs(thread_id, checkpoint)
        return checkpoint

    async def _add_blobs(self, thread_id: str, checkpoint: Checkpoint) -> None:
        query = """SELECT b.channel, b.type, b.blob FROM checkpoints c
            CROSS JOIN jsonb_each_text(c.checkpoint -> 'channel_versions') v
            JOIN checkpoint_blobs b ON b.thread_id = c.thread_id AND b.checkpoint_ns = ''
                AND b.channel = v.key AND b.version = v.value
            WHERE c.thread_id = :thread AND c.checkpoint_ns = '' AND c.checkpoint_id = :id AND b.type <> 'empty'"""
        for row in await self._db.rows(query, thread=thread_id, id=checkpoint.id):
            try:
                checkpoint.values[row["channel"]] = self._decoder.decode(row["type"], row["blob"])
            except UnreadableError as error:
                checkpoint.problems[row["channel"]] = str(error)


def _time_of(checkpoint_id: str) -> float:
    """Return when a checkpoint was made, or 0 if its id does not say. LangGraph's ids are UUIDs of version 6."""
    try:
        parsed = uuid.UUID(checkpoint_id)
    except ValueError:
        return 0
    if parsed.version != 6:
        return 0
    ticks = parsed.time_low << 28 | parsed.time_mid << 12 | parsed.time_hi_version & 0x0FFF
    return ticks / _UUID_TICKS_PER_SECOND - _UUID_SECONDS_BEFORE_1970
