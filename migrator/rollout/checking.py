"""Runs one queued check, and acts on its verdict."""

from dataclasses import dataclass, replace

from migrator.checks.cases import Case
from migrator.core.errors import DamagedSnapshotError, UnreadableError
from migrator.core.holds import HoldKind
from migrator.core.instructions import Instructions
from migrator.core.models import Model, ModelRole
from migrator.core.moves import Move, MoveState
from migrator.core.reports import Report, Severity, Verdict
from migrator.core.runs import DRIVER, Check, CheckKind, Run, RunStatus
from migrator.core.sessions import Transcript
from migrator.core.snapshots import ExactCopy
from migrator.core.values import to_json
from migrator.rollout.kit import Kit
from migrator.rollout.metering import MeteredModel
from migrator.rollout.rollback import roll_back
from migrator.rollout.situation import watch_start
from migrator.snapshot.preflight import reason_to_stay
from migrator.store import Tx


@dataclass(frozen=True, slots=True)
class _Look:
    run: Run
    move: Move
    check: Check
    old: Instructions
    new: Instructions
    old_handover: str
    watch_start: float


async def check_session(kit: Kit, run_id: str, step: int, session_id: str) -> None:
    if look := await kit.store.read(_look, run_id, step, session_id):
        case, run = await _case(kit, look), look.run

        def metered(role: ModelRole) -> Model:
            return MeteredModel(kit, role, run, session_id, look.check.work)

        report = await case.checked(
            metered("agent"), metered("analyst") if run.migration.judge == "analyst" else None
        )
        await kit.store.write(_conclude, look.check, report, to_json(case.inputs))


def _look(tx: Tx, run_id: str, step: int, session_id: str) -> _Look | None:
    run, move, check = (
        tx.runs.get(run_id),
        tx.moves.get(run_id, session_id),
        tx.checks.get(run_id, step, session_id),
    )
    down = HoldKind.OUTAGE in tx.holds.open_kinds(run_id)
    if move is None or check is None or check.verdict or down or run.status is not RunStatus.RUNNING:
        return None
    old, new = tx.instructions.get(move.from_digest), tx.instructions.get(move.to_digest)
    pin = None if move.snapshot_id else tx.pins.get(run.target, session_id)
    return _Look(
        run, move, check, old, new, pin.handover if pin else move.prior_handover, watch_start(tx, run)
    )


async def _case(kit: Kit, look: _Look) -> Case:
    transcript, kind = await _transcript(kit, look), look.check.kind
    case = Case(look.run.migration, look.check, look.old, look.new, transcript, look.old_handover)
    if transcript is None:
        return replace(case, obstacle="its transcript could not be read")
    if kind is CheckKind.WATCH:
        return replace(case, watched=_turns_served(transcript, look.run.id, look.watch_start))
    return (
        case
        if kind is CheckKind.PROBE
        else replace(case, obstacle=reason_to_stay(transcript, look.old, look.new) or "")
    )


async def _transcript(kit: Kit, look: _Look) -> Transcript | None:
    """A move is verified on its snapshot, which holds no turn from after the apply."""
    if look.check.kind in (CheckKind.REHEARSE, CheckKind.WATCH):
        try:
            return await kit.source.read(look.move.session_id)
        except UnreadableError:
            return None

    def exact(tx: Tx) -> str | None:
        snapshot = tx.snapshots.get(look.move.snapshot_id)
        return tx.snapshots.exact(snapshot) if snapshot else None

    try:
        text = await kit.store.read(exact)
    except DamagedSnapshotError:
        return None
    return ExactCopy.decode(text).transcript if text else None


def _turns_served(transcript: Transcript, run_id: str, since: float) -> frozenset[int]:
    servings = {
        turn.number: transcript.serving_at(turn.position) for turn in transcript.history.answered_turns
    }
    return frozenset(n for n, s in servings.items() if s and s.run_id == run_id and s.ended_at > since)


def _conclude(tx: Tx, check: Check, report: Report, inputs: str) -> None:
    if tx.checks.get(check.run_id, check.step, check.session_id) != check:
        return  # a rollback or a second delivery of the job got there first
    critical = any(finding.severity is Severity.CRITICAL for finding in report.serious)
    score, reason = report.overall_regression_score, report.verdict_reason
    done = replace(
        check,
        verdict=report.verdict,
        score=score,
        critical=critical,
        turns=report.coverage.judged,
        note=reason,
    )
    tx.checks.finish(done, report, inputs)
    versions = f"{report.old_prompt_version} to {report.new_prompt_version}"
    detail = f"{check.kind}, {versions}, score {score:.2f}: {report.verdict}"
    tx.events.add(tx.now, "checked", DRIVER, detail, check.run_id, check.session_id)
    move = tx.moves.get(check.run_id, check.session_id)
    if move and check.kind is not CheckKind.REHEARSE:
        _act_on(tx, tx.runs.get(check.run_id), move, check.kind, report)


def _act_on(tx: Tx, run: Run, move: Move, kind: CheckKind, report: Report) -> None:
    reason, rechecked = report.verdict_reason, move.state is MoveState.FLAGGED
    if move.state not in (MoveState.APPLIED, MoveState.VERIFIED, MoveState.FLAGGED):
        return
    if rechecked:  # the ticket that is open is about an earlier verdict
        tx.holds.withdraw(tx.now, run.id, session_id=move.session_id)
    if report.verdict is Verdict.BLOCK:
        # Reverting does not wait for a person. The next wave does.
        roll_back(tx, run.id, DRIVER.because(reason), session_id=move.session_id)
        tx.holds.add(tx.now, run, HoldKind.REVERTED, f"rolled back: {reason}", session_id=move.session_id)
    elif report.verdict is Verdict.REVIEW or (rechecked and report.verdict is Verdict.INCONCLUSIVE):
        intended = bool(report.serious) and all(finding.expected for finding in report.serious)
        tx.holds.add(
            tx.now,
            run,
            HoldKind.EXPECTED if intended else HoldKind.FLAGGED,
            reason,
            session_id=move.session_id,
        )
        if not rechecked:
            tx.moves.transition(tx.now, move, MoveState.FLAGGED, DRIVER, reason)
    elif report.verdict is Verdict.INCONCLUSIVE:
        tx.moves.update(replace(move, reason=f"inconclusive: {reason}"))
    elif rechecked or (kind is CheckKind.VERIFY and move.state is MoveState.APPLIED):
        tx.moves.transition(tx.now, move, MoveState.VERIFIED, DRIVER)
    elif kind is CheckKind.PROBE:
        tx.moves.update(replace(move, reason=reason))
