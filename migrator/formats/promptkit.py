"""Reads and writes PromptKit's recordings, which is also the format that `migrator record` writes."""

from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from migrator.core.history import History
from migrator.core.instructions import Instructions
from migrator.core.messages import Message
from migrator.core.recordings import Recording
from migrator.core.values import JsonObject
from migrator.formats.codecs.tools import decode_tools
from migrator.formats.json_files import errors_at, read_records

_FORMAT_VERSION = 1
_NANOSECONDS = 1e9
_NOT_A_RECORDING = "expected a recording: an object with an `events` list"


def encode_recording(recording: Recording) -> JsonObject:
    """Convert a recording to PromptKit's JSON. Each event's data is the stored message itself, so nothing is lost."""
    timed = zip(recording.history.messages, recording.offsets, strict=True)
    events = [
        {
            "sequence": number,
            "type": "message.created",
            "offset": round(offset * _NANOSECONDS),
            "session_id": recording.session_id,
            "data": message.raw,
        }
        for number, (message, offset) in enumerate(timed, 1)
    ]
    metadata = {
        "session_id": recording.session_id,
        "duration": events[-1]["offset"] if events else 0,
        "event_count": len(events),
        "version": "1.0",
        "migrator": {"format": _FORMAT_VERSION, "instructions": recording.instructions.to_data()},
    }
    return {"metadata": metadata, "events": events}


def read_recording(path: Path) -> Recording:
    """Read a file that contains exactly one recording. Raises InputError."""
    hint = "Make a recording with `migrator record SESSION --out FILE`."
    documents = [record.value for record in read_records(path, hint)]
    with errors_at(path, None, hint):
        if len(documents) != 1:
            raise ValueError(_NOT_A_RECORDING)
        return decode_recording(documents[0])


def decode_recording(raw: object) -> Recording:
    """Convert PromptKit's JSON to a recording. Raises a ValueError that names the event and never quotes content."""
    document = _normalize_keys(raw)
    events = document.get("events")
    if not isinstance(events, list):
        raise ValueError(_NOT_A_RECORDING)
    messages = []
    offsets = []
    for number, event in enumerate(map(_normalize_keys, events), 1):
        if event.get("type") in ("message.created", "message"):
            try:
                messages.append(decode_message(event.get("data") or event.get("message")))
                offsets.append(_offset_seconds(event.get("offset") or 0))
            except ValueError as error:
                raise ValueError(f"event {number}: {error}") from None
    metadata = _normalize_keys(document.get("metadata"))
    instructions = _decode_instructions(metadata.get("migrator"))
    if instructions is None and messages and messages[0].role == "system":
        instructions = Instructions(messages.pop(0).text)
        offsets.pop(0)
    session_id = str(metadata.get("sessionid") or "")
    return Recording(session_id, instructions or Instructions(""), History.of(messages), tuple(offsets))


def decode_message(raw: object) -> Message:
    """Convert one of PromptKit's messages. A message in OpenAI's chat format is kept as it is."""
    fields = _normalize_keys(raw)
    calls = fields.get("toolcalls") or []
    result = _normalize_keys(fields.get("toolresult"))
    if not isinstance(calls, list):
        raise ValueError("`tool_calls` must be a list")
    is_promptkit = (
        result or "parts" in fields or any("function" not in _normalize_keys(call) for call in calls)
    )
    if not isinstance(raw, dict) or ("role" in raw and not is_promptkit):
        return Message.parse(raw)
    message = {"role": fields.get("role"), "content": _decode_content(fields)}
    if calls:
        message["tool_calls"] = [_decode_call(_normalize_keys(call)) for call in calls]
    if result:
        content = message["content"] or _decode_content(result) or result.get("error") or ""
        message |= {"tool_call_id": result.get("id") or "", "content": content}
    return Message.parse(message)


def _decode_content(fields: JsonObject) -> object:
    """Return `parts` if they include media, and otherwise prefer `content`, which repeats their text."""
    parts = fields.get("parts")
    if isinstance(parts, list) and any(_normalize_keys(part).get("type") != "text" for part in parts):
        return parts
    return fields.get("content") or parts or ""


def _decode_call(fields: JsonObject) -> JsonObject:
    function = {"name": fields.get("name"), "arguments": fields.get("args", fields.get("arguments"))}
    return {"id": fields.get("id"), "type": "function", "function": fields.get("function") or function}


def _normalize_keys(raw: object) -> JsonObject:
    """Return an object with its keys in lower case and without underscores, or {} if `raw` is not an object.

    Go writes the same key as `ToolCalls` or `tool_calls`, depending on whether its struct has tags.
    """
    if not isinstance(raw, dict):
        return {}
    return {key.lower().replace("_", ""): value for key, value in raw.items()}


def _offset_seconds(offset: Any) -> float:
    if type(offset) not in (int, float) or not 0 <= offset < 2**63:
        raise ValueError("`offset` must be a number of nanoseconds")
    return float(offset / _NANOSECONDS)


def _decode_instructions(extension: object) -> Instructions | None:
    """Read the instructions that `migrator record` keeps under `metadata.migrator`, if there are any."""
    match extension:
        case None:
            return None
        case {"format": int(version)} if version > _FORMAT_VERSION:
            raise ValueError(f"a newer migrator wrote this recording (format {version}); upgrade to read it")
    data = _checked_agent(_normalize_keys(extension).get("instructions"), "metadata.migrator.instructions")
    try:
        return TypeAdapter(Instructions).validate_python(data)
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"]))
        raise ValueError(f"`metadata.migrator.instructions.{field}` is malformed") from None


def _checked_agent(raw: object, where: str) -> JsonObject:
    """Return the data of an agent's instructions, with its tools and those of the other agents decoded."""
    match raw:
        case {"prompt": str(), "tools": tools, "model": dict(), **rest} if isinstance(raw, dict):
            others = rest.get("agents", {})
            if isinstance(others, dict):
                others = {name: _checked_agent(one, f"{where}.agents.{name}") for name, one in others.items()}
            return raw | {"tools": decode_tools(tools), "agents": others}
    raise ValueError(f"`{where}` needs `prompt`, `tools` and `model`")
