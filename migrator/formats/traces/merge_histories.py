"""Merges the histories that several model calls logged for one conversation.

A later call may repeat all of the history, only the end of it, or none of it. Throughout, `known` is what has been
merged so far, and `later` is what the next call logged.
"""

from collections.abc import Sequence

from migrator.core.history import History, HistoryTurn, ToolUse
from migrator.core.messages import Message
from migrator.formats.codecs.langchain import is_summary
from migrator.formats.codecs.neutral import merge_replies


def comparison_key(message: Message) -> object:
    """Return the parts of a message that stay the same when it is logged again, unlike ids, spacing and vendor fields."""
    text = "".join(message.text.split())
    calls = [(call.name, call.parsed) for call in message.calls]
    return message.role, text, calls


def common_prefix_length(known: Sequence[Message], later: Sequence[Message]) -> int:
    """Count the messages at the start of two histories that are the same."""
    length = 0
    for known_message, later_message in zip(known, later, strict=False):
        if comparison_key(known_message) != comparison_key(later_message):
            break
        length += 1
    return length


def merge_parallel_calls(messages: Sequence[Message]) -> list[Message]:
    """Merge parallel tool calls that were logged as one reply each into a single reply."""
    merged: list[Message] = []
    for message in messages:
        if merged and merged[-1].role == message.role == "assistant" and message.calls:
            message = Message.parse(merge_replies([merged.pop().raw, message.raw]))
        merged.append(message)
    return merged


def merge_overlapping(known: list[Message], later: list[Message], *, may_retry: bool) -> list[Message] | None:
    """Return `known` with what `later` adds to it, or None if `later` repeats none of its turns.

    If `later` is a single turn that asks the last question again, `may_retry` decides what that means. With it, the
    turn is a retry and replaces the first try. Without it, the user said the same thing twice.
    """
    known_turns = History.of(known).turns
    later_turns = History.of(later).turns
    if overlap := _count_overlapping_turns(known_turns, later_turns):
        last_turn = known_turns[-1]
        repeat = later_turns[overlap - 1]
        common = common_prefix_length(last_turn.messages, repeat.messages)
        extends_last_turn = common == len(last_turn.messages) < len(repeat.messages)
        if len(later_turns) == 1 and not (extends_last_turn or may_retry):
            return None
        if overlap < len(later_turns) and len(repeat.messages) < len(last_turn.messages):
            # The app keeps only the answer of each finished turn, so our fuller copy of the turn stays.
            return known + later[repeat.position + len(repeat.messages) :]
        return known[: last_turn.position + common] + later[repeat.position + common :]
    if len(later_turns) < 2 or not known_turns or not _is_same_turn(known_turns[0], later_turns[0]):
        return None
    if len(later_turns) > 2 and _count_overlapping_turns(known_turns[1:], later_turns[1:-1]):
        # The app keeps the first turn and the latest ones.
        return merge_overlapping(known, later[later_turns[1].position :], may_retry=may_retry)
    if summarised := merge_after_summary(known, later):
        return summarised
    # The user went back and changed a message, so the later history is the one that the app has.
    common = common_prefix_length(known, later)
    return known[:common] + later[common:]


def merge_after_summary(known: list[Message], later: list[Message]) -> list[Message] | None:
    """Return `known` with what `later` adds, if that repeats its last messages behind a new opening. Otherwise None.

    The opening is a summary that the app put in place of older turns. Those are known, so it is left out.
    """
    backwards = known[::-1]
    # The last message of `later` is a new reply, even if the agent has said the same before.
    ends = range(common_prefix_length(known, later) + 2, len(later))
    lengths = {end: common_prefix_length(backwards, later[end - 1 : 0 : -1]) for end in ends}
    end = max(lengths, key=lengths.__getitem__, default=0)
    repeated = later[end - lengths.get(end, 0) : end]
    if not any(message.role == "assistant" for message in repeated):
        return None
    if _call_ids(repeated) != _call_ids(known[-len(repeated) :]):  # a new turn has made the same calls again
        return None
    return known + later[end:]


def _call_ids(messages: list[Message]) -> list[str]:
    return [call.id for message in messages for call in message.calls]


def append_new_messages(known: list[Message], later: list[Message]) -> list[Message]:
    """Append a history that repeats no whole turn. If it opens with the end of the last known turn, that is left out."""
    if known and later and is_summary(later[0].raw):
        later = later[1:]
    preamble = History.of(later).preamble
    length = len(preamble)
    if preamble and common_prefix_length(known[-length:], preamble) == length:
        return known + later[length:]
    return known + later


def _count_overlapping_turns(known: Sequence[HistoryTurn], later: Sequence[HistoryTurn]) -> int:
    """Count how many of the last known turns are the first of the later ones."""
    for length in range(min(len(known), len(later)), 0, -1):
        if all(map(_is_same_turn, known[-length:], later)):
            return length
    return 0


def _is_same_turn(known: HistoryTurn, later: HistoryTurn) -> bool:
    if comparison_key(known.messages[0]) == comparison_key(later.messages[0]):
        return True
    # An app may add retrieved text to the user's message for one call only, and drop it afterwards.
    return (
        bool(later.user_text and known.reply_text)
        and later.user_text in known.user_text
        and known.reply_text == later.reply_text
    )


def pair_results_by_order(messages: list[Message]) -> list[Message]:
    """Give each tool result that matches no call the id of an unanswered call in the reply before it.

    Some tracers log a call under its item's id, and its result under the call's id.
    """
    history = History.of(messages)
    paired = list(messages)
    unanswered = history.unanswered_calls
    for position in history.orphan_results:
        if use := _first_unanswered_call(messages, position, unanswered):
            unanswered.remove(use)
            raw = messages[position].raw
            ids = {"tool_call_id": use.call.id, "logged_id": raw.get("tool_call_id")}
            paired[position] = Message.parse(raw | ids)
    return paired


def _first_unanswered_call(
    messages: list[Message], result_position: int, unanswered: list[ToolUse]
) -> ToolUse | None:
    """Find the first unanswered call of the last message before `result_position` that is not itself a result."""
    position = result_position - 1
    while position >= 0 and messages[position].role == "tool":
        position -= 1
    return next((use for use in unanswered if use.position == position), None)
