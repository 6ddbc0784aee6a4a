"""Loads the instructions that a person names, wherever they do so: from a file, or else from a prompt source."""

from pathlib import Path
from typing import Protocol

from migrator.config.document import Document, KeyPath
from migrator.config.load_instructions import (
    LocalFile,
    error_at,
    missing_file_error,
    parse_instructions,
    reworded,
)
from migrator.core.errors import InputError, OutageError
from migrator.core.instructions import PartialInstructions
from migrator.core.labels import LabelChange, split_reference


class ReferenceReader(Protocol):
    """What loading needs of the prompt sources."""

    @property
    def schemes(self) -> list[str]: ...

    def read(self, reference: str, folder: Path) -> PartialInstructions: ...

    def check_move(self, change: LabelChange) -> None: ...


class InstructionsLoader:
    """Loads instructions by name. It reads each reference once, so a label that moves meanwhile has one meaning."""

    def __init__(self, sources: ReferenceReader) -> None:
        self.sources = sources
        self._read: dict[tuple[str, Path], PartialInstructions] = {}

    def load(self, name: Path) -> PartialInstructions:
        """Load the instructions that a command's argument names."""
        file = LocalFile(name, self._read_reference)
        if not file.exists() and (found := self._read_reference(str(name), Path())):
            return found
        return parse_instructions(file)

    def load_named(self, document: Document, key_path: KeyPath, name: str) -> PartialInstructions:
        """Load the instructions that `document` names at `key_path`."""
        file = LocalFile(document.path, self._read_reference).beside(name)
        if file.exists():
            return parse_instructions(file)
        try:
            found = self._read_reference(name, document.path.parent)
        except (InputError, OutageError) as error:
            raise error_at(document, key_path, error) from None
        if found:
            return found
        missing = missing_file_error(document, key_path, file.path)
        if scheme := split_reference(name)[0]:
            missing.hint += (
                f" Nor is `{scheme}` a prompt source: those are {', '.join(self.sources.schemes)}."
            )
        raise missing

    def _read_reference(self, name: str, folder: Path) -> PartialInstructions | None:
        """Return what a reference names, or None if `name` is not a reference."""
        scheme, _ = split_reference(name)
        if not scheme or scheme not in self.sources.schemes:
            return None
        if (name, folder) not in self._read:
            try:
                self._read[name, folder] = self.sources.read(name, folder)
            except (InputError, OutageError) as error:
                if str(error).startswith(f"{name}:"):  # as from a file in git
                    raise
                raise reworded(error, f"{name}: {error}") from None
        return self._read[name, folder]
