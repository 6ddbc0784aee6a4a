"""An operation is one audit event or model call of a run, in the form that webhooks, collectors and bundles get.

Its attributes use OpenTelemetry's GenAI names where there are any. It contains no conversation text.
"""

from dataclasses import dataclass

from migrator.core.audit import Event
from migrator.core.models import Reply
from migrator.core.runs import RunRecord
from migrator.core.values import JsonObject, digest_of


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
    """Returns the attributes that describe a model's reply."""
    usage = reply.usage
    return {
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
