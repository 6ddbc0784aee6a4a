"""Puts together the notes of a turn whose requests have gone to several replicas."""

from migrator.core.turn_reports import GATEWAY, AgentReport, TurnNotes, TurnReport
from migrator.hooks.open_turn import HookMode, OpenTurn
from migrator.hooks.turn_start import TurnStart
from migrator.store.tables.turns import TurnRecord

_NO_NOTES = TurnNotes(report=TurnReport(framework=GATEWAY))
_WENT_ROUND = AgentReport(
    name="",
    is_main=False,
    differences=["A request went round the gateway, or had no session id or an unknown prompt."],
)


def merge_notes(record: TurnRecord, *parts: TurnNotes | None) -> TurnNotes:
    """Returns the notes of a turn's requests as one."""
    given = [notes for notes in parts if notes] or [_NO_NOTES]
    turn = OpenTurn(TurnStart(record, None, "", ()), HookMode(GATEWAY, shadow=given[-1].report.shadow))
    for notes in given:
        turn.add_notes(notes)
    if any(notes.unhooked for notes in given):  # even if the record has no pin
        return turn.notes().model_copy(update={"unhooked": True})
    return turn.notes()


def with_missed_request(record: TurnRecord, notes: TurnNotes | None) -> TurnNotes:
    """Notes that the model was called without the gateway, so that the turn counts as unhooked."""
    notes = notes or _NO_NOTES
    report = notes.report.model_copy(update={"agents": [_WENT_ROUND]})
    return merge_notes(record, notes, TurnNotes(report=report))
