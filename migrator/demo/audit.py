"""Holds the store to what the customers and the agent really said."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from migrator.core.messages import Message
from migrator.core.sessions import ServedTurn, Transcript
from migrator.demo.model import STAMP, stamp
from migrator.demo.seed_sessions import SESSIONS
from migrator.demo.traffic import SentTurn
from migrator.store import Tx

_TARGET = "default"


@dataclass(frozen=True, slots=True)
class Audit:
    sessions: int
    sessions_born: int
    sessions_off_default: int
    turns_sent: int
    turns_stored: int
    """Those that the store holds word for word, and in order."""
    turns_mixed: int
    """Those with a reply that came from any prompt but the one that the store says was served."""
    moves_applied: int
    moves_with_snapshot: int

    @property
    def clean(self) -> bool:
        kept = self.turns_stored == self.turns_sent > 0 and not self.turns_mixed
        return kept and self.moves_with_snapshot == self.moves_applied


def audit(tx: Tx, sent: Sequence[SentTurn]) -> Audit:
    runs = tx.runs.newest_first(_TARGET)
    handovers = {""}
    for run in reversed(runs):
        handovers |= {run.runbook.handover_after(earlier) for earlier in handovers}
    said = defaultdict(list)
    for turn in sent:
        said[turn.session_id].append(turn.messages)

    stored = mixed = 0
    for session_id, turns in said.items():
        transcript = tx.transcripts.get(_TARGET, session_id)
        kept = list(_served_turns(transcript)) if transcript else []
        stored += sum(ours == theirs for ours, (_, theirs) in zip(turns, kept, strict=False))
        mixed += sum(not _under_one_prompt(tx, serving, messages, handovers) for serving, messages in kept)

    moves = (tx.moves.get(run.id, id_) for run in runs for id_ in tx.moves.session_ids(run.id))
    snapshots = [tx.snapshots.get(move.snapshot_id) for move in moves if move and move.applied_at]
    default = tx.pins.default(_TARGET)
    pins = [tx.pins.get(_TARGET, listing.id) for listing in tx.transcripts.page(_TARGET, "", 2**31)]
    return Audit(
        sessions=len(pins),
        sessions_born=len(pins) - SESSIONS,
        sessions_off_default=sum(not (pin and default and pin.digest == default.digest) for pin in pins),
        turns_sent=len(sent),
        turns_stored=stored,
        turns_mixed=mixed,
        moves_applied=len(snapshots),
        # Reading the exact copy checks its hash.
        moves_with_snapshot=sum(bool(s and s.validation.valid and tx.snapshots.exact(s)) for s in snapshots),
    )


def _served_turns(transcript: Transcript) -> Iterator[tuple[ServedTurn, list[Message]]]:
    messages, servings = transcript.history.messages, transcript.servings
    ends = [*(serving.position for serving in servings[1:]), len(messages)]
    for serving, end in zip(servings, ends, strict=False):
        yield serving, list(messages[serving.position : end])


def _under_one_prompt(tx: Tx, serving: ServedTurn, messages: list[Message], handovers: set[str]) -> bool:
    if serving.digest is None:
        return False
    served = tx.instructions.get(serving.digest)
    stamps = {message.raw.get(STAMP) for message in messages if message.role == "assistant"}
    return any(stamps == {stamp(served.served({}, handover).prompt)} for handover in handovers)
