"""Groups spans by trace and conversations by session, on disk, so that memory does not grow with the input."""

import pickle
import sqlite3
from collections.abc import Iterator
from itertools import groupby
from typing import Generic, TypeVar

T = TypeVar("T")


class DiskSorter(Generic[T]):
    """Stores items under keys, and gives them back grouped by key and sorted by time.

    SQLite keeps them in a private file that has no name, and so is gone when the process ends.
    """

    def __init__(self) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)  # an import reads it on the store's thread
        self._db.executescript(
            """PRAGMA journal_mode = OFF; PRAGMA cache_size = -512;
            CREATE TABLE items (key TEXT, at REAL, body BLOB);
            CREATE INDEX by_key ON items (key, at);
            CREATE TABLE keys (key TEXT UNIQUE);
            CREATE TABLE links (link TEXT, key TEXT);
            CREATE INDEX by_link ON links (link);"""
        )

    def add(self, key: str, item: T, at: float = 0) -> None:
        self._db.execute("INSERT INTO items VALUES (?, ?, ?)", (key, at, pickle.dumps(item)))
        self._db.execute("INSERT OR IGNORE INTO keys VALUES (?)", (key,))

    def __contains__(self, key: str) -> bool:
        return bool(self._db.execute("SELECT 1 FROM keys WHERE key = ?", (key,)).fetchone())

    def groups(self) -> Iterator[tuple[str, Iterator[T]]]:
        """Yield each key with its items. Keys come in the order they were added, and items by time and then that order."""
        query = "SELECT key, body FROM keys CROSS JOIN items USING (key) ORDER BY keys.rowid, at, items.rowid"
        for key, rows in groupby(self._db.execute(query), lambda row: row[0]):
            yield key, (pickle.loads(body) for _, body in rows)

    def add_link(self, link: str, key: str) -> None:
        """Remember that `link` leads to `key`. A link may be added several times."""
        self._db.execute("INSERT INTO links VALUES (?, ?)", (link, key))

    def pop_link(self, link: str) -> str | None:
        """Remove the earliest entry for `link` and return its key, or None if there is no entry."""
        query = "SELECT rowid, key FROM links WHERE link = ? ORDER BY rowid LIMIT 1"
        row = self._db.execute(query, (link,)).fetchone()
        if row is None:
            return None
        rowid, key = row
        self._db.execute("DELETE FROM links WHERE rowid = ?", (rowid,))
        return str(key)

    def close(self) -> None:
        self._db.close()
