"""An operation is one audit event or model call of a run, in the form that webhooks, collectors and bundles get.

Its attributes use OpenTelemetry's GenAI names where there are any. It contains no conversation text.
"""

import re
from collections.abc import Callable
from dataclasses import asdict, dataclass

from migrator.core.audit import Event
from migrator.core.model_settings import canonical_settings
from migrator.core.models import Reply, Request
from migrator.core.request_settings import AnsweredCall, RecordedSettings, SentSettings
from migrator.core.runs import RunRecord
from migrator.core.stored_records import read_stored_dataclass
from migrator.core.values import JsonObject, digest_of

_RESPONSE_ID = "gen_ai.response.id"
_SENT = "migrator.sent"
_RECORDED = "migrator.recorded"
_GEN_AI_SETTINGS = {
    "temperature": "temperature",
    "top_p": "top_p",
    "top_k": "top_k",
    "frequency_penalty": "frequency_penalty",
    "presence_penalty": "presence_penalty",
    "seed": "seed",
    "max_tokens": "max_tokens",
    "stop": "stop_sequences",
}
"""The settings that OpenTelemetry has a name for under `gen_ai.request`."""
_CONTROL_WORK = re.compile(r"(control \d+|baseline|, old)$")
"""How the work of a call under the old instructions is named. Every release has named it so."""


@dataclass(frozen=True, slots=True)
class Operation:
    """One audit event or model call, with the fields of an OpenTelemetry span."""

    trace_id: str
    """Each session of a run has its own trace, and so does the run itself."""
    id: str
    name: str
    at: float
    seconds: float
    attributes: JsonObject


def _trace_id(run: RunRecord, session_id: str | None) -> str:
    return digest_of([run.id, run.started_at, session_id])[:32]


def _common_attributes(run: RunRecord, session_id: str | None) -> JsonObject:
    attributes = {"migrator.run": run.id, "migrator.target": run.target}
    if session_id:
        attributes["gen_ai.conversation.id"] = session_id
    return attributes


def event_operation(run: RunRecord, event: Event) -> Operation:
    """Describes an audit event as an operation."""
    attributes = {
        **_common_attributes(run, event.session_id),
        "migrator.actor": event.actor,
        "migrator.detail": event.detail,
        "migrator.audit.seq": event.seq,
    }
    return Operation(
        trace_id=_trace_id(run, event.session_id),
        id=event.hash[:16],
        name=event.kind,
        at=event.at,
        seconds=0,
        attributes=attributes,
    )


def model_call_operation(
    run: RunRecord, session_id: str, key: str, began: float, ended: float, attributes: JsonObject
) -> Operation:
    """Describes a model call as an operation. Its id comes from `key`, the key of the request."""
    operation_id = key
    if (
        "error.type" in attributes
    ):  # a failed call is made again with the same key, so it needs an id of its own
        operation_id = digest_of([key, began])
    model = attributes.get("gen_ai.request.model") or ""
    return Operation(
        trace_id=_trace_id(run, session_id),
        id=operation_id[:16],
        name=f"chat {model}".strip(),
        at=began,
        seconds=ended - began,
        attributes={**_common_attributes(run, session_id), "gen_ai.operation.name": "chat", **attributes},
    )


def _finish_reason(reply: Reply) -> str:
    if reply.finish == "cut_off":
        return "length"
    if reply.finish == "stop" and reply.message.calls:
        return "tool_calls"
    return reply.finish


def reply_attributes(reply: Reply) -> JsonObject:
    """Returns the attributes that describe a model's reply, and the request as it was sent."""
    usage = reply.usage
    attributes = _sent_attributes(reply.sent) if reply.sent else {}
    if reply.response_id:
        attributes[_RESPONSE_ID] = reply.response_id
    return attributes | {
        "gen_ai.response.model": reply.model,
        "gen_ai.response.finish_reasons": [_finish_reason(reply)],
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens,
        "migrator.proposed_tools": [call.name for call in reply.message.calls],
        "migrator.retries": reply.attempts - 1,
        "migrator.seconds": reply.seconds,
        "migrator.cost": usage.cost,
    }


def _sent_attributes(sent: SentSettings) -> JsonObject:
    settings = canonical_settings(sent.settings)
    attributes = {
        "gen_ai.provider.name": sent.provider,
        "gen_ai.request.model": sent.model,
        **{f"gen_ai.request.{name}": settings.get(setting) for setting, name in _GEN_AI_SETTINGS.items()},
        _SENT: asdict(sent),
    }
    return {name: value for name, value in attributes.items() if value is not None}


def replay_attributes(request: Request) -> JsonObject:
    """Returns which agent a request is for, and what its recording says, where there is anything to say."""
    attributes: JsonObject = {}
    if request.agent:
        attributes["gen_ai.agent.name"] = request.agent
    if request.recorded != RecordedSettings():
        attributes[_RECORDED] = asdict(request.recorded)
    return attributes


def answered_call(operation: Operation) -> AnsweredCall | None:
    """Reads a model call back from its operation. Returns None if it failed, or was the analyst's."""
    attributes = operation.attributes
    if attributes["migrator.role"] != "agent" or "error.type" in attributes:
        return None
    return AnsweredCall(
        agent=attributes.get("gen_ai.agent.name", ""),
        is_control=bool(_CONTROL_WORK.search(attributes["migrator.work"])),
        sent=read_stored_dataclass(SentSettings, attributes[_SENT]) if _SENT in attributes else None,
        returned_model=attributes["gen_ai.response.model"],
    )


def recorded_settings_of(operation: Operation) -> RecordedSettings:
    """Returns what the recording said, whose replay made this model call."""
    return read_stored_dataclass(RecordedSettings, operation.attributes.get(_RECORDED, {}))


def redact_attributes(attributes: JsonObject, redact: Callable[[JsonObject], JsonObject]) -> JsonObject:
    """Redacts all but the response's id. That looks like a key, and is what finds the call in a vendor's logs."""
    return redact(attributes) | {name: attributes[name] for name in attributes if name == _RESPONSE_ID}
