"""Puts a session's timeline together, from its transcript and from what the store knows of its turns and moves."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from migrator.core.history import HistoryTurn
from migrator.core.sessions import ServedTurn, Transcript
from migrator.store import Tx
from migrator.views.timelines import PinChange, PinChangeKind, Timeline, TimelineTurn


def read_timeline(tx: Tx, target: str, transcript: Transcript, *, is_external: bool) -> Timeline:
    hook_turns = tx.timelines.hook_turns(target, transcript.session_id)
    if is_external:
        failed = {turn.at for turn in hook_turns if turn.failed}
        transcript = replace(transcript, served_turns=_surely_served(tx, target, transcript, failed))
    return build_timeline(transcript, hook_turns, read_pin_changes(tx, target, transcript.session_id))


def _surely_served(
    tx: Tx, target: str, transcript: Transcript, failed: set[float | None]
) -> tuple[ServedTurn, ...]:
    """Returns how an external source's turns were served, or nothing if that would be a guess.

    A hook that was not told the user's words leaves only the order to match by. That needs both sides to have the
    same number of turns, with or without those that failed (given by their starts) or are under way.
    """
    session_id = transcript.session_id
    hook_turns = tx.hook_turns.of_session(tx.now, target, session_id)
    if all(turn.opening for turn in hook_turns):
        return transcript.served_turns
    baseline = tx.hook_turns.count_known_turns(target, [session_id])[session_id] - len(hook_turns)
    positions = [turn.position for turn in transcript.history.turns if not _follows_a_user(transcript, turn)]
    positions = positions[baseline:]
    ended = [turn for turn in hook_turns if not turn.is_open]
    succeeded = [turn for turn in ended if turn.served.started_at not in failed]
    for stored in (hook_turns, succeeded, ended):
        if len(stored) == len(positions):
            return tuple(
                replace(turn.served, position=at) for turn, at in zip(stored, positions, strict=True)
            )
    return ()


def read_pin_changes(tx: Tx, target: str, session_id: str) -> list[PinChange]:
    """Returns a session's moves and rollbacks, oldest first."""
    changes = []
    free_since = 0.0  # a rollback passes over a session for as long as a later run has it
    for exposure in reversed(tx.timelines.exposures(target, session_id)):
        run_id = exposure.run_id
        kind = PinChangeKind.MOVED if exposure.from_digest else PinChangeKind.STARTED
        changes.append(
            PinChange(kind, exposure.since, run_id, exposure.to_digest, replaced=exposure.from_digest)
        )
        if not exposure.rolled_back:
            continue
        events = [event for event in tx.timelines.rollbacks(run_id, session_id) if event.at >= exposure.since]
        own = [event for event in events if event.session_id]
        possible = own or [event for event in events if event.at >= free_since] or events
        if possible:
            event = possible[0]
            free_since = max(free_since, event.at)
            changes.append(
                PinChange(
                    PinChangeKind.ROLLED_BACK,
                    event.at,
                    run_id,
                    exposure.from_digest,
                    event.actor,
                    event.reason,
                    not own,
                )
            )
    return sorted(changes, key=lambda change: change.at)


def build_timeline(
    transcript: Transcript, hook_turns: list[TimelineTurn], changes: list[PinChange]
) -> Timeline:
    """Lists the transcript's turns in their order, and places all else between them by its time.

    A turn with no known time follows straight after the one before it.
    """
    hook_turns = _with_resumptions_marked(transcript, hook_turns)
    turns = list(_transcript_turns(transcript, hook_turns))
    matched = {turn.at for turn in turns}
    unmatched = [turn for turn in _without_plain_resumptions(hook_turns) if turn.at not in matched]
    others: list[PinChange | TimelineTurn] = [*changes, *unmatched]
    others.sort(key=_place_in_time)
    entries = []
    for turn in turns:
        while others and turn.at is not None and _place_in_time(others[0]) <= turn.at:
            entries.append(others.pop(0))
        entries.append(turn)
    return Timeline((*entries, *others))


def _with_resumptions_marked(transcript: Transcript, hook_turns: list[TimelineTurn]) -> list[TimelineTurn]:
    """Marks each of the hook's turns that began with a tool's result as the later part of the turn before it."""
    messages = transcript.history.messages
    resumed_at = {
        served.started_at
        for served in transcript.served_turns
        if served.position < len(messages) and messages[served.position].role == "tool"
    }
    return [replace(turn, resumed=True) if turn.at in resumed_at else turn for turn in hook_turns]


def _place_in_time(entry: PinChange | TimelineTurn) -> float:
    """Returns the time to sort an entry by. A new session is pinned a moment after its first turn has begun."""
    if isinstance(entry, PinChange) and entry.kind is PinChangeKind.STARTED:
        return 0
    return entry.at or 0


def _transcript_turns(transcript: Transcript, hook_turns: list[TimelineTurn]) -> Iterator[TimelineTurn]:
    """Yields each turn of the transcript, with the hook's record of it if there is one."""
    by_time = {turn.at: turn for turn in hook_turns if not turn.resumed}
    previous = None
    for turn in transcript.history.turns:
        served = transcript.served_turn_at(turn.position)
        # A turn that missed the hook has the start of the hook's turn before it, which has been taken by then.
        record = by_time.pop(served.started_at, None) if served else None
        if served and not record and served.position < turn.position and _follows_a_user(transcript, turn):
            record = previous  # the app sent several user messages in one turn
        previous = record
        agents = (reply.agent for reply in turn.replies if reply.agent)
        yield replace(
            record or TimelineTurn(None),
            number=turn.number,
            agents=tuple(agent for agent, _ in groupby(agents)),
            calls=tuple(turn.calls),
            user_text=turn.user_text,
        )


def _follows_a_user(transcript: Transcript, turn: HistoryTurn) -> bool:
    return turn.number > 1 and transcript.history.messages[turn.position - 1].role == "user"


def _without_plain_resumptions(hook_turns: list[TimelineTurn]) -> Iterator[TimelineTurn]:
    """Leaves out the later part of a turn, unless it failed or was served other instructions than the part before."""
    previous = None
    for turn in hook_turns:
        if not turn.resumed or turn.failed or previous is None or previous.digest != turn.digest:
            yield turn
        previous = turn
