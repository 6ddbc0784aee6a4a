"""Compares the store with what the customers and the agent really said."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from migrator.core.messages import Message
from migrator.core.runs import Run
from migrator.core.sessions import ServedTurn, Transcript
from migrator.demo.model import PROMPT_HASH_FIELD, hash_prompt
from migrator.demo.seed_sessions import SEEDED_SESSIONS
from migrator.demo.traffic import SentTurn
from migrator.store import Tx

_TARGET = "default"


@dataclass(frozen=True, slots=True)
class DemoAudit:
    """These counts, read back from the store, show whether any turn was lost or any move lacked a snapshot."""

    sessions: int
    sessions_born: int
    """Sessions that began while the demo ran."""
    sessions_off_default: int
    """Sessions that are not pinned to the default instructions."""
    turns_sent: int
    turns_stored: int
    """Sent turns that the store has word for word, and in order."""
    turns_mixed: int
    """Turns with a reply that came from a prompt other than the one that the store says was served."""
    moves_applied: int
    moves_with_snapshot: int

    @property
    def clean(self) -> bool:
        """Return whether turns were sent, each is stored under one prompt, and every move has a snapshot."""
        all_stored = self.turns_stored == self.turns_sent > 0
        return all_stored and not self.turns_mixed and self.moves_with_snapshot == self.moves_applied


def audit_store(tx: Tx, sent: Sequence[SentTurn]) -> DemoAudit:
    """Count the store's sessions and moves, and compare its turns with those that were `sent`."""
    runs = tx.runs.newest_first(_TARGET)
    stored, mixed = _count_turns(tx, sent, _possible_handovers(runs))
    applied, with_snapshot = _count_moves(tx, runs)
    default = tx.pins.default(_TARGET)
    pins = [tx.pins.get(_TARGET, session.id) for session in tx.transcripts.page(_TARGET, "", 2**31)]
    on_default = [pin for pin in pins if pin and default and pin.digest == default.digest]
    return DemoAudit(
        sessions=len(pins),
        sessions_born=len(pins) - SEEDED_SESSIONS,
        sessions_off_default=len(pins) - len(on_default),
        turns_sent=len(sent),
        turns_stored=stored,
        turns_mixed=mixed,
        moves_applied=applied,
        moves_with_snapshot=with_snapshot,
    )


def _possible_handovers(newest_first: Sequence[Run]) -> set[str]:
    """Return every handover text that these runs could have added to a session's prompt."""
    handovers = {""}
    for run in reversed(newest_first):
        handovers |= {run.runbook.handover_after(earlier) for earlier in handovers}
    return handovers


def _count_turns(tx: Tx, sent: Sequence[SentTurn], handovers: set[str]) -> tuple[int, int]:
    """Return how many sent turns are stored unchanged, and how many stored turns are mixed."""
    sent_by_session = defaultdict(list)
    for turn in sent:
        sent_by_session[turn.session_id].append(turn.messages)
    stored = 0
    mixed = 0
    for session_id, sent_turns in sent_by_session.items():
        transcript = tx.transcripts.get(_TARGET, session_id)
        if not transcript:
            continue
        stored_turns = list(_served_turns(transcript))
        for sent_messages, (_, stored_messages) in zip(sent_turns, stored_turns, strict=False):
            if sent_messages == stored_messages:
                stored += 1
        for served, messages in stored_turns:
            if not _came_from_served_prompt(tx, served, messages, handovers):
                mixed += 1
    return stored, mixed


def _count_moves(tx: Tx, runs: Sequence[Run]) -> tuple[int, int]:
    """Return how many moves were applied, and how many of those have a valid stored snapshot."""
    applied = 0
    with_snapshot = 0
    for run in runs:
        for session_id in tx.moves.session_ids(run.id):
            move = tx.moves.get(run.id, session_id)
            if not (move and move.applied_at):
                continue
            applied += 1
            snapshot = tx.snapshots.get(move.snapshot_id)
            # Reading the exact copy checks its hash.
            if snapshot and snapshot.validation.valid and tx.snapshots.exact_copy(snapshot):
                with_snapshot += 1
    return applied, with_snapshot


def _served_turns(transcript: Transcript) -> Iterator[tuple[ServedTurn, list[Message]]]:
    """Yield each turn that went through the hook, with its messages."""
    messages = transcript.history.messages
    turns = transcript.served_turns
    ends = [*(turn.position for turn in turns[1:]), len(messages)]
    for turn, end in zip(turns, ends, strict=False):
        yield turn, list(messages[turn.position : end])


def _came_from_served_prompt(tx: Tx, turn: ServedTurn, messages: list[Message], handovers: set[str]) -> bool:
    """Return whether every reply of a turn has the hash of the prompt that the store says was served."""
    if turn.digest is None:
        return False
    instructions = tx.instructions.get(turn.digest)
    hashes = {message.raw.get(PROMPT_HASH_FIELD) for message in messages if message.role == "assistant"}
    return any(hashes == {hash_prompt(instructions.served({}, handover).prompt)} for handover in handovers)
