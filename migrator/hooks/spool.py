"""The spool keeps on disk the turns that the store could not take, until it can.

Each turn is one file, which any process may deliver. Attributes and signals have files of their own, under a suffix
that earlier releases do not read: those would deliver the turn and delete its file, with all that they do not know.
"""

import json
import logging
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Self

from migrator.core.messages import Message
from migrator.core.stored_records import read_stored_model
from migrator.core.turn_reports import TurnNotes
from migrator.core.values import JsonObject, sha256, to_json
from migrator.hooks.metadata import SessionMetadata
from migrator.hooks.transactions import EndedTurn
from migrator.store import sqlite_path
from migrator.store.identity import StoreIdentity
from migrator.store.tables.turns import HookVersion, TurnRecord
from migrator.text import public_url

log = logging.getLogger("migrator.hook")

_FORMAT = 1
"""A new key needs no new format, since readers ignore the keys that they do not know."""
_POSTPONE_SECONDS = 60.0
_TURN_SUFFIX = ".json"
_METADATA_SUFFIX = ".signals"


@dataclass(frozen=True, slots=True)
class SpooledTurn:
    """An ended turn that is waiting in the spool, or attributes and signals that are."""

    content: EndedTurn | SessionMetadata
    store: StoreIdentity | None = None
    """The store that the turn belongs to. It is None if the first released hook wrote it, or it is in memory."""
    path: Path | None = None
    """The turn's file, or None if none could be written and the turn is in memory only."""
    size: int = 0

    @property
    def key(self) -> Path | str:
        if self.path:
            return self.path
        if isinstance(self.content, EndedTurn):
            return self.content.turn.id
        return self.content.id + _METADATA_SUFFIX

    @property
    def is_turn(self) -> bool:
        return isinstance(self.content, EndedTurn)


def default_folder(url: str) -> Path:
    """Returns the folder where this machine's hooks spool for a store's address, if they have no better one."""
    state = Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"))  # noqa: PTH111 - never raises
    return state / "migrator" / "spool" / sha256(public_url(url))[:16]


class Spool:
    """The folders in which turns wait for the store. It writes to the first that works, and reads them all."""

    def __init__(self, *folders: Path, beside_store: Path | None = None) -> None:
        self._folders = [beside_store, *folders] if beside_store else list(folders)
        self._beside_store = beside_store
        self._in_memory: dict[Path | str, SpooledTurn] = {}
        self._not_before: dict[Path | str, float] = {}
        self._warned_addresses: set[str] = set()

    @classmethod
    def of_hook(cls, url: str, folder: Path | None) -> Self:
        """Returns the spool of a hook that connects to `url`. `folder` is the hook's `spool` argument."""
        if folder:
            return cls(folder.absolute(), default_folder(url))
        # The store's own volume is the likeliest to outlive a container.
        path = sqlite_path(url)
        if path is None:
            return cls(default_folder(url))
        return cls(default_folder(url), beside_store=path.with_name(f"{path.name}.spool"))

    def write_turn(self, ended: EndedTurn, store: StoreIdentity) -> None:
        """Spools a turn: writes it durably to disk, or keeps it in memory if no folder can be written to."""
        name = f"{ended.ended_at:018.6f}-{ended.turn.id}{_TURN_SUFFIX}"
        if not self._write(name, _encode(ended, store)):
            log.error("Turn %s could not be spooled to disk. It is kept in memory only.", ended.turn.id)
            self._keep_in_memory(SpooledTurn(ended))
        elif not ended.metadata.is_empty:
            self.write_metadata(ended.metadata, store)

    def write_metadata(self, metadata: SessionMetadata, store: StoreIdentity) -> None:
        """Spools attributes and signals, as `write_turn` does a turn."""
        name = f"{metadata.at:018.6f}-{metadata.id}{_METADATA_SUFFIX}"
        text = to_json({"format": _FORMAT, "store": asdict(store), "metadata": asdict(metadata)})
        if not self._write(name, text):
            self._keep_in_memory(SpooledTurn(metadata))

    def _write(self, name: str, text: str) -> bool:
        """Writes a file to the first folder that takes it, and returns whether any did."""
        for folder in self._folders:
            try:
                # If the store's own folder has gone, an empty one must not be created in its place.
                folder.mkdir(mode=0o700, exist_ok=True, parents=folder != self._beside_store)
                _write_durably(folder / name, text)
            except OSError as error:
                if folder != self._beside_store:
                    log.error("The spool %s cannot be written to: %s.", folder, error.strerror)
            else:
                return True
        return False

    def _keep_in_memory(self, spooled: SpooledTurn) -> None:
        self._in_memory[spooled.key] = spooled

    def count(self) -> int:
        """Counts the turns that are waiting, for whichever store, without reading their files."""
        return self.count_in_memory() + sum(path.suffix == _TURN_SUFFIX for path in self._files())

    def count_in_memory(self) -> int:
        return sum(spooled.is_turn for spooled in list(self._in_memory.values()))

    def __iter__(self) -> Iterator[SpooledTurn]:
        """Yields the turns that are waiting, for whichever store, oldest first."""
        yield from [spooled for spooled in list(self._in_memory.values()) if self._is_due(spooled.key)]
        for path in filter(self._is_due, self._files()):
            try:
                spooled = _decode(path)
            except OSError:
                continue  # another process has just delivered it
            except (ValueError, LookupError, TypeError, AttributeError):
                log.error(
                    "The spooled turn in %s cannot be read, so it is renamed to end in .unreadable.", path
                )
                with suppress(OSError):
                    path.rename(path.with_suffix(".unreadable"))
                continue
            if spooled:
                yield spooled
            else:
                self._skip_for_now(path)

    def turns_marked_for(self, store: StoreIdentity) -> Iterator[SpooledTurn]:
        """Yields only the turns whose files say that they belong to this store."""
        return (spooled for spooled in self if spooled.store and spooled.store.is_same_store(store))

    def turns_deliverable_to(self, store: StoreIdentity) -> Iterator[SpooledTurn]:
        """Yields the turns that belong to this store or name no store, and warns of any others."""
        for spooled in self:
            if spooled.store is None or spooled.store.is_same_store(store):
                yield spooled
                continue
            self._skip_for_now(spooled.key)
            if spooled.store.address not in self._warned_addresses:
                self._warned_addresses.add(spooled.store.address)
                log.warning(
                    "Turns such as %s are for another store, at %s, and are left there. If this store has taken"
                    " its place, see `migrator store deliver --help`.",
                    spooled.path,
                    spooled.store.address,
                )

    def postpone(self, spooled: SpooledTurn, error: Exception) -> None:
        """Keeps a turn that the store rejected, to try again later.

        Only the error's type is logged, since its message may quote the turn.
        """
        log.error("The store did not take the spooled turn %s (%s).", spooled.key, type(error).__name__)
        self._skip_for_now(spooled.key)

    def remove(self, delivered: Iterable[SpooledTurn]) -> None:
        for spooled in delivered:
            self._in_memory.pop(spooled.key, None)
            self._not_before.pop(spooled.key, None)
            if spooled.path:
                with suppress(OSError):
                    spooled.path.unlink()

    def _skip_for_now(self, key: Path | str) -> None:
        self._not_before[key] = time.monotonic() + _POSTPONE_SECONDS

    def _is_due(self, key: Path | str) -> bool:
        return self._not_before.get(key, 0) <= time.monotonic()

    def _files(self) -> list[Path]:
        files: list[Path] = []
        for folder in self._folders:
            with suppress(OSError):
                files += (
                    path for path in folder.iterdir() if path.suffix in (_TURN_SUFFIX, _METADATA_SUFFIX)
                )
        return sorted(files, key=lambda path: path.name)


def _encode(ended: EndedTurn, store: StoreIdentity) -> str:
    hook = ended.turn.hook
    return to_json(
        {
            "format": _FORMAT,
            "store": asdict(store),
            "hook": hook and asdict(hook),
            "turn": ended.turn.to_data(),
            "attributes": ended.turn.attributes,
            "ended_at": ended.ended_at,
            "by_app_clock": ended.by_app_clock,
            "messages": [message.raw for message in ended.messages],
            "failed": ended.failed,
            "notes": ended.notes and ended.notes.model_dump(),
        }
    )


def _decode(path: Path) -> SpooledTurn | None:
    """Reads a spool file. Returns None if it has a later format, which is left for the hook that wrote it."""
    text = path.read_text("ascii")
    data = json.loads(text)
    if data["format"] > _FORMAT:
        return None
    identity = None
    if store := data.get("store"):
        identity = StoreIdentity(store["address"], store["id"], store["place"])
    decode = _decode_turn if path.suffix == _TURN_SUFFIX else _decode_metadata
    return SpooledTurn(decode(data), identity, path, len(text))


def _decode_metadata(data: JsonObject) -> SessionMetadata:
    return SessionMetadata(**{field.name: data["metadata"][field.name] for field in fields(SessionMetadata)})


def _decode_turn(data: JsonObject) -> EndedTurn:
    turn = replace(TurnRecord.from_data(data["turn"]), attributes=data.get("attributes", {}))
    if hook := data.get("hook"):
        turn = replace(turn, hook=HookVersion(hook["version"], hook["host"]))
    messages = tuple(map(Message.parse, data["messages"]))
    ended = EndedTurn(
        turn, data["ended_at"], messages, data.get("by_app_clock", False), data.get("failed", False)
    )
    if notes := data.get("notes"):
        ended = replace(ended, notes=read_stored_model(TurnNotes, notes))
    return ended


def _write_durably(path: Path, text: str) -> None:
    """Writes a file for its owner only, so that it appears whole or not at all, and survives a power cut."""
    draft = path.with_suffix(".draft")
    try:
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        with os.fdopen(descriptor, "w", encoding="ascii") as file:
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
