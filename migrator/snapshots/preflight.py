"""Finds what could go wrong if a session moved, as far as that can be told without a model."""

from collections.abc import Iterator

from migrator.core.instructions import Instructions, tool_name
from migrator.core.plans import PreflightWarning
from migrator.core.sessions import Transcript
from migrator.core.values import JsonObject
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
    for concern in _unfilled_slots(transcript, old, new):
        return concern.detail
    return None


def _unfilled_slots(
    transcript: Transcript, old: Instructions, new: Instructions
) -> Iterator[PreflightWarning]:
    """Yield a concern for each new slot that the session has no value for."""
    if not new.slots:
        return
    for slot in sorted((new.required_slots & _added_slots(old, new)) - transcript.context.keys()):
        detail = (
            f"its context has no value for the new slot {{{{{slot}}}}};"
            " give a default under `slots` in the runbook"
        )
        yield PreflightWarning(transcript.session_id, "unfilled_slot", detail)


def _change_concerns(
    transcript: Transcript, old: Instructions, new: Instructions
) -> Iterator[PreflightWarning]:
    """Yield the concerns that arise from moving this session now, under this change."""
    session_id = transcript.session_id
    history = transcript.history
    yield from _unfilled_slots(transcript, old, new)
    for use in history.awaited_calls:
        name = use.call.name
        if name in _removed_tools(old, new):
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
    signed = any(message.signed for message in history.messages)
    if signed and _prompts_and_tools(old) != _prompts_and_tools(new):
        detail = (
            "it contains signed thinking blocks, which the API may reject under other instructions,"
            " after a rollback too; the app should send `turn.anthropic_options()`"
        )
        yield PreflightWarning(session_id, "signed_thinking", detail)


def _removed_tools(old: Instructions, new: Instructions) -> set[str]:
    """Return the names of the tools that the change takes away, and does not merely rename."""
    renamed = {rename.old for rename in new.renames if rename not in old.renames}
    return _tool_names(old) - _tool_names(new) - renamed


def _added_slots(old: Instructions, new: Instructions) -> frozenset[str]:
    """Return the slots that are new to some agent's prompt. One that it had before is filled anew at each turn."""
    added = new.prompt_slots - old.prompt_slots
    for name, agent in new.agents.items():
        added |= _added_slots(old.agents.get(name, Instructions("")), agent)
    return added


def _tool_names(instructions: Instructions) -> set[str]:
    return set(map(tool_name, instructions.tools_of_all_agents))


def _prompts_and_tools(instructions: Instructions) -> dict[str, tuple[str, list[JsonObject]]]:
    agents = {"": instructions, **instructions.agents}
    return {name: (agent.prompt, agent.tools) for name, agent in agents.items()}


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
    if transcript.incomplete:
        yield PreflightWarning(session_id, "partial_copy", transcript.incomplete)
    if transcript.unhooked:
        turns = plural(transcript.unhooked, "turn")
        detail = f"it has {turns} that the hook never saw, or whose requests differed from the pin"
        yield PreflightWarning(session_id, "unhooked", detail)
    for position in history.orphan_results:
        call_id = history.messages[position].call_id or "(no id)"
        detail = f"its history is incomplete: message {position + 1} is the result of {call_id}, a call that is gone"
        yield PreflightWarning(session_id, "broken_history", detail)
    for position in history.paired_by_order:
        detail = f"message {position + 1} is a result with no call id, and was paired by order"
        yield PreflightWarning(session_id, "paired_by_order", detail)
