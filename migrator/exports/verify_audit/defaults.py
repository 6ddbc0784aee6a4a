"""Holds a target's default, and what each run would put back in its place, against the audit log."""

from dataclasses import dataclass, replace

from migrator.core.sessions import Pin
from migrator.exports.verify_audit.findings import Findings, Gap
from migrator.exports.verify_audit.log import AuditLog, DefaultChange
from migrator.exports.verify_audit.seals import TargetSeals
from migrator.store import Tx

_UNKNOWN = DefaultChange(0, None, "")


@dataclass(frozen=True, slots=True)
class DefaultHistory:
    """Every default that a target has had."""

    defaults: list[DefaultChange]
    replaced: dict[str | None, Pin]
    """The default that each run switched away from."""

    def includes(self, pin: Pin) -> bool:
        return any(_is(pin, default) for default in self.defaults if default.digest)


def verify_default(tx: Tx, target: str, log: AuditLog, seals: TargetSeals, found: Findings) -> DefaultHistory:
    query = """SELECT id, prior_default_digest, prior_default_run_id FROM runs
        WHERE target = ? AND prior_default_digest IS NOT NULL"""
    history = DefaultHistory([], {id_: Pin(*prior) for id_, *prior in tx.sql.rows(query, target)})
    in_force: list[DefaultChange] = []
    for change in _changes(log, target, seals):
        if change.digest is None:
            if in_force and in_force[-1].run_id == change.run_id:
                in_force.pop()
            continue
        if change.run_id is None:
            in_force.clear()
        else:
            if (
                not in_force
            ):  # an earlier migrator's import logged no default, so this is the first word of it
                in_force.append(replace(_UNKNOWN, digest=change.replaced))
                history.defaults.append(in_force[0])
            if not _is(history.replaced.get(change.run_id), in_force[-1]):
                found.problem(
                    f"The default that a rollback of run {change.run_id} would restore was altered."
                )
        in_force.append(change)
        history.defaults.append(change)
    for run_id in sorted(history.replaced.keys() - {one.run_id for one in history.defaults}, key=str):
        found.problem(f"Run {run_id} claims to have switched the default, and the audit log does not say so.")

    default = tx.pins.default(target)
    if in_force and default is None:
        found.problem(f"The default of target `{target}` is missing.")
    elif in_force and not _is(default, in_force[-1]):
        found.problem(f"The default of target `{target}` is not the one that the audit log records.")
    elif default and not in_force:
        if default.run_id is None and may_be_unsealed(tx, target, log, seals):
            found.gap(Gap.DEFAULT)
        else:
            found.problem(f"The default of target `{target}` is not in the audit log.")
    return history


def may_be_unsealed(tx: Tx, target: str, log: AuditLog, seals: TargetSeals) -> bool:
    """Whether an earlier migrator may have imported into the target. If that added no message, it logged nothing."""
    if target in log.unsealed.imported:
        return True
    no_record = seals == TargetSeals() and not log.defaults[target]
    return no_record and bool(tx.sql.rows("SELECT 1 FROM pins WHERE target = ? LIMIT 1", target))


def _changes(log: AuditLog, target: str, seals: TargetSeals) -> list[DefaultChange]:
    """Returns them in order. An adoption's record has only the start of a digest, so its seal stands in for it."""
    sealed = {change.seq for change in seals.defaults}
    logged = [change for change in log.defaults[target] if change.run_id or change.seq - 1 not in sealed]
    return sorted([*logged, *seals.defaults], key=lambda change: change.seq)


def _is(pin: Pin | None, default: DefaultChange) -> bool:
    return pin is not None and pin.run_id == default.run_id and pin.digest.startswith(default.digest or "")
