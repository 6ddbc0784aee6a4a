"""What --json prints. Scripts rely on these fields: add to them, and never rename one."""

from dataclasses import asdict

from migrator.core.holds import Hold
from migrator.core.instructions import Instructions
from migrator.core.plans import Plan
from migrator.core.rollbacks import PostRollbackActivity, Rollback
from migrator.core.sessions import Pin, Transcript
from migrator.core.snapshots import Snapshot
from migrator.core.values import JsonObject, iso_time
from migrator.views.runs import RunView, StepView
from migrator.views.sessions import SessionRow, SnapshotView


def session_row(row: SessionRow) -> JsonObject:
    return {
        "id": row.id,
        "activity": row.activity,
        "turns": row.turns,
        "instructions": row.pinned,
        "served": row.served,
        "active_at": iso_time(row.active_at) if row.active_at else None,
        "unhooked_turns": row.unhooked,
        "problem": row.problem or None,
    }


def session(transcript: Transcript, instructions: Instructions | None, pin: Pin | None) -> JsonObject:
    return {
        "id": transcript.session_id,
        "instructions": instructions.to_data() if instructions else None,
        "messages": [message.raw for message in transcript.history.messages],
        "pin": asdict(pin) if pin else None,
        "context": transcript.context,
        "record": transcript.record,
    }


def snapshot_heading(taken: Snapshot) -> JsonObject:
    return {
        "snapshot": taken.id,
        "run": taken.run_id,
        "purpose": taken.purpose,
        "taken_at": iso_time(taken.taken_at),
        "hash": taken.hash,
        "validation": taken.validation.model_dump(mode="json"),
    }


def snapshot(view: SnapshotView) -> JsonObject:
    return {
        **snapshot_heading(view.snapshot),
        "summary": view.summary.model_dump(mode="json") if view.summary else None,
        "exact": session(view.exact.transcript, view.exact.instructions, view.exact.pin),
        "raw_output": view.raw_output,
    }


def plan(planned: Plan) -> JsonObject:
    runbook, cohort = planned.migration.runbook, planned.cohort
    return {
        "name": runbook.name,
        "target": runbook.target,
        "production": planned.production,
        "method": planned.migration.method,
        "sessions": len(cohort.members),
        "left_alone": {
            "on_other": cohort.on_other,
            "already_there": cohort.already_there,
            "dormant": cohort.dormant,
        },
        "changes": [{"from": old.digest, "to": new.digest} for old, new in cohort.changes.values()],
        "steps": [
            {"step": str(step), "sessions": planned.sizes.get(index)}
            for index, step in enumerate(runbook.steps)
        ],
        "handover": {
            "note": runbook.handover,
            "after_rollback": runbook.rollback_handover,
            "earlier": [
                {"note": note, "sessions": count, "kept": runbook.handovers_kept(note)}
                for note, count in cohort.handovers.items()
            ],
        },
        "preflight": [
            {"session": c.session_id, "kind": c.kind, "detail": c.detail} for c in planned.concerns
        ],
        "unhooked": cohort.unhooked,
        "estimate": asdict(planned.estimate),
        "warnings": planned.notes,
        "obstacles": planned.obstacles,
    }


def hold(held: Hold) -> JsonObject:
    return {
        "id": held.id,
        "kind": held.kind,
        "session": held.session_id,
        "detail": held.detail,
        "decisions": held.kind.decisions,
        "opened_at": iso_time(held.opened_at),
    }


def _step(step: StepView) -> JsonObject:
    return {
        "step": str(step.step),
        "state": step.state,
        "note": step.note,
        "counts": step.counts,
        "checks": asdict(step.tally),
    }


def run(view: RunView) -> JsonObject:
    record = view.run
    return {
        "run": record.id,
        "status": record.status,
        "counts": view.counts,
        "assurance": view.assurance,
        "causes": [cause.to_data() for cause in view.causes],
        "rules_out": {
            "harm_above": view.harm_ruled_out,
            "clean_sessions": view.clean,
            "statement": view.rules_out,
        },
        "name": record.runbook.name,
        "target": record.target,
        "from": record.migration.old.label,
        "to": record.migration.new.label,
        "started_by": record.started_by,
        "started_at": iso_time(record.started_at),
        "ended_at": iso_time(record.ended_at) if record.ended_at else None,
        "note": record.note,
        "method": record.migration.method,
        "checked": view.checked,
        "served": view.served,
        "born": asdict(view.births),
        "steps": list(map(_step, view.steps)),
        "holds": list(map(hold, view.holds)),
        "failing": [
            {"session": c.session_id, "verdict": c.verdict, "score": c.score, "reason": c.note}
            for c in view.failing
        ],
        "skipped": view.skip_reasons,
        "spent": {
            key: getattr(record, key) for key in ("model_calls", "input_tokens", "output_tokens", "cost")
        },
        "driver": {"host": view.lease.host, "pid": view.lease.pid, "alive": view.driver_alive}
        if view.lease
        else None,
    }


def rollback(
    view: RunView, result: Rollback, aftermaths: list[PostRollbackActivity], *, dry_run: bool
) -> JsonObject:
    return {
        **run(view),
        "dry_run": dry_run,
        "rollback": asdict(result),
        "aftermath": [aftermath.model_dump(mode="json") for aftermath in aftermaths],
        "aftermath_may_grow": not dry_run,
    }
