"""Builds the documents that --json prints. Scripts rely on these fields: add to them, and never rename one."""

from dataclasses import asdict

from migrator.core.audit import Event
from migrator.core.holds import Hold
from migrator.core.instructions import Instructions
from migrator.core.metric_readings import MetricResult
from migrator.core.plans import Plan
from migrator.core.rollbacks import PostRollbackActivity, Rollback
from migrator.core.sessions import Pin, Transcript
from migrator.core.signals import WatchResult
from migrator.core.snapshots import Snapshot
from migrator.core.values import JsonObject, iso_time
from migrator.views.cohorts import RampView
from migrator.views.labels import encode_label_change, encode_prompt_origins
from migrator.views.runs import RunView, StepView
from migrator.views.sessions import SessionRow, SnapshotView


def encode_session_row(row: SessionRow) -> JsonObject:
    return {
        "id": row.id,
        "activity": row.activity,
        "turns": row.turns,
        "instructions": row.pinned,
        "served": row.served,
        "active_at": _optional_time(row.active_at),
        "unhooked_turns": row.unhooked,
        "problem": row.problem or None,
        "attributes": row.attributes,
    }


def encode_session(transcript: Transcript, instructions: Instructions | None, pin: Pin | None) -> JsonObject:
    return {
        "id": transcript.session_id,
        "instructions": instructions.to_data() if instructions else None,
        "messages": [message.raw for message in transcript.history.messages],
        "pin": asdict(pin) if pin else None,
        "context": transcript.context,
        "record": transcript.record,
    }


def encode_snapshot_row(snapshot: Snapshot) -> JsonObject:
    return {
        "snapshot": snapshot.id,
        "run": snapshot.run_id,
        "purpose": snapshot.purpose,
        "taken_at": iso_time(snapshot.taken_at),
        "hash": snapshot.hash,
        "validation": snapshot.validation.model_dump(mode="json"),
    }


def encode_snapshot(view: SnapshotView) -> JsonObject:
    return {
        **encode_snapshot_row(view.snapshot),
        "summary": view.summary.model_dump(mode="json") if view.summary else None,
        "exact": encode_session(view.exact.transcript, view.exact.instructions, view.exact.pin),
        "raw_output": view.raw_output,
    }


def encode_plan(plan: Plan) -> JsonObject:
    runbook = plan.migration.runbook
    cohort = plan.cohort
    staging = plan.migration.staging
    return {
        "name": runbook.name,
        "target": runbook.target,
        "production": plan.production,
        "method": plan.migration.method,
        "plugin_checks": [check.model_dump() for check in plan.migration.checks],
        "sessions": len(cohort.members),
        "left_alone": {
            "on_other": cohort.on_other_instructions,
            "already_there": cohort.already_there,
            "dormant": cohort.dormant,
        },
        "members": [member.id for member in cohort.members],
        "left_out": [
            {
                "key": reason.key,
                "attribute": reason.attribute or None,
                "reason": runbook.sessions.describe(reason),
                "sessions": len(session_ids),
                "ids": session_ids,
            }
            for reason, session_ids in cohort.left_out.items()
        ],
        "missing_ids": cohort.missing_ids,
        "lacking": cohort.lacking,
        "from": list(map(asdict, plan.origins)),
        "changes": [{"from": old.digest, "to": new.digest} for old, new in cohort.changes.values()],
        "steps": [
            {"step": str(step), "sessions": plan.sizes.get(index)} for index, step in enumerate(runbook.steps)
        ],
        "handover": {
            "note": runbook.handover,
            "after_rollback": runbook.rollback_handover,
            "earlier": [
                {"note": note, "sessions": count, "kept": runbook.handovers_kept(note)}
                for note, count in cohort.handovers.items()
            ],
        },
        "metrics": [metric.model_dump(mode="json", by_alias=True) for metric in runbook.metrics],
        "prompts": encode_prompt_origins(plan.migration),
        "label": encode_label_change(plan.migration),
        "staging": staging.model_dump(mode="json") if staging else None,
        "preflight": [
            {"session": concern.session_id, "kind": concern.kind, "detail": concern.detail}
            for concern in plan.concerns
        ],
        "unhooked": cohort.unhooked,
        "estimate": asdict(plan.estimate) | {"currency": plan.migration.currency or None},
        "warnings": plan.notes,
        "obstacles": plan.obstacles,
    }


def encode_hold(hold: Hold) -> JsonObject:
    return {
        "id": hold.id,
        "kind": hold.kind,
        "session": hold.session_id,
        "detail": hold.detail,
        "decisions": hold.kind.decisions,
        "opened_at": iso_time(hold.opened_at),
    }


def _encode_step(step: StepView) -> JsonObject:
    return {
        "step": str(step.step),
        "state": step.state,
        "note": step.note,
        "counts": step.counts,
        "checks": asdict(step.tally),
    }


def encode_run(view: RunView) -> JsonObject:
    run = view.run
    return {
        "run": run.id,
        "status": run.status,
        "counts": view.counts,
        "assurance": view.assurance,
        "causes": [cause.to_data() for cause in view.causes],
        "rules_out": {
            "harm_above": view.harm_ruled_out,
            "clean_sessions": view.clean,
            "statement": view.rules_out,
        },
        "name": run.runbook.name,
        "target": run.target,
        "from": run.migration.old_label,
        "to": run.migration.new.label,
        "started_by": run.started_by,
        "started_at": iso_time(run.started_at),
        "ended_at": _optional_time(run.ended_at),
        "note": run.note,
        "method": run.migration.method,
        "checked": view.checked,
        "served": view.served,
        "born": asdict(view.new_sessions),
        "filter": run.runbook.sessions.model_dump(mode="json"),
        "ramp": _encode_ramp(view.ramp),
        "prompts": encode_prompt_origins(run.migration),
        "label": view.label.to_data() if view.label else None,
        "concerns": view.signals.concerns,
        "waiting_for": view.signals.waiting_for or None,
        "comparisons": list(map(_encode_comparison, view.watches)),
        "metrics": list(map(_encode_metric, view.metrics)),
        "steps": list(map(_encode_step, view.steps)),
        "holds": list(map(encode_hold, view.holds)),
        "failing": [
            {
                "session": check.session_id,
                "verdict": check.verdict,
                "score": check.score,
                "reason": check.note,
            }
            for check in view.failing
        ],
        "skipped": view.skip_reasons,
        "spent": {
            "model_calls": run.model_calls,
            "input_tokens": run.input_tokens,
            "output_tokens": run.output_tokens,
            "cost": run.cost,
            "currency": run.migration.currency or None,
        },
        "driver": _encode_driver(view),
    }


def _encode_ramp(ramp: RampView | None) -> JsonObject | None:
    if ramp is None:
        return None
    return {
        "share": float(ramp.latest.share.fraction),
        "lasting": ramp.latest.lasting,
        "in_force": ramp.in_force,
        "chosen": ramp.chosen,
        "not_chosen": ramp.not_chosen,
    }


def _encode_comparison(result: WatchResult) -> JsonObject:
    return {
        **result.model_dump(mode="json", exclude={"waiting_for", "looked_in_step"}),
        "since": iso_time(result.since),
        "looked_at": iso_time(result.looked_at),
    }


def _encode_metric(metric: MetricResult) -> JsonObject:
    document = asdict(metric)
    if metric.latest:
        document["latest"]["at"] = iso_time(metric.latest.at)
    return document


def _encode_driver(view: RunView) -> JsonObject | None:
    if not view.lease:
        return None
    return {"host": view.lease.host, "pid": view.lease.pid, "alive": view.driver_alive}


def encode_event(event: Event) -> JsonObject:
    return {**asdict(event), "at": iso_time(event.at)}


def encode_rollback(
    view: RunView, result: Rollback, activity: list[PostRollbackActivity], *, dry_run: bool
) -> JsonObject:
    return {
        **encode_run(view),
        "dry_run": dry_run,
        "rollback": asdict(result),
        "aftermath": [session.model_dump(mode="json") for session in activity],
        "aftermath_may_grow": not dry_run,
    }


def _optional_time(seconds: float | None) -> str | None:
    return iso_time(seconds) if seconds else None
