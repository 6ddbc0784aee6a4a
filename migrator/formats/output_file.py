"""Writes a command's output file whole or not at all. Only its owner can read it, as it contains conversations."""

import os
import re
import sqlite3
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from migrator.core.errors import InputError

WriteLines = Callable[[Iterable[str]], None]
_MIN_DATABASE_BYTES = 512


@contextmanager
def output_file(path: Path | None, *inputs: Path) -> Iterator[WriteLines]:
    """Yield a function that writes lines to `path`, or that does nothing if `path` is None.

    A path that cannot be written, or is one of `inputs`, is refused on entry, before any model call is paid for.
    """
    if path is None:
        yield lambda lines: None
        return
    with _translate_os_errors(path):
        if reason := _reason_not_to_write(path, inputs):
            raise InputError.at(path, None, reason)
        is_stream = path.exists() and not path.is_file()
        if is_stream:  # a pipe or a device is written to directly, since a rename would replace it
            final = draft = path
        else:
            final = path.resolve()
            draft = _create_draft(final)

    def write(lines: Iterable[str]) -> None:
        with _translate_os_errors(path):
            with draft.open("w", encoding="utf-8") as file:
                file.writelines(f"{line}\n" for line in lines)
            if not is_stream:
                draft.replace(final)

    try:
        yield write
    finally:
        if not is_stream:
            draft.unlink(missing_ok=True)


def _reason_not_to_write(path: Path, inputs: Iterable[Path]) -> str | None:
    if path.is_dir():
        return "is a folder"
    if any(path.exists() and source.exists() and path.samefile(source) for source in inputs):
        return "is an input, and is not overwritten"
    database = path.with_name(re.sub("-(wal|shm)$", "", path.name))
    if _is_sqlite(database):
        return "is part of a database, and is not overwritten"
    return None


def _is_sqlite(path: Path) -> bool:
    """Ask SQLite whether the file is a database.

    We must not open it ourselves, since closing it again would drop this process's locks on it.
    """
    if not path.is_file() or path.stat().st_size < _MIN_DATABASE_BYTES:
        return False
    uri = f"{path.absolute().as_uri()}?mode=ro"
    try:
        with closing(sqlite3.connect(uri, uri=True, timeout=0)) as connection:
            connection.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        return error.sqlite_errorcode not in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CANTOPEN)
    return True


def _create_draft(final: Path) -> Path:
    """Create an empty private file in the folder of `final`, to be renamed to it later."""
    final.parent.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(prefix=".migrator-", dir=final.parent)
    os.close(descriptor)
    return Path(name)


@contextmanager
def _translate_os_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError.at(path, None, f"cannot be written: {error.strerror}") from None
