"""Reads Google ADK's events, and converts between its session keys and our session ids."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import unquote

from migrator.core.values import JsonObject
from migrator.formats.lenient_json import as_list, as_object, to_epoch_seconds

_ADK_REQUEST_PREFIX = "adk_request_"
"""ADK asks for a confirmation, a credential or other input by a call that no model made or sees."""


def join_session_id(app: str, user: str, session: str) -> str:
    """Join the three parts of an ADK session key into one session id, `app/user/session`."""
    return "/".join(part.replace("%", "%25").replace("/", "%2F") for part in (app, user, session))


def split_session_id(session_id: str) -> tuple[str, ...] | None:
    """Split a session id into ADK's app, user and session. Returns None if it is not such an id."""
    key = tuple(map(unquote, session_id.split("/")))
    if len(key) == 3 and join_session_id(*key) == session_id:
        return key
    return None


@dataclass(frozen=True, slots=True)
class CompactedRange:
    """A summary that ADK sends in place of the contents from `start` up to `end`, once there are `position` of them."""

    summary: JsonObject
    start: int
    end: int
    position: int


@dataclass(slots=True)
class EventContents:
    """What a session's events say."""

    contents: list[JsonObject] = field(default_factory=list)
    """What the user and the agents said, in Gemini's format. A reply has its author's name as `agent`."""
    compacted: list[CompactedRange] = field(default_factory=list)
    rewound: list[JsonObject] = field(default_factory=list)
    """What the user said in the turns that a rewind has hidden."""
    interrupted: bool = False
    """Whether ADK is waiting for an answer to a request of its own."""


def read_events(events: list[JsonObject]) -> EventContents:
    """Read a session's events, oldest first. Raises ValueError if a compaction does not say what it covers."""
    kept = _drop_rewound(events)
    found = EventContents(interrupted=_has_open_request(kept))
    times: list[float] = []
    for event in kept:
        if compaction := as_object(as_object(event.get("actions")).get("compaction")):
            found.compacted.append(_compacted_range(compaction, times))
        elif content := _content(event):
            found.contents.append(content)
            times.append(to_epoch_seconds(event.get("timestamp")))
    kept_events = set(map(id, kept))
    hidden = (event for event in events if id(event) not in kept_events and event.get("author") == "user")
    found.rewound = list(filter(None, map(_content, hidden)))
    return found


def _parts(event: JsonObject) -> list[JsonObject]:
    return list(map(as_object, as_list(as_object(event.get("content")).get("parts"))))


def _content(event: JsonObject) -> JsonObject | None:
    """Return what the model is sent of an event, or None if that is nothing."""
    parts = list(_visible_parts(event))
    if not parts or event.get("partial"):
        return None
    author = event.get("author")
    if author == "user":
        return {"role": "user", "parts": parts}
    if not author or all(part.get("function_response") for part in parts):
        return {"role": "model", "parts": parts}
    return {"role": "model", "parts": parts, "agent": author}


def _compacted_range(compaction: JsonObject, times: list[float]) -> CompactedRange:
    """Find what a compaction covers, given the times of the contents before it."""
    first = compaction.get("start_timestamp")
    last = compaction.get("end_timestamp")
    summary = as_object(compaction.get("compacted_content"))
    if not (isinstance(first, int | float) and isinstance(last, int | float) and summary.get("parts")):
        raise ValueError("a compaction lacks its summary, or the times that it covers")
    start = sum(time < first for time in times)
    end = sum(time <= last for time in times)
    return CompactedRange({**summary, "role": summary.get("role") or "model"}, start, end, len(times))


def _has_open_request(events: list[JsonObject]) -> bool:
    open_requests: list[object] = []
    for event in events:
        for part in _parts(event):
            if str(as_object(part.get("function_call")).get("name")).startswith(_ADK_REQUEST_PREFIX):
                open_requests.append(part["function_call"].get("id"))
            elif response := as_object(part.get("function_response")):
                open_requests = [request for request in open_requests if request != response.get("id")]
            elif event.get("author") == "user":
                open_requests = []  # the user has gone on without answering them
    return bool(open_requests)


def _visible_parts(event: JsonObject) -> Iterator[JsonObject]:
    """Yield the parts of an event that the model sees.

    A call that needs a confirmation is answered twice. The first answer only says so, and is left out.
    """
    actions = as_object(event.get("actions"))
    deferred_ids = [
        *as_object(actions.get("requested_tool_confirmations")),
        *as_object(actions.get("requested_auth_configs")),
    ]
    for part in _parts(event):
        call = as_object(part.get("function_call"))
        response = as_object(part.get("function_response"))
        name = str((call or response).get("name"))
        if not name.startswith(_ADK_REQUEST_PREFIX) and response.get("id") not in deferred_ids:
            yield part


def _drop_rewound(events: list[JsonObject]) -> list[JsonObject]:
    """Drop the events that a rewind hides from the model: an invocation and all after it. ADK still stores them."""
    invocation_ids = [event.get("invocation_id") for event in events]
    kept = []
    position = len(events) - 1
    while position >= 0:
        rewound_id = as_object(events[position].get("actions")).get("rewind_before_invocation_id")
        if not rewound_id:
            kept.append(events[position])
        elif rewound_id in invocation_ids:
            position = min(position, invocation_ids.index(rewound_id))
        position -= 1
    return kept[::-1]
