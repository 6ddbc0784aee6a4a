"""Decodes PromptKit's recordings, and the results of its Arena runs, as conversations to import."""

from dataclasses import replace

from migrator.core.instructions import Instructions
from migrator.core.values import JsonObject
from migrator.formats import promptkit
from migrator.formats.lenient_json import as_list, as_object, first_present, without_keys
from migrator.formats.traces.request_logs import Conversation, decode_request, prompt_text


def decode_promptkit(raw: JsonObject) -> Conversation:
    """Decode a recording, which has `events`, or the result of an Arena run, which has `Messages`."""
    if "events" in raw:
        return _decode_recording(raw)
    return _decode_arena_result(raw)


def _decode_recording(raw: JsonObject) -> Conversation:
    recording = promptkit.decode_recording(raw)
    messages = list(recording.history.messages)
    record = without_keys(raw, ("events",))
    return Conversation(recording.instructions, messages, record, recording.session_id or None)


def _decode_arena_result(raw: JsonObject) -> Conversation:
    messages = []
    for number, message in enumerate(as_list(raw.get("Messages")), 1):
        try:
            messages.append(promptkit.decode_message(message).raw)
        except ValueError as error:
            raise ValueError(f"message {number}: {error}") from None
    conversation = decode_request({**without_keys(raw, ("Messages",)), "messages": messages})
    prompt = conversation.instructions.prompt or prompt_text(
        as_object(raw.get("Params")).get("system_prompt")
    )
    return replace(
        conversation, instructions=Instructions(prompt), session_id=first_present(raw, "SessionID", "RunID")
    )
