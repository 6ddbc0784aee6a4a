"""What the sources that read a database share."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import suppress
from functools import partial

from migrator.core.errors import SchemaError, UnreadableError
from migrator.core.sessions import SessionInfo, Transcript, check_session_id, restored_ids
from migrator.core.values import JsonObject, digest_of
from migrator.formats.lenient_json import parse
from migrator.sources.database import Database
from migrator.sources.transcripts import listing_of

_PAGE = 200
Stored = dict[str, JsonObject]
"""Each session's rows, as they go into its exact copy."""


class TableSource(ABC):
    def __init__(self, database: Database) -> None:
        self._db = database
        self._checked = False

    @abstractmethod
    async def _check_schema(self) -> None: ...

    @abstractmethod
    async def _sessions(self) -> dict[str, float]:
        """Each id, with when it was last active. One statement gives them, so no write can hide or repeat one."""

    @abstractmethod
    async def _stored(self, session_ids: Sequence[str]) -> Stored:
        """Those that are gone are left out."""

    @abstractmethod
    def _decode(self, session_id: str, stored: JsonObject, revision: str) -> Transcript: ...

    async def pages(self) -> AsyncIterator[list[SessionInfo]]:
        await self._db.close()  # the file may have been replaced, or the schema changed
        await self._check_schema()
        active = await self._sessions()
        ids = sorted(active)
        for start in range(0, len(ids), _PAGE):
            page = ids[start : start + _PAGE]
            stored = await self._stored(usable) if (usable := list(filter(_usable, page))) else {}
            yield [
                listing_of(id_, active[id_], partial(self._decode, id_, stored.get(id_, {}), ""))
                for id_ in page
                if id_ in stored or not _usable(id_)
            ]

    async def _one(self, session_id: str) -> JsonObject | None:
        if not self._checked:
            await self._check_schema()
            self._checked = True
        return (await self._stored([session_id])).get(session_id)

    async def read(self, session_id: str) -> Transcript | None:
        stored = await self._one(session_id)
        return None if stored is None else self._decode(session_id, stored, digest_of(stored))

    async def revision(self, session_id: str) -> str | None:
        """Of the rows themselves, since a count or a time misses a message that was replaced."""
        stored = await self._one(session_id)
        return None if stored is None else digest_of(stored)

    def restored_ids(self, session_id: str) -> Iterator[str]:
        return restored_ids(session_id)

    async def close(self) -> None:
        await self._db.close()

    async def _require(self, layout: str, table: str, *columns: str) -> None:
        found = await self._db.columns(table)
        if missing := [column for column in columns if column not in found]:
            lack = f"table `{table}` has no column `{missing[0]}`" if found else f"it has no table `{table}`"
            raise SchemaError(
                f"{self._db.where} is not a database of {layout}: {lack}.",
                hint="Check the target's settings.",
            )


def _usable(session_id: str) -> bool:
    with suppress(ValueError):
        return bool(check_session_id(session_id))
    return False


def json_in(cell: object, row: int) -> object:
    try:
        return parse(cell) if isinstance(cell, str) else cell
    except ValueError:
        raise UnreadableError(f"row {row} is not valid JSON") from None
