"""Finds what could go wrong if a session moved, as far as that can be told without a model."""

from collections.abc import Iterator

from migrator.core.instructions import Instructions
from migrator.core.plans import PreflightWarning
from migrator.core.sessions import Transcript
from migrator.text import plural


def find_move_concerns(
    transcript: Transcript, old: Instructions, new: Instructions
) -> list[PreflightWarning]:
    """List the concerns about moving a session from the old instructions to the new."""
    return [
        *_change_concerns(transcript, old, new),
        *find_history_concerns(transcript),
    ]


def reason_to_stay(transcript: Transcript, old: Instructions, new: Instructions) -> str | None:
    """Return why a session must not move at all, or None.

    Only one concern does not pass with time: the new prompt has a slot that the session has no value for.
    """
    for concern in _change_concerns(transcript, old, new):
        if concern.kind == "unfilled_slot":
            return concern.detail
    return None


def _change_concerns(
    transcript: Transcript, old: Instructions, new: Instructions
) -> Iterator[PreflightWarning]:
    """Yield the concerns that arise from moving this session now, under this change."""
    session_id = transcript.session_id
    history = transcript.history
    for slot in sorted(new.slots - old.slots - transcript.context.keys()):
        yield PreflightWarning(
            session_id, "unfilled_slot", f"its context has no value for the new slot {{{{{slot}}}}}"
        )
    for use in history.awaited_calls:
        name = use.call.name
        if name in old.tool_names - new.tool_names:
            yield PreflightWarning(
                session_id, "removed_tool", f"it waits on a call to {name}, which the change removes"
            )
        else:
            yield PreflightWarning(
                session_id, "pending_call", f"it waits on a call to {name}, and moves once that settles"
            )
    if transcript.interrupted and not history.awaited_calls:
        yield PreflightWarning(
            session_id, "pending_call", "it waits on an approval, and moves once that settles"
        )
    changed = old.prompt != new.prompt or old.tools != new.tools
    if changed and any(message.signed for message in history.messages):
        detail = (
            "it contains signed thinking blocks, which the API may reject under other instructions,"
            " after a rollback too; the app should send `turn.anthropic_options()`"
        )
        yield PreflightWarning(session_id, "signed_thinking", detail)


def find_history_concerns(transcript: Transcript) -> Iterator[PreflightWarning]:
    """Yield the concerns about a session's history, which apply whatever the change is."""
    session_id = transcript.session_id
    history = transcript.history
    record = transcript.record
    if "stored_prompt" in record:
        detail = "its history begins with a copy of a prompt; the app must swap that, as `turn.messages` does"
        yield PreflightWarning(session_id, "stored_prompt", detail)
    if missing := record.get("lacks"):
        yield PreflightWarning(session_id, "partial_copy", str(missing))
    if transcript.unhooked:
        yield PreflightWarning(
            session_id, "unhooked", f"it has {plural(transcript.unhooked, 'turn')} that the hook never saw"
        )
    for position in history.orphan_results:
        call_id = history.messages[position].call_id or "(no id)"
        detail = f"its history is incomplete: message {position + 1} is the result of {call_id}, a call that is gone"
        yield PreflightWarning(session_id, "broken_history", detail)
    for position in history.paired_by_order:
        detail = f"message {position + 1} is a result with no call id, and was paired by order"
        yield PreflightWarning(session_id, "paired_by_order", detail)
