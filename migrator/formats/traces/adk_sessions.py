"""Decodes a Google ADK session, as `adk run --save_session` writes it and ADK's API server returns it."""

from migrator.core.values import JsonObject
from migrator.formats.codecs.adk import join_session_id, read_events
from migrator.formats.lenient_json import as_list, as_object, as_text, first_present, snake_case, without_keys
from migrator.formats.traces.request_logs import Conversation, decode_request

NO_EVENTS = (
    "this ADK session has no events; a list from ADK's API server omits them, so get each session by its id"
)
_APP_DATA = frozenset(
    {"args", "response", "state", "state_delta", "requested_tool_confirmations", "requested_auth_configs"}
)
"""The keys inside these are the app's own, or ids, so they keep their spelling."""


def recognises(raw: JsonObject) -> bool:
    return "events" in raw and bool(first_present(raw, "appName", "app_name"))


def decode_adk_session(raw: JsonObject) -> Conversation:
    """Decode a session. Its id is `app/user/session`, as the ADK source and hook have it. Raises ValueError."""
    session = as_object(_with_snake_case_keys(raw))
    key = [as_text(session.get(part)) for part in ("app_name", "user_id", "id")]
    if not all(key):
        raise ValueError("an ADK session needs `id`, `appName` and `userId`")
    events = as_list(session.get("events"))
    if not all(isinstance(event, dict) for event in events):
        raise ValueError("one of this ADK session's `events` is not an object")
    request = {
        **without_keys(session, ("events",)),
        "session_id": join_session_id(*key),
        "contents": read_events(events).contents,
    }
    return decode_request(request, "contents")


def _with_snake_case_keys(value: object) -> object:
    """Respell ADK's keys as it stores them, and drop its nulls."""
    if isinstance(value, list):
        return list(map(_with_snake_case_keys, value))
    if not isinstance(value, dict):
        return value
    respelled = {snake_case(key): item for key, item in value.items() if item is not None}
    return {key: item if key in _APP_DATA else _with_snake_case_keys(item) for key, item in respelled.items()}
