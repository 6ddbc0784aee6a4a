"""Runs one queued check of a run: it loads what the check needs, and keeps its suspects' stakes in the store."""

from dataclasses import dataclass

from migrator.checks import stakes
from migrator.checks.checker import Checker, CheckResult, describe_bug, unchecked
from migrator.checks.inputs import CheckInput
from migrator.core.errors import DamagedSnapshotError, MigratorError, UnreadableError
from migrator.core.holds import HoldKind
from migrator.core.instructions import Instructions
from migrator.core.models import Model, ModelRole
from migrator.core.moves import Move
from migrator.core.reports import Report
from migrator.core.runs import Check, CheckKind, Run, RunStatus
from migrator.core.sessions import Transcript
from migrator.core.snapshots import ExactCopy
from migrator.core.suspects import Suspect
from migrator.core.values import JsonObject
from migrator.rollout.budget import BudgetedModel
from migrator.rollout.causes import accepted_causes
from migrator.rollout.context import RunContext
from migrator.rollout.verdicts import store_verdict
from migrator.snapshots.preflight import reason_to_stay
from migrator.store import Tx


@dataclass(frozen=True, slots=True)
class _QueuedCheck:
    run: Run
    check: Check
    sides: tuple[Instructions, Instructions]
    stored: JsonObject
    """What is kept with its report. A check that has been reopened starts from what it had before."""


async def check_session(context: RunContext, run_id: str, step: int, session_id: str) -> None:
    queued = await context.store.read(_load_check, run_id, step, session_id)
    if queued is None:
        return
    try:
        result, stored = await _run_check(context, queued)
        report = result.report()
    except MigratorError:
        raise
    except Exception as error:  # noqa: BLE001 - left queued, it would stop the driver again at every resume
        result, stored, report = _failed(queued, describe_bug(session_id, error))
    await context.store.write(store_verdict, queued.check, report, result.unconfirmed, stored)


def _load_check(tx: Tx, run_id: str, step: int, session_id: str) -> _QueuedCheck | None:
    run = tx.runs.get(run_id)
    move = tx.moves.get_or_birth(run, session_id)
    check = tx.checks.get(run_id, step, session_id)
    model_is_down = HoldKind.OUTAGE in tx.holds.open_kinds(run_id)
    if move is None or check is None or check.verdict or model_is_down or run.status is not RunStatus.RUNNING:
        return None
    stored = tx.checks.inputs(check)
    if stored.get("attempt") != check.attempt:
        old_handover, new_handover = _handovers(tx, run, move)
        stored = {
            "attempt": check.attempt,
            "snapshot": move.snapshot_id if check.kind.reads_the_snapshot else None,
            "transcript": None,
            "old_handover": old_handover,
            "new_handover": new_handover,
            "watched": [],
            "obstacle": "",
        }
    stored["accepted"] = sorted(accepted_causes(tx, run))
    sides = tx.instructions.get(move.from_digest), tx.instructions.get(move.to_digest)
    return _QueuedCheck(run, check, sides, stored)


def _handovers(tx: Tx, run: Run, move: Move) -> tuple[str, str]:
    """Returns the notes that the session is served before its move, and after it."""
    pin = tx.pins.get(run.target, move.session_id)
    if pin and pin.run_id == run.id:
        return move.prior_handover, pin.handover
    before = pin.handover if pin and not move.snapshot_id else move.prior_handover
    return before, run.runbook.handover_after(before)


async def _run_check(context: RunContext, queued: _QueuedCheck) -> tuple[CheckResult, JsonObject]:
    run = queued.run
    # Taken before the transcript is read, so that a turn which ends in between is left for the next watch.
    taken = await _take_turns(context, queued)
    transcript = await _read_transcript(context, queued)
    stored = queued.stored | _about_transcript(queued, transcript, taken)
    check = CheckInput.in_run(run.migration, queued.check, queued.sides, transcript, stored)

    def metered(role: ModelRole) -> Model:
        return BudgetedModel(context, role, run, queued.check.session_id, queued.check.work)

    async def record(suspect: Suspect) -> stakes.Ruling:
        return await context.store.write(_record_pair, run.id, suspect)

    analyst = metered("analyst") if run.migration.judge == "analyst" else None
    checker = Checker(check, metered("agent"), analyst, record)
    return await checker.run(), stored


def _failed(queued: _QueuedCheck, reason: str) -> tuple[CheckResult, JsonObject, Report]:
    """The transcript is left out, since it may be what the bug is about."""
    stored = queued.stored | {"snapshot": None, "transcript": None, "obstacle": reason}
    result = unchecked(
        CheckInput.in_run(queued.run.migration, queued.check, queued.sides, None, stored), reason
    )
    return result, stored, result.report()


async def _take_turns(context: RunContext, queued: _QueuedCheck) -> set[float]:
    """Returns when each of the live turns that a watch is to check began."""
    check = queued.check
    if check.kind is not CheckKind.WATCH or queued.stored["transcript"]:
        return set()
    return await context.store.write(lambda tx: tx.watches.take(check.run_id, check.step, check.session_id))


async def _read_transcript(context: RunContext, queued: _QueuedCheck) -> Transcript | None:
    """A move is checked on its snapshot, which holds no turn from after the apply."""
    if queued.stored["transcript"]:
        return Transcript.from_data(queued.stored["transcript"])

    def exact_copy(tx: Tx) -> str | None:
        snapshot = tx.snapshots.get(queued.stored["snapshot"])
        return tx.snapshots.exact(snapshot) if snapshot else None

    try:
        if not queued.check.kind.reads_the_snapshot:
            return await context.source.read(queued.check.session_id)
        text = await context.store.read(exact_copy)
    except (UnreadableError, DamagedSnapshotError):
        return None
    return ExactCopy.decode(text).transcript if text else None


def _about_transcript(queued: _QueuedCheck, transcript: Transcript | None, taken: set[float]) -> JsonObject:
    kind = queued.check.kind
    if transcript is None:
        return {"snapshot": None, "obstacle": "its transcript could not be read"}
    if queued.stored["transcript"] or kind is CheckKind.PROBE:
        return {}
    if kind is CheckKind.WATCH:
        watched = _turns_served(transcript, queued.run.id, taken)
        return {"transcript": transcript.to_data(), "watched": watched}
    live = None if kind.reads_the_snapshot else transcript.to_data()
    return {"transcript": live, "obstacle": reason_to_stay(transcript, *queued.sides) or ""}


def _turns_served(transcript: Transcript, run_id: str, taken: set[float]) -> list[int]:
    servings = {
        turn.number: transcript.serving_at(turn.position) for turn in transcript.history.answered_turns
    }
    return [
        number
        for number, serving in servings.items()
        if serving and serving.run_id == run_id and serving.started_at in taken
    ]


def _record_pair(tx: Tx, run_id: str, suspect: Suspect) -> stakes.Ruling:
    ruling = stakes.enter(tx.suspects(run_id), suspect)
    if tx.runs.get(run_id).status.open:
        # Their checks called them chance, and now run again on their stored replies.
        for other in ruling.others:
            tx.checks.reopen(run_id, other.step, other.session_id)
    return ruling
