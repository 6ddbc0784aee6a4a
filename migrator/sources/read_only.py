"""Defines what a source that cannot be written to does when it is asked to restore a session."""

from collections.abc import Iterator
from typing import ClassVar

from migrator.core.errors import InputError
from migrator.core.sessions import Transcript, restored_ids


class ReadOnlySource:
    """The part of `ExternalSource` that restores sessions, for a source that must refuse."""

    read_only_because: ClassVar[str]
    """The reason that the operator is given."""

    def restored_ids(self, session_id: str) -> Iterator[str]:
        return restored_ids(session_id)

    def why_not_restore(self, transcript: Transcript) -> str | None:
        return self.read_only_because

    async def restore(self, transcript: Transcript, new_id: str) -> None:
        raise InputError(f"A session cannot be restored: {self.read_only_because}.")
