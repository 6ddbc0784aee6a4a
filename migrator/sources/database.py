"""Opens an app's own SQLite or PostgreSQL database. Statements name their values as `:name` in both."""

import asyncio
import re
import sqlite3
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import aiosqlite

from migrator.core.errors import OutageError, SchemaError, UnreadableError
from migrator.core.values import JsonObject
from migrator.extras import needs_extra
from migrator.store.sqlite.connection import wait_until_open
from migrator.text import public_url

if TYPE_CHECKING:
    from psycopg import AsyncConnection

Statement = tuple[str, Mapping[str, object]]
_TIMEOUT_SECONDS = 30
# Quoted text and `::` casts are matched first, so that they are left alone.
_PLACEHOLDER = re.compile(r"""('[^']*'|"[^"]*"|::)|:([A-Za-z_]\w*)""")

UNTIL_THE_APP_HAS_RUN = (
    "An app makes its database in its first conversation: let it have one, and then run `migrator sessions`."
)


class Database(Protocol):
    """An app's database. It is only read, except by `write`, which restoring a session uses."""

    where: str
    """This names the database in messages. It contains no password."""

    async def rows(self, query: str, **values: object) -> list[JsonObject]:
        """Run a query on a read-only connection, and return its rows as JSON values."""

    async def columns(self, table: str) -> list[str]:
        """List a table's columns. The list is empty if there is no such table."""

    async def write(self, statements: Sequence[Statement]) -> None:
        """Run statements in one transaction, on a connection of their own."""

    async def close(self) -> None:
        """Close the connection. The next query opens it again."""


def open_database(url: str, folder: Path) -> Database:
    """Open the database at `url`. A relative SQLite path starts from `folder`.

    It takes SQLAlchemy's addresses too, so that an app's own setting can be used as it is.
    """
    scheme, _, rest = url.partition("://")
    if scheme.startswith("sqlite"):
        path = rest[1:].partition("?")[0]
        return _SqliteDatabase(folder / path)
    return _PostgresDatabase(f"postgresql://{rest}")


def _json_value(value: object) -> Any:
    """Convert a cell to a value that JSON can carry. Bytes that are not UTF-8 are kept as escapes."""
    if isinstance(value, bytes):
        return value.decode("utf-8", "surrogateescape")
    if value is None or isinstance(value, str | int | float | dict | list):
        return value
    return str(value)


class _SqliteDatabase:
    def __init__(self, path: Path) -> None:
        self.where = str(path)
        self._path = path
        self._uri = path.absolute().as_uri()
        self._connection: aiosqlite.Connection | None = None
        self._lock = asyncio.Lock()

    @asynccontextmanager
    async def _translate_errors(self) -> AsyncIterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            if str(error) == "malformed JSON":
                raise UnreadableError("a value is not valid JSON") from None
            if isinstance(error, sqlite3.ProgrammingError) or error.sqlite_errorcode == sqlite3.SQLITE_ERROR:
                raise SchemaError(f"The source at {self.where} refused a query: {error}.") from None
            hint = "Check `url`."
            if not self._path.exists():
                hint = f"There is no such file. {UNTIL_THE_APP_HAS_RUN} Otherwise, check `url`."
            raise OutageError(f"The source at {self.where} cannot be used: {error}.", hint=hint) from None

    async def rows(self, query: str, **values: object) -> list[JsonObject]:
        async with self._lock, self._translate_errors():
            if self._connection is None:
                self._connection = await self._connect("ro")
                self._connection.text_factory = _json_value
                self._connection.row_factory = sqlite3.Row
            found = await self._connection.execute_fetchall(query, values)
        return [dict(zip(row.keys(), map(_json_value, row), strict=True)) for row in found]

    async def columns(self, table: str) -> list[str]:
        rows = await self.rows("SELECT name FROM pragma_table_info(:name)", name=table)
        return [row["name"] for row in rows]

    async def write(self, statements: Sequence[Statement]) -> None:
        async with self._translate_errors():
            db = await self._connect("rw")
            try:
                for statement, values in statements:
                    await db.execute(statement, values)
                await db.commit()
            finally:
                await db.close()

    async def _connect(self, mode: str) -> aiosqlite.Connection:
        return await wait_until_open(
            aiosqlite.connect(f"{self._uri}?mode={mode}", uri=True, timeout=_TIMEOUT_SECONDS)
        )

    async def close(self) -> None:
        async with self._lock:
            connection = self._connection
            self._connection = None
            if connection:
                await connection.close()


class _PostgresDatabase:
    def __init__(self, url: str) -> None:
        with needs_extra("postgres", "A PostgreSQL source"):
            import psycopg
        self._psycopg = psycopg
        self._url = url
        self.where = public_url(url)
        self._connection: AsyncConnection[Any] | None = None
        self._lock = asyncio.Lock()

    async def _connect(self) -> "AsyncConnection[Any]":
        """Connect without preparing or setting anything, since a pooler may share the connection with the app."""
        from psycopg import AsyncConnection, ProgrammingError, rows

        try:
            return await AsyncConnection.connect(
                self._url, connect_timeout=10, prepare_threshold=None, row_factory=rows.dict_row
            )
        except ProgrammingError:  # its message would quote the address, password and all
            raise SchemaError("The source's `url` is not a valid PostgreSQL address.") from None

    @asynccontextmanager
    async def _translate_errors(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(10 * _TIMEOUT_SECONDS):
                yield
        except TimeoutError:
            raise OutageError(f"The source at {self.where} did not answer in time.") from None
        except self._psycopg.Error as error:
            cause = error.diag.message_primary or str(error).partition("\n")[0]
            if isinstance(error, self._psycopg.DataError):
                raise UnreadableError(
                    f"the database could not take or give a value ({error.sqlstate})"
                ) from None
            if isinstance(error, self._psycopg.ProgrammingError):
                raise SchemaError(f"The source at {self.where} refused a query: {cause}.") from None
            raise OutageError(
                f"The source at {self.where} cannot be used: {cause}.", hint="Check `url`."
            ) from None

    async def rows(self, query: str, **values: object) -> list[JsonObject]:
        async with self._lock, self._translate_errors():
            if self._connection is None or self._connection.closed:
                self._connection = await self._connect()
                await self._connection.set_read_only(True)
            async with self._connection.transaction():
                cursor = await self._connection.execute(_for_psycopg(query), values)
                found = await cursor.fetchall()
        return [{name: _json_value(value) for name, value in row.items()} for row in found]

    async def columns(self, table: str) -> list[str]:
        query = "SELECT attname FROM pg_attribute WHERE attrelid = to_regclass(:name) AND attnum > 0"
        return [row["attname"] for row in await self.rows(query, name=quoted(table))]

    async def write(self, statements: Sequence[Statement]) -> None:
        async with self._translate_errors(), await self._connect() as connection:
            for statement, values in statements:
                await connection.execute(_for_psycopg(statement), values)

    async def close(self) -> None:
        async with self._lock:
            if self._connection:
                await self._connection.close()


def _for_psycopg(query: str) -> bytes:
    """Rewrite a query's `:name` placeholders as psycopg's `%(name)s`."""
    return _PLACEHOLDER.sub(lambda found: found[1] or f"%({found[2]})s", query.replace("%", "%%")).encode()


def quoted(name: str) -> str:
    """Quote the name of a table or column for SQL. A table's name may begin with its schema."""
    return ".".join('"' + part.replace('"', '""') + '"' for part in name.split("."))


def in_list(ids: Sequence[str]) -> tuple[str, dict[str, str]]:
    """Return the placeholders to put after `IN`, and their values."""
    values = {f"id{number}": id_ for number, id_ in enumerate(ids)}
    return f"({', '.join(f':{name}' for name in values)})", values
