"""Reads and verifies a bundle, the folder of files that `migrator export` writes.

A bundle is untrusted input. No path in it may lead outside it, and every file is compared with its hash in the
index.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path, PurePosixPath
from typing import Any

from migrator.core.audit import Event, Verification
from migrator.core.errors import InputError
from migrator.core.stored_records import read_stored_dataclass
from migrator.core.values import JsonObject
from migrator.text import plural

FORMAT = 2
INDEX = "bundle.json"
"""The file that lists every other file with its hash. Its own hash is the bundle's digest."""
OPTIONAL_PARTS = "more.json"
"""The file with the other agents, slot defaults and renamed tools of instructions that have any."""
_MAX_BYTES = 1_000_000_000


class NewerBundleError(InputError):
    """The bundle is in a format that only a newer migrator can read."""


def is_bundle(path: Path) -> bool:
    """Whether the path is a bundle, even one that has lost its index."""
    return any(os.path.exists(path / name) for name in (INDEX, "runbook.json"))  # noqa: PTH110 - never raises


class Bundle:
    """A bundle on disk. Its methods raise InputError for a file that is missing, altered or malformed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        data = self._read_bytes(INDEX)
        self.digest = sha256(data).hexdigest()
        with self.parsing(INDEX):
            self.index: JsonObject = json.loads(data)
            if self.index["format"] > FORMAT:
                raise NewerBundleError.at(
                    folder, None, "a newer migrator wrote this bundle; upgrade to read it"
                )
            self.files = {str(name): str(digest) for name, digest in self.index["files"].items()}

    @property
    def is_redacted(self) -> bool:
        return bool(self.index.get("redacted"))

    def session_folders(self) -> list[str]:
        """Returns the folder of each session of a run."""
        with self.parsing(INDEX):
            # The index is untrusted, and could claim any number of sessions.
            count = min(self.index["sessions"], len(self.files))
            return [f"sessions/{number:06}" for number in range(1, count + 1)]

    def require_intact(self) -> None:
        """Raises InputError if a file was altered, removed or added."""
        if problems := self.verify().problems:
            raise InputError("\n".join(problems[:10]))

    def error(self, problem: str, *, hint: str = "") -> InputError:
        """Makes an error whose message starts with the bundle's folder."""
        return InputError.at(self.folder, None, problem, hint=hint)

    @contextmanager
    def parsing(self, name: str) -> Iterator[None]:
        """Turns any error that data of the wrong shape causes in the block into an InputError that names the file."""
        try:
            yield
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise self.error(f"{name} is malformed") from None

    def read_text(self, name: str) -> str:
        """Returns the text of a file, after comparing it with its hash."""
        if name not in self.files:
            raise self.error(f"{name} is missing")
        data = self._read_bytes(name)
        if sha256(data).hexdigest() != self.files[name]:
            raise self.error(f"{name} was altered")
        with self.parsing(name):
            return data.decode("utf-8", "surrogatepass")

    def read_json(self, name: str) -> Any:
        with self.parsing(name):
            return json.loads(self.read_text(name))

    def verify(self, expected: str | None = None) -> Verification:
        """Looks for files that were altered, removed or added. `expected` is the digest that the export printed."""
        problems = []
        for name in self.files:
            try:
                if name == "events.jsonl":
                    self._verify_audit_chain(name)
                else:
                    self.read_text(name)
            except InputError as error:
                problems.append(str(error))
        for name in sorted(self._names_on_disk() - {INDEX, *self.files}):
            problems.append(f"{self.folder}: {name} was added")
        if expected and expected != self.digest:
            problems.append(f"{self.folder}: its digest is not the expected one")
        return Verification(plural(len(self.files), "file"), self.digest, problems)

    def _read_bytes(self, name: str) -> bytes:
        try:
            if self._leads_outside(name):
                raise self.error(f"{name} leads outside the bundle")
            path = self.folder / name
            if not path.is_file():
                raise self.error(f"{name} is missing")
            if path.stat().st_size > _MAX_BYTES:
                raise self.error(f"{name} is larger than 1 GB")
            return path.read_bytes()
        except (OSError, ValueError):
            raise self.error(f"{name} cannot be read") from None

    def _leads_outside(self, name: str) -> bool:
        """Whether the name is empty or absolute, or passes through `..` or a symbolic link."""
        parts = PurePosixPath(name).parts
        if not parts or parts[0].startswith("/") or ".." in parts:
            return True
        path = self.folder
        for part in parts:
            path /= part
            if path.is_symlink():
                return True
        return False

    def _names_on_disk(self) -> set[str]:
        """Returns the names of all files and symbolic links in the folder, except those that macOS adds."""
        names = set()
        for parent, folders, files in os.walk(self.folder):
            for name in (*folders, *files):
                path = Path(parent, name)
                if name != ".DS_Store" and (path.is_symlink() or not path.is_dir()):
                    names.add(path.relative_to(self.folder).as_posix())
        return names

    def _verify_audit_chain(self, name: str) -> None:
        previous: JsonObject | None = None
        with self.parsing(name):
            for record in map(json.loads, self.read_text(name).splitlines()):
                if not self._follows(record, previous):
                    raise self.error(f"{name}: the chain breaks at audit record {record['seq']}")
                previous = record

    def _follows(self, record: JsonObject, previous: JsonObject | None) -> bool:
        """Whether an audit record has the next number and, where it can be recomputed, the right hash."""
        if previous and record["seq"] != previous["seq"] + 1:
            return False
        if (
            "kind" not in record
        ):  # it is about another run or session, so only its number and hash were exported
            return True
        if record.get("redacted") and self.index["redacted"]:
            return True
        previous_hash = previous["hash"] if previous else ""
        return bool(read_stored_dataclass(Event, record).hash_after(previous_hash) == record["hash"])
