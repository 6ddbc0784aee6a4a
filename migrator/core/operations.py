"""What happened in a run, under OpenTelemetry's GenAI names where there are any. It holds no conversation text."""

from dataclasses import dataclass

from migrator.core.models import Reply
from migrator.core.runs import Event, RunRecord
from migrator.core.values import JsonObject, digest_of


@dataclass(frozen=True, slots=True)
class Operation:
    trace_id: str
    """One for each session of a run, and one for the run itself."""
    id: str
    name: str
    at: float
    seconds: float
    attributes: JsonObject


def _trace_id(run: RunRecord, session_id: str | None) -> str:
    return digest_of([run.id, run.started_at, session_id])[:32]


def _about(run: RunRecord, session_id: str | None) -> JsonObject:
    session = {"gen_ai.conversation.id": session_id} if session_id else {}
    return {"migrator.run": run.id, "migrator.target": run.target, **session}


def of_event(run: RunRecord, event: Event) -> Operation:
    attributes = {
        "migrator.actor": event.actor,
        "migrator.detail": event.detail,
        "migrator.audit.seq": event.seq,
    }
    return Operation(
        _trace_id(run, event.session_id),
        event.hash[:16],
        event.kind,
        event.at,
        0,
        _about(run, event.session_id) | attributes,
    )


def of_call(
    run: RunRecord, session_id: str, key: str, began: float, ended: float, attributes: JsonObject
) -> Operation:
    """A call that failed and was made again has the same key, so only one that was answered is named by it."""
    name = f"chat {attributes.get('gen_ai.request.model') or ''}".strip()
    operation_id = digest_of([key, began]) if "error.type" in attributes else key
    attributes = {**_about(run, session_id), "gen_ai.operation.name": "chat", **attributes}
    return Operation(_trace_id(run, session_id), operation_id[:16], name, began, ended - began, attributes)


def attributes_of(reply: Reply) -> JsonObject:
    usage, calls = reply.usage, reply.message.calls
    finish = (
        "tool_calls"
        if calls and reply.finish == "stop"
        else {"cut_off": "length"}.get(reply.finish, reply.finish)
    )
    return {
        "gen_ai.response.model": reply.model,
        "gen_ai.response.finish_reasons": [finish],
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens,
        "migrator.proposed_tools": [call.name for call in calls],
        "migrator.retries": reply.attempts - 1,
        "migrator.seconds": reply.seconds,
        "migrator.cost": usage.cost,
    }
