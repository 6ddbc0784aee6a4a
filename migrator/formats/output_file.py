"""A file of conversation text that a command writes: whole or not at all, and for its owner's eyes only."""

import os
import re
import sqlite3
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from migrator.core.errors import InputError

Write = Callable[[Iterable[str]], None]
_SMALLEST_DATABASE = 512


@contextmanager
def output_file(path: Path | None, *inputs: Path) -> Iterator[Write]:
    """Finds out that `path` cannot be written on entry, before any model call is paid for."""
    if path is None:
        yield lambda lines: None
        return
    with _blaming(path):
        if objection := _objection(path, inputs):
            raise InputError.at(path, None, objection)
        # A pipe or a device is written to, since a rename would replace it.
        final = path if (stream := path.exists() and not path.is_file()) else path.resolve()
        draft = final if stream else _draft_beside(final)

    def write(lines: Iterable[str]) -> None:
        with _blaming(path):
            with draft.open("w", encoding="utf-8") as file:
                file.writelines(f"{line}\n" for line in lines)
            if not stream:
                draft.replace(final)

    try:
        yield write
    finally:
        if not stream:
            draft.unlink(missing_ok=True)


def _objection(path: Path, inputs: Iterable[Path]) -> str | None:
    if path.is_dir():
        return "is a folder"
    if any(path.exists() and one.exists() and path.samefile(one) for one in inputs):
        return "is an input, and is not overwritten"
    database = path.with_name(re.sub("-(wal|shm)$", "", path.name))
    return "is part of a database, and is not overwritten" if _is_sqlite(database) else None


def _is_sqlite(path: Path) -> bool:
    """SQLite is asked, since closing a file that we had opened ourselves would drop this process's locks on it."""
    if not path.is_file() or path.stat().st_size < _SMALLEST_DATABASE:
        return False
    try:
        with closing(
            sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, timeout=0)
        ) as connection:
            connection.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        return error.sqlite_errorcode not in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CANTOPEN)
    return True


def _draft_beside(final: Path) -> Path:
    final.parent.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(prefix=".migrator-", dir=final.parent)
    os.close(descriptor)
    return Path(name)


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError.at(path, None, f"cannot be written: {error.strerror}") from None
