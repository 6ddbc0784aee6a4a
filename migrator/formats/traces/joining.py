"""Joins what several model calls saw of one conversation. Each may repeat all of it, the end of it, or none."""

from collections.abc import Sequence
from itertools import takewhile

from migrator.core.history import History, HistoryTurn
from migrator.core.messages import Message
from migrator.formats.codecs.neutral import merge_replies


def likeness(message: Message) -> object:
    """What stays the same when a message is logged again. Ids, spacing and vendor fields do not."""
    return message.role, "".join(message.text.split()), [(call.name, call.parsed) for call in message.calls]


def shared(ours: Sequence[Message], theirs: Sequence[Message]) -> int:
    pairs = zip(ours, theirs, strict=False)
    return sum(1 for _ in takewhile(lambda pair: likeness(pair[0]) == likeness(pair[1]), pairs))


def whole_replies(messages: Sequence[Message]) -> list[Message]:
    """Parallel calls can be logged as a reply each."""
    joined: list[Message] = []
    for message in messages:
        if joined and joined[-1].role == message.role == "assistant" and message.calls:
            message = Message.parse(merge_replies([joined.pop().raw, message.raw]))
        joined.append(message)
    return joined


def carried_on(known: list[Message], later: list[Message], *, may_retry: bool) -> list[Message] | None:
    """`known` with what `later` adds, or None if `later` repeats nothing of it.

    With `may_retry`, a lone turn that is asked again replaces the first try. Without, it is the user saying it twice.
    """
    ours, theirs = History.of(known).turns, History.of(later).turns
    if overlap := _overlap(ours, theirs):
        was, now = ours[-1], theirs[overlap - 1]
        alike = shared(was.messages, now.messages)
        goes_on = alike == len(was.messages) < len(now.messages)
        if len(theirs) == 1 and not (goes_on or may_retry):
            return None
        if overlap < len(theirs) and len(now.messages) < len(
            was.messages
        ):  # it keeps only each turn's answer
            return known + later[now.position + len(now.messages) :]
        return known[: was.position + alike] + later[now.position + alike :]
    if len(theirs) < 2 or not ours or not _same_turn(ours[0], theirs[0]):
        return None
    if len(theirs) > 2 and _overlap(ours[1:], theirs[1:-1]):  # it keeps the first turn and the latest
        return carried_on(known, later[theirs[1].position :], may_retry=may_retry)
    # The user went back and changed a message. The app's history is the later one.
    return known[: (alike := shared(known, later))] + later[alike:]


def appended(known: list[Message], later: list[Message]) -> list[Message]:
    """For a call that repeats no whole turn. A window of the history may still open on the end of one."""
    opening = History.of(later).preamble
    repeated = opening and shared(known[-len(opening) :], opening) == len(opening)
    return known + (later[len(opening) :] if repeated else later)


def _overlap(ours: Sequence[HistoryTurn], theirs: Sequence[HistoryTurn]) -> int:
    """How many of our last turns are their first."""
    lengths = range(min(len(ours), len(theirs)), 0, -1)
    return next((length for length in lengths if all(map(_same_turn, ours[-length:], theirs))), 0)


def _same_turn(ours: HistoryTurn, theirs: HistoryTurn) -> bool:
    """An app may add retrieved text to the user's message for one call only, and drop it after."""
    if likeness(ours.messages[0]) == likeness(theirs.messages[0]):
        return True
    return (
        bool(theirs.user_text and ours.reply_text)
        and theirs.user_text in ours.user_text
        and ours.reply_text == theirs.reply_text
    )


def relinked(messages: list[Message]) -> list[Message]:
    """Some tracers log a call under its item's id, and its result under the call's. They are paired by order."""
    history, mended = History.of(messages), list(messages)
    unanswered = history.unanswered_calls
    for position in history.orphans:
        asked = max((n for n in range(position) if messages[n].role != "tool"), default=None)
        if use := next((use for use in unanswered if use.position == asked), None):
            unanswered.remove(use)
            raw = messages[position].raw
            mended[position] = Message.parse(
                raw | {"tool_call_id": use.call.id, "logged_id": raw.get("tool_call_id")}
            )
    return mended
