"""Reads a bundle, which is untrusted: no path in it leads outside it, and every file is held to its hash."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path, PurePosixPath
from typing import Any

from migrator.core.errors import InputError
from migrator.core.runs import Event, Verification
from migrator.core.stored import stored_dataclass
from migrator.core.values import JsonObject
from migrator.text import plural

FORMAT = 2
INDEX = "bundle.json"
_MAX_BYTES = 1_000_000_000


class NewerBundleError(InputError):
    pass


def is_bundle(path: Path) -> bool:
    """Even one that has lost its index."""
    return any(os.path.exists(path / name) for name in (INDEX, "runbook.json"))  # noqa: PTH110 - never raises


class Bundle:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        data = self._bytes(INDEX)
        self.digest = sha256(data).hexdigest()
        with self.blaming(INDEX):
            self.index: JsonObject = json.loads(data)
            if self.index["format"] > FORMAT:
                raise NewerBundleError.at(
                    folder, None, "a newer migrator wrote this bundle; upgrade to read it"
                )
            self.files: dict[str, str] = {
                str(name): str(digest) for name, digest in self.index["files"].items()
            }

    @contextmanager
    def blaming(self, name: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise InputError.at(self.folder, None, f"{name} is not as a bundle has it") from None

    def _bytes(self, name: str) -> bytes:
        parts = PurePosixPath(name).parts
        try:
            steps = [self.folder.joinpath(*parts[: depth + 1]) for depth in range(len(parts))]
            if (
                not parts
                or parts[0].startswith("/")
                or ".." in parts
                or any(step.is_symlink() for step in steps)
            ):
                raise InputError.at(self.folder, None, f"{name} leads outside the bundle")
            if not steps[-1].is_file():
                raise InputError.at(self.folder, None, f"{name} is missing")
            if steps[-1].stat().st_size > _MAX_BYTES:
                raise InputError.at(self.folder, None, f"{name} is larger than 1 GB")
            return steps[-1].read_bytes()
        except (OSError, ValueError):
            raise InputError.at(self.folder, None, f"{name} cannot be read") from None

    def text(self, name: str) -> str:
        if name not in self.files:
            raise InputError.at(self.folder, None, f"{name} is missing")
        if sha256(data := self._bytes(name)).hexdigest() != self.files[name]:
            raise InputError.at(self.folder, None, f"{name} was altered")
        with self.blaming(name):
            return data.decode("utf-8", "surrogatepass")

    def document(self, name: str) -> Any:
        with self.blaming(name):
            return json.loads(self.text(name))

    def verify(self, expected: str | None = None) -> Verification:
        problems = []
        for name in self.files:
            try:
                self._chain(name) if name == "events.jsonl" else self.text(name)
            except InputError as error:
                problems.append(str(error))
        entries = (
            Path(folder, name) for folder, inner, names in os.walk(self.folder) for name in (*inner, *names)
        )
        found = (path for path in entries if path.is_symlink() or not path.is_dir())
        added = {path.relative_to(self.folder).as_posix() for path in found if path.name != ".DS_Store"}
        problems += (f"{self.folder}: {name} was added" for name in sorted(added - {INDEX, *self.files}))
        if expected and expected != self.digest:
            problems.append(f"{self.folder}: its digest is not the expected one")
        return Verification(plural(len(self.files), "file"), self.digest, problems)

    def _chain(self, name: str) -> None:
        previous: JsonObject | None = None
        with self.blaming(name):
            for record in map(json.loads, self.text(name).splitlines()):
                linked = record["seq"] == previous["seq"] + 1 if previous else True
                whole = "kind" in record and not (record.get("redacted") and self.index["redacted"])
                if not linked or (
                    whole
                    and stored_dataclass(Event, record).hash_after(previous["hash"] if previous else "")
                    != record["hash"]
                ):
                    raise InputError.at(
                        self.folder, None, f"{name}: the chain breaks at audit record {record['seq']}"
                    )
                previous = record
