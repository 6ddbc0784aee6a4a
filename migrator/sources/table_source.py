"""Defines the base class of the sources that read a database."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator, Sequence
from functools import partial

from migrator.core.errors import SchemaError, UnreadableError
from migrator.core.sessions import SessionInfo, Transcript, restored_ids
from migrator.core.values import JsonObject, digest_of
from migrator.formats.lenient_json import parse_json
from migrator.sources.database import UNTIL_THE_APP_HAS_RUN, Database
from migrator.sources.transcripts import describe_session, is_valid_id

_PAGE_SIZE = 200
RowsBySession = dict[str, JsonObject]
"""This maps a session's id to its rows, in the form that goes into its exact copy."""


class TableSource(ABC):
    """Lists and reads the sessions in a database. A subclass supplies the queries, and decodes their rows."""

    def __init__(self, database: Database) -> None:
        self._db = database
        self._schema_checked = False

    @abstractmethod
    async def _check_schema(self) -> None:
        """Raise SchemaError if the database does not have the expected tables."""

    @abstractmethod
    async def _list_sessions(self) -> dict[str, float]:
        """Map each session's id to when it was last active.

        Use one statement, so that no concurrent write can hide or repeat a session.
        """

    @abstractmethod
    async def _read_rows(self, session_ids: Sequence[str]) -> RowsBySession:
        """Read the rows of these sessions, leaving out any that are gone."""

    @abstractmethod
    def _decode(self, session_id: str, stored: JsonObject, revision: str) -> Transcript:
        """Build a transcript from a session's rows. Raises UnreadableError."""

    async def pages(self) -> AsyncIterator[list[SessionInfo]]:
        await self._db.close()  # the file may have been replaced, or the schema changed
        await self._check_schema()
        active_at = await self._list_sessions()
        ids = sorted(active_at)
        for start in range(0, len(ids), _PAGE_SIZE):
            yield await self._describe(ids[start : start + _PAGE_SIZE], active_at)

    async def _describe(self, session_ids: list[str], active_at: dict[str, float]) -> list[SessionInfo]:
        """Describe the sessions that still exist. One with an invalid id is not read, and is listed with its problem."""
        stored: RowsBySession = {}
        if valid_ids := list(filter(is_valid_id, session_ids)):
            stored = await self._read_rows(valid_ids)

        async def decode(session_id: str) -> Transcript | None:
            if session_id not in stored:
                return None
            return self._decode(session_id, stored[session_id], "")

        page = []
        for session_id in session_ids:
            if info := await describe_session(session_id, active_at[session_id], partial(decode, session_id)):
                page.append(info)
        return page

    async def _read_one(self, session_id: str) -> JsonObject | None:
        if not self._schema_checked:
            await self._check_schema()
            self._schema_checked = True
        return (await self._read_rows([session_id])).get(session_id)

    async def read(self, session_id: str) -> Transcript | None:
        stored = await self._read_one(session_id)
        if stored is None:
            return None
        return self._decode(session_id, stored, digest_of(stored))

    async def revision(self, session_id: str) -> str | None:
        """Return a digest of the session's rows. A count or a time would miss a message that was replaced."""
        stored = await self._read_one(session_id)
        if stored is None:
            return None
        return digest_of(stored)

    def restored_ids(self, session_id: str) -> Iterator[str]:
        return restored_ids(session_id)

    async def close(self) -> None:
        await self._db.close()


async def require_columns(database: Database, framework: str, table: str, *columns: str) -> None:
    """Raise SchemaError unless `table` exists and has these columns."""
    found = await database.columns(table)
    missing = [column for column in columns if column not in found]
    if not missing:
        return
    problem = f"it has no table `{table}`"
    hint = f"{UNTIL_THE_APP_HAS_RUN} Otherwise, check the target's settings."
    if found:
        problem = f"table `{table}` has no column `{missing[0]}`"
        hint = "Check the target's settings."
    raise SchemaError(f"{database.where} is not a database of {framework}: {problem}.", hint=hint)


def parse_cell(cell: object, row: int) -> object:
    """Parse a cell as JSON, unless the database already has. `row` is the row's number, for the error."""
    if not isinstance(cell, str):
        return cell
    try:
        return parse_json(cell)
    except ValueError:
        raise UnreadableError(f"row {row} is not valid JSON") from None
