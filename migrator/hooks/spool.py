"""Turns that the store could not take, kept on disk until it can. One file a turn, for any process to deliver."""

import json
import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict
from itertools import islice
from pathlib import Path

from migrator.core.messages import Message
from migrator.core.text import public_url
from migrator.core.values import sha256, to_json
from migrator.hooks.ledger import EndedTurn
from migrator.store import sqlite_path
from migrator.store.turns import TurnRecord

log = logging.getLogger("migrator.hook")

_BATCH = 100


class Spool:
    def __init__(self, url: str, folder: Path | None) -> None:
        self._beside_store: Path | None = None
        self._unwritten: dict[str, EndedTurn] = {}
        if folder:
            self._folders = [folder.absolute()]
            return
        state = Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"))  # noqa: PTH111 - never raises
        self._folders = [state / "migrator" / "spool" / sha256(public_url(url))[:16]]
        if path := sqlite_path(url):
            # The store's own volume is the likeliest to outlive a container.
            self._beside_store = path.with_name(f"{path.name}.spool")
            self._folders.insert(0, self._beside_store)

    def add(self, ended: EndedTurn) -> None:
        for folder in self._folders:
            with suppress(OSError):
                # A store's folder that has gone must not be made again in its place.
                folder.mkdir(mode=0o700, exist_ok=True, parents=folder != self._beside_store)
                _write_durably(folder / _name(ended), _encode(ended))
                return
        log.error("Turn %s could not be spooled to disk. It is kept in memory only.", ended.turn.id)
        self._unwritten[ended.turn.id] = ended

    def __iter__(self) -> Iterator[EndedTurn]:
        yield from list(self._unwritten.values())
        for path in self._files():
            try:
                yield _decode(path.read_text("ascii"))
            except OSError:
                continue  # another process has just delivered it
            except (ValueError, LookupError, TypeError):
                log.error("The spooled turn in %s cannot be read, and is set aside.", path)
                with suppress(OSError):
                    path.rename(path.with_suffix(".unreadable"))

    def batches(self) -> Iterator[list[EndedTurn]]:
        spooled = iter(self)
        return iter(lambda: list(islice(spooled, _BATCH)), [])

    def _files(self) -> list[Path]:
        files: list[Path] = []
        for folder in self._folders:
            with suppress(OSError):
                files += folder.glob("*.json")
        return sorted(files, key=lambda path: path.name)

    def remove(self, delivered: Iterable[EndedTurn]) -> None:
        for ended in delivered:
            self._unwritten.pop(ended.turn.id, None)
            for folder in self._folders:
                with suppress(OSError):
                    (folder / _name(ended)).unlink()


def _name(ended: EndedTurn) -> str:
    return f"{ended.ended_at:018.6f}-{ended.turn.id}.json"


def _encode(ended: EndedTurn) -> str:
    messages = [message.raw for message in ended.messages]
    return to_json(
        {"format": 1, "turn": asdict(ended.turn), "ended_at": ended.ended_at, "messages": messages}
    )


def _decode(text: str) -> EndedTurn:
    data = json.loads(text)
    return EndedTurn(
        TurnRecord(**data["turn"]), data["ended_at"], tuple(map(Message.parse, data["messages"]))
    )


def _write_durably(path: Path, text: str) -> None:
    draft = path.with_suffix(".draft")
    try:
        with os.fdopen(
            os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w", encoding="ascii"
        ) as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.rename(path)
    finally:
        draft.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
