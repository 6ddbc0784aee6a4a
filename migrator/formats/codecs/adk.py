"""Reads Google ADK's events, and converts between its session keys and our session ids."""

from collections.abc import Iterator
from urllib.parse import unquote

from migrator.core.values import JsonObject
from migrator.formats.lenient_json import as_list, as_object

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


def visible_contents(events: list[JsonObject]) -> tuple[list[JsonObject], bool]:
    """Return the contents that the model is sent, and whether ADK is waiting for an answer to a request of its own."""
    contents = []
    open_requests: list[object] = []
    for event in _drop_rewound(events):
        parts = list(map(as_object, as_list(as_object(event.get("content")).get("parts"))))
        for part in parts:
            if str(as_object(part.get("function_call")).get("name")).startswith(_ADK_REQUEST_PREFIX):
                open_requests.append(part["function_call"].get("id"))
            elif response := as_object(part.get("function_response")):
                open_requests = [request for request in open_requests if request != response.get("id")]
            elif event.get("author") == "user":
                open_requests = []  # the user has gone on without answering them
        visible = list(_visible_parts(event, parts))
        if visible and not event.get("partial"):
            role = "user" if event.get("author") == "user" else "model"
            contents.append({"role": role, "parts": visible})
    return contents, bool(open_requests)


def _visible_parts(event: JsonObject, parts: list[JsonObject]) -> Iterator[JsonObject]:
    """Yield the parts of an event that the model sees.

    A call that needs a confirmation is answered twice. The first answer only says so, and is left out.
    """
    actions = as_object(event.get("actions"))
    deferred_ids = [
        *as_object(actions.get("requested_tool_confirmations")),
        *as_object(actions.get("requested_auth_configs")),
    ]
    for part in parts:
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
