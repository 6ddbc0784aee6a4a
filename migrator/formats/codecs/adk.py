"""Google ADK's events, and its session keys."""

from collections.abc import Iterator
from urllib.parse import unquote

from migrator.core.values import JsonObject
from migrator.formats.lenient_json import fields, items

_OWN_CALLS = "adk_request_"
"""ADK asks for a confirmation, a credential or other input by a call that no model made or sees."""


def session_id_of(app: str, user: str, session: str) -> str:
    return "/".join(part.replace("%", "%25").replace("/", "%2F") for part in (app, user, session))


def session_key_of(session_id: str) -> tuple[str, ...] | None:
    key = tuple(map(unquote, session_id.split("/")))
    return key if len(key) == 3 and session_id_of(*key) == session_id else None


def contents_of(events: list[JsonObject]) -> tuple[list[JsonObject], bool]:
    """The contents that the model is sent, and whether ADK is waiting for an answer to a request of its own."""
    contents = []
    requests: list[object] = []
    for event in _not_rewound(events):
        parts = list(map(fields, items(fields(event.get("content")).get("parts"))))
        for part in parts:
            if str(fields(part.get("function_call")).get("name")).startswith(_OWN_CALLS):
                requests.append(part["function_call"].get("id"))
            elif response := fields(part.get("function_response")):
                requests = [request for request in requests if request != response.get("id")]
            elif event.get("author") == "user":
                requests = []  # the user has talked past them
        if (seen := list(_seen(event, parts))) and not event.get("partial"):
            contents.append({"role": "user" if event.get("author") == "user" else "model", "parts": seen})
    return contents, bool(requests)


def _seen(event: JsonObject, parts: list[JsonObject]) -> Iterator[JsonObject]:
    """A call that needs a confirmation is answered twice. The first answer only says so."""
    actions = fields(event.get("actions"))
    deferred = [
        *fields(actions.get("requested_tool_confirmations")),
        *fields(actions.get("requested_auth_configs")),
    ]
    for part in parts:
        call, response = fields(part.get("function_call")), fields(part.get("function_response"))
        if (
            not str((call or response).get("name")).startswith(_OWN_CALLS)
            and response.get("id") not in deferred
        ):
            yield part


def _not_rewound(events: list[JsonObject]) -> list[JsonObject]:
    """A rewind hides an invocation and all after it from the model, while they stay stored."""
    invocations = [event.get("invocation_id") for event in events]
    kept, position = [], len(events) - 1
    while position >= 0:
        if target := fields(events[position].get("actions")).get("rewind_before_invocation_id"):
            position = min(position, invocations.index(target) if target in invocations else position)
        else:
            kept.append(events[position])
        position -= 1
    return kept[::-1]
