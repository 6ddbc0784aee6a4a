"""An example of each kind of plug-in. pyproject.toml gives them their names."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from migrator.plugins import (
    CheckedTurn,
    CheckFinding,
    InputError,
    PromptSourceSettings,
    PromptVersion,
    UnreadableError,
)

_PROMISE = re.compile(r"\b(?:I|we) (?:promise|guarantee)\b", re.IGNORECASE)


def no_promises(turn: CheckedTurn) -> Iterator[CheckFinding]:
    """A check: the agent must not promise anything."""
    if promise := _PROMISE.search(turn.replayed.text):
        yield CheckFinding(f"The reply says “{promise[0]}”.", critical=True)


class JsonFolder:
    """A source: a folder with a file of messages for each session, such as chats/s-1.json."""

    def __init__(self, path: str, config_folder: Path) -> None:
        self._folder = config_folder / path

    def sessions(self) -> dict[str, float]:
        self._require_folder()
        return {file.stem: file.stat().st_mtime for file in self._folder.glob("*.json")}

    def read(self, session_id: str) -> Any:
        self._require_folder()
        file = self._folder / f"{session_id}.json"
        if file.parent != self._folder or not file.exists():
            return None
        try:
            messages = json.loads(file.read_bytes())
        except ValueError:
            raise UnreadableError("its file is not valid JSON") from None
        if not isinstance(messages, list):
            raise UnreadableError("its file is not a list of messages")
        return messages

    def _require_folder(self) -> None:
        """A folder that is not mounted must not look like one with no sessions."""
        if not self._folder.is_dir():
            raise InputError(f"there is no folder {self._folder}.")


class PromptLibrary:
    """A prompt source: `library:support/2` is the file library/support/2.md."""

    def __init__(self, settings: PromptSourceSettings) -> None:
        self._folder = settings.folder / "library"

    def read(self, name: str) -> PromptVersion:
        file = self._folder / f"{name}.md"
        if not file.is_file():
            raise InputError(f"The library has no prompt {name}.")
        return PromptVersion(prompt=file.parent.name, version=file.stem, content=file.read_text("utf-8"))
