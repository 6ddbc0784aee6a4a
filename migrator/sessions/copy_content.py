"""What a copy of a session contains, and how that is redacted so that it can still be replayed."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any, Self

from migrator.core.instructions import Instructions
from migrator.core.messages import SIGNED_PARTS
from migrator.core.request_settings import RecordedSettings
from migrator.core.sessions import COPIED_COMPACTIONS, COPIED_CONTEXTS, Transcript
from migrator.core.values import JsonObject, sha256
from migrator.formats.codecs.attachments import is_attachment
from migrator.formats.recorded_settings import read_recorded_settings
from migrator.formats.redaction import Redactor

_OPAQUE_PARTS = (*SIGNED_PARTS, "reasoning")
_ATTACHMENT = {"type": "text", "text": "[ATTACHMENT]"}
_STRUCTURE = ("role", "agent", "finish_reason")
"""The fields of a message that say what it is. A user's own pattern may match one by accident."""


@dataclass(frozen=True, slots=True)
class CopiedContent:
    """Everything of a session's own that a copy gets. The source's other records of it stay behind."""

    session_id: str
    messages: list[JsonObject]
    contexts: list[tuple[int, JsonObject]]
    """The context that applies from each position on."""
    latest_context: JsonObject
    compactions: list[JsonObject]
    attributes: dict[str, str]
    recorded: RecordedSettings
    """The model and settings that its trace logged, so that the copy is replayed as its original would be."""

    @classmethod
    def of(cls, transcript: Transcript, attributes: dict[str, str]) -> Self:
        history = transcript.history
        starts = {0, *(turn.position for turn in history.turns)}
        starts.update(served.position for served in transcript.served_turns)
        contexts: list[tuple[int, JsonObject]] = []
        for position in sorted(starts):
            context = transcript.context_at(position)
            if not contexts or context != contexts[-1][1]:
                contexts.append((position, context))
        messages = [message.raw for message in history.messages]
        compactions = [compaction.to_data() for compaction in transcript.compactions]
        recorded = read_recorded_settings(transcript.record)
        return cls(
            transcript.session_id, messages, contexts, transcript.context, compactions, attributes, recorded
        )

    @property
    def record(self) -> JsonObject:
        """Returns the record of the copy's transcript."""
        record: JsonObject = {COPIED_CONTEXTS: self.contexts, "restored_context": self.latest_context}
        if self.compactions:
            record[COPIED_COMPACTIONS] = self.compactions
        if self.recorded.model:
            record["model"] = self.recorded.model
        return record | self.recorded.settings


class _Encoded(dict[str, Any]):
    """Marks JSON that was stored as text, and is to be text again. Its one key is `value`."""

    def __init__(self, text: str) -> None:
        super().__init__(value=json.loads(text))
        self._text = text

    def encode(self, value: object) -> str:
        """Returns the text of the redacted value, which is the original text if nothing was redacted."""
        if value == self["value"]:
            return self._text
        return json.dumps(value, ensure_ascii=False)


def redacted(content: CopiedContent, instructions: Instructions, patterns: Sequence[str]) -> CopiedContent:
    """Returns the content with a placeholder for each secret, the same one wherever that secret appears."""
    redact = Redactor(patterns)
    # The model reads these in the prompt, so a replay would give them where the recording had a placeholder.
    redact.exempt(instructions.to_data())
    opened = [_open(message) for message in content.messages]
    # One call sees it all, so that a secret which only one field gives away is found in the others too.
    masked = redact(asdict(content) | {"messages": opened})

    session_id = content.session_id
    if masked["session_id"] != session_id:  # placeholders start afresh in each session, so they are no ids
        session_id = f"copy-{sha256(session_id)[:16]}"
    return CopiedContent(
        session_id=session_id,
        messages=list(map(_close, opened, masked["messages"])),
        contexts=[
            (start, after)
            for (start, _), (_, after) in zip(content.contexts, masked["contexts"], strict=True)
        ],
        latest_context=masked["latest_context"],
        compactions=[
            before | {"summary": _close(before["summary"], after["summary"])}
            for before, after in zip(content.compactions, masked["compactions"], strict=True)
        ],
        attributes=masked["attributes"],
        recorded=content.recorded,
    )


def _open(message: JsonObject) -> JsonObject:
    """Parses the JSON in a message's calls or result, and takes out the parts that patterns cannot search.

    As text, a number would be replaced by a placeholder with no quotes, and the call would no longer be JSON.
    """
    opened: JsonObject = json.loads(json.dumps(message))
    content = opened.get("content")
    if isinstance(content, list):
        opened["content"] = [
            _without_attachment(part) for part in content if _part_type(part) not in _OPAQUE_PARTS
        ]
    elif opened["role"] in ("tool", "function"):
        _decode(opened, "content")
    for call in opened.get("tool_calls") or ():
        _decode(call.get("function"), "arguments")
    _decode(opened.get("function_call"), "arguments")
    return opened


def _part_type(part: object) -> str:
    return str(part.get("type")) if isinstance(part, dict) else ""


def _without_attachment(part: object) -> object:
    return _ATTACHMENT if is_attachment(_part_type(part)) else part


def _decode(holder: object, key: str) -> None:
    if isinstance(holder, dict) and isinstance(holder.get(key), str):
        with suppress(ValueError, RecursionError):
            encoded = _Encoded(holder[key])
            if isinstance(encoded["value"], dict | list):
                holder[key] = encoded


def _close(opened: JsonObject, masked: JsonObject) -> JsonObject:
    """Turns a redacted message back into the form that `_open` was given."""
    closed: JsonObject = _close_value(opened, masked)
    return closed | {key: opened[key] for key in _STRUCTURE if key in opened}


def _close_value(opened: Any, masked: Any, field: str = "") -> Any:
    if isinstance(opened, _Encoded):
        return opened.encode(masked["value"])
    if isinstance(opened, list):
        return list(map(_close_value, opened, masked))
    if not isinstance(opened, dict):
        return masked
    closed = {key: _close_value(opened.get(key), value, key) for key, value in masked.items()}
    if field in ("function", "function_call") and "name" in opened:
        closed["name"] = opened["name"]
    return closed
