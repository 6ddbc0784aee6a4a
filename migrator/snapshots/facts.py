"""Works out the parts of a summary that need no model, such as the tool calls and what is still unanswered."""

from migrator.core.history import History, ToolUse
from migrator.core.sessions import Transcript
from migrator.core.snapshots import ExactCopy, PendingAction, ToolCallRecord
from migrator.core.values import iso_time
from migrator.formats.tool_outcomes import outcome_of
from migrator.snapshots.cues import Cue
from migrator.text import clip, plural

_SENSITIVE = {
    "an email address": Cue(r"@(?<=\w@)[\w-]+\.\w", needs=["@"]),
    # These two begin with a set of characters, which lets a search skip ahead.
    "a card or account number": Cue(r"\d(?<![\d-]\d)(?:[ -]?\d){12,18}(?!\d)"),
    "a phone number": Cue(r"[+\d](?:(?<=\+)\d[\d ().-]{7,16}\d|(?<=\b\d)\d{2}\)?[ .-]\d{3}[ .-]\d{4}\b)"),
    "a secret": Cue(
        r"\bsk-[\w-]{16}|\b(?i:password|passcode|api key)\b(?: is|:)", needs=["sk-", "pass", "api key"]
    ),
}


def tool_history(transcript: Transcript, read_only: frozenset[str]) -> list[ToolCallRecord]:
    """List every tool call in a session, with its outcome as far as that is known."""
    records = []
    for use in transcript.history.uses:
        outcome = outcome_of(use, read_only)
        served = transcript.served_turn_at(use.position)
        records.append(
            ToolCallRecord(
                tool_name=use.call.name,
                call_timestamp=iso_time(served.started_at) if served else None,
                result_summary=clip(use.result.text, 160) if use.result else "No result yet.",
                result_status=outcome.status,
                outcome_certain=outcome.certain,
            )
        )
    return records


def is_uncertain_write(record: ToolCallRecord, read_only: frozenset[str]) -> bool:
    """Return whether a call could have changed something, and nothing shows whether it did."""
    return not record.outcome_certain and record.tool_name not in read_only


def open_actions(history: History) -> list[PendingAction]:
    """List the tool calls with no result, and any reply that the agent owes. A valid summary must have them all."""
    awaited = history.awaited_calls
    actions = [
        PendingAction(
            action_type="tool_call",
            description=f"No result for call {use.call.id or '(no id)'}: {clip(str(use.call), 200)}",
            priority="high",
            blocking=use in awaited,
        )
        for use in history.unanswered_calls
    ]
    last = history.turns[-1]
    if last.finished or awaited:
        return actions
    verb = "Finish answering" if last.answered else "Answer"
    description = f"{verb} the user's last message: {clip(last.user_text, 200)}"
    return [
        *actions,
        PendingAction(action_type="reply", description=description, priority="high", blocking=False),
    ]


def last_safe_state(exact: ExactCopy) -> str:
    """Describe the last point at which the session had no turn or tool call unfinished."""
    history = exact.transcript.history
    settled = (
        turn for turn in reversed(history.turns) if turn.finished and all(use.result for use in turn.uses)
    )
    latest = next(settled, None)
    where = f"The end of turn {latest.number}" if latest else "Before the first turn"
    return (
        f"{where}, under instructions {exact.pin.digest[:12]} at epoch {exact.pin.epoch}."
        f" The exact copy has {plural(len(history.messages), 'message')}."
    )


def warn_of_missing_turns(exact: ExactCopy) -> list[str]:
    """Warn if the hook began more turns than the copy has. A turn that failed or was trimmed leaves no messages."""
    transcript = exact.transcript
    copied = max(len(transcript.history.turns), len(transcript.served_turns))
    if exact.turns_begun <= copied:
        return []
    return [f"the hook began {plural(exact.turns_begun, 'turn')}, and the exact copy has {copied:,}"]


def warn_of_branches(transcript: Transcript) -> list[str]:
    """Warn if the session has several branches, since only one is summarized and replayed."""
    others = transcript.record.get("other_branches")
    if not others:
        return []
    branch = transcript.record.get("branch")
    return [f"it has {len(others) + 1} branches, and was read as {branch!r}, which was written last"]


def _why_uncertain(use: ToolUse, record: ToolCallRecord) -> str:
    if use.result is None:
        return "has no result, and may have run"
    if record.result_status == "pending":
        return "was still pending, and may have succeeded since"
    return "ended in a timeout or an unclear error, and may have succeeded"


def recovery_notes(history: History, records: list[ToolCallRecord], read_only: frozenset[str]) -> list[str]:
    """Write the notes for whoever recovers the session: writes that may have happened, and sensitive data."""
    notes = [
        f"Half-finished: {clip(str(use.call), 200)} {_why_uncertain(use, record)}."
        for use, record in zip(history.uses, records, strict=True)
        if is_uncertain_write(record, read_only)
    ]
    whole = "\n".join([message.text for message in history.messages])
    for kind, cue in _SENSITIVE.items():
        if not cue.is_in(whole):
            continue
        turns = [str(turn.number) for turn in history.turns if cue.among([one.text for one in turn.messages])]
        if turns:
            notes.append(f"Sensitive, and kept: {kind} in turn {', '.join(turns)}.")
    return notes
