"""The codec for PromptKit's recordings, which is also the form that `migrator record` writes."""

from pathlib import Path
from typing import Any

from migrator.core.history import History
from migrator.core.instructions import Instructions
from migrator.core.messages import Message
from migrator.core.recordings import Recording
from migrator.core.values import JsonObject
from migrator.formats.codecs.tools import decode_tools
from migrator.formats.json_files import errors_at, read_records

_FORMAT = 1
_NANOSECONDS = 1e9


def encode_recording(recording: Recording) -> JsonObject:
    """Each event's data is the stored message itself, so nothing of it is lost."""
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
        "migrator": {"format": _FORMAT, "instructions": recording.instructions.to_data()},
    }
    return {"metadata": metadata, "events": events}


def read_recording(path: Path) -> Recording:
    hint = "Make a recording with `migrator record SESSION --out FILE`."
    documents = [record.value for record in read_records(path, hint)]
    with errors_at(path, None, hint):
        return decode_recording(documents[0] if len(documents) == 1 else None)


def decode_recording(raw: object) -> Recording:
    """Raises ValueError, naming the event and never quoting content."""
    document = _fields(raw)
    if not isinstance(events := document.get("events"), list):
        raise ValueError("expected a recording: an object with an `events` list")
    messages, offsets = [], []
    for number, event in enumerate(map(_fields, events), 1):
        if event.get("type") in ("message.created", "message"):
            try:
                messages.append(decode_message(event.get("data") or event.get("message")))
                offsets.append(_seconds(event.get("offset") or 0))
            except ValueError as error:
                raise ValueError(f"event {number}: {error}") from None
    metadata = _fields(document.get("metadata"))
    instructions = _own_instructions(metadata.get("migrator"))
    if instructions is None and messages and messages[0].role == "system":
        instructions, offsets = Instructions(messages.pop(0).text), offsets[1:]
    session_id = str(metadata.get("sessionid") or "")
    return Recording(session_id, instructions or Instructions(""), History.of(messages), tuple(offsets))


def decode_message(raw: object) -> Message:
    """One of PromptKit's messages, or an OpenAI chat message, which is kept as it is."""
    fields = _fields(raw)
    calls, result = fields.get("toolcalls") or [], _fields(fields.get("toolresult"))
    if not isinstance(calls, list):
        raise ValueError("`tool_calls` must be a list")
    own_shape = result or "parts" in fields or any("function" not in _fields(call) for call in calls)
    if not isinstance(raw, dict) or ("role" in raw and not own_shape):
        return Message.parse(raw)
    message = {"role": fields.get("role"), "content": _content(fields)}
    if calls:
        message["tool_calls"] = [_call(_fields(call)) for call in calls]
    if result:
        content = message["content"] or _content(result) or result.get("error") or ""
        message |= {"tool_call_id": result.get("id") or "", "content": content}
    return Message.parse(message)


def _content(fields: JsonObject) -> object:
    """Where there are both, `content` repeats the text of `parts`."""
    parts = fields.get("parts")
    media = isinstance(parts, list) and any(_fields(part).get("type") != "text" for part in parts)
    return parts if media else fields.get("content") or parts or ""


def _call(fields: JsonObject) -> JsonObject:
    function = {"name": fields.get("name"), "arguments": fields.get("args", fields.get("arguments"))}
    return {"id": fields.get("id"), "type": "function", "function": fields.get("function") or function}


def _fields(raw: object) -> JsonObject:
    """Go writes one key as `ToolCalls` or `tool_calls`, by whether its struct has tags."""
    return (
        {key.lower().replace("_", ""): value for key, value in raw.items()} if isinstance(raw, dict) else {}
    )


def _seconds(offset: Any) -> float:
    if type(offset) not in (int, float) or not 0 <= offset < 2**63:
        raise ValueError("`offset` must be a number of nanoseconds")
    return float(offset / _NANOSECONDS)


def _own_instructions(ours: object) -> Instructions | None:
    match ours:
        case None:
            return None
        case {"format": int(version)} if version > _FORMAT:
            raise ValueError(f"a newer migrator wrote this recording (format {version}); upgrade to read it")
        case {"instructions": {"prompt": str(prompt), "tools": tools, "model": dict(model)}}:
            return Instructions(prompt, decode_tools(tools), model)
    raise ValueError("`metadata.migrator.instructions` needs `prompt`, `tools` and `model`")
