"""Compares a target's default, and the default that each run's rollback would restore, with the audit log."""

from dataclasses import dataclass

from migrator.core.sessions import Pin
from migrator.exports.verify_audit.findings import Findings, Gap
from migrator.exports.verify_audit.log import AuditLog, DefaultChange
from migrator.exports.verify_audit.seals import TargetSeals
from migrator.store import Tx


@dataclass(frozen=True, slots=True)
class DefaultHistory:
    """Every default that a target has had."""

    defaults: list[DefaultChange]
    replaced: dict[str | None, Pin]
    """The default that each run switched away from, by the run's id."""

    def includes(self, pin: Pin) -> bool:
        return any(_matches(pin, default) for default in self.defaults if default.digest)


def verify_default(
    tx: Tx, target: str, log: AuditLog, seals: TargetSeals, findings: Findings
) -> DefaultHistory:
    """Verifies the target's current and earlier defaults, and returns them all."""
    query = """SELECT id, prior_default_digest, prior_default_run_id FROM runs
        WHERE target = ? AND prior_default_digest IS NOT NULL"""
    replaced = {run_id: Pin(*prior) for run_id, *prior in tx.sql.rows(query, target)}
    history = DefaultHistory([], replaced)
    expected = _replay_changes(_default_changes(log, target, seals), history, findings)
    logged_runs = {change.run_id for change in history.defaults}
    for run_id in sorted(replaced.keys() - logged_runs, key=str):
        findings.problem(
            f"Run {run_id} claims to have switched the default, and the audit log does not say so."
        )

    default = tx.pins.default(target)
    if expected and default is None:
        findings.problem(f"The default of target `{target}` is missing.")
    elif expected and not _matches(default, expected):
        findings.problem(f"The default of target `{target}` is not the one that the audit log records.")
    elif default and not expected:
        if default.run_id is None and may_be_unsealed(tx, target, log, seals):
            findings.gap(Gap.DEFAULT)
        else:
            findings.problem(f"The default of target `{target}` is not in the audit log.")
    return history


def _replay_changes(
    changes: list[DefaultChange], history: DefaultHistory, findings: Findings
) -> DefaultChange | None:
    """Adds each change to `history`, verifies what each run replaced, and returns the default that is left."""
    stack: list[DefaultChange] = []  # a run's switch pushes, and its rollback pops
    for change in changes:
        if change.digest is None:
            if stack and stack[-1].run_id == change.run_id:
                stack.pop()
            continue
        if change.run_id is None:
            stack.clear()
        else:
            if not stack:
                # An earlier release's import did not log its default, so this is the first mention of it.
                stack.append(DefaultChange(0, None, change.replaced))
                history.defaults.append(stack[0])
            if not _matches(history.replaced.get(change.run_id), stack[-1]):
                findings.problem(
                    f"The default that a rollback of run {change.run_id} would restore was altered."
                )
        stack.append(change)
        history.defaults.append(change)
    if not stack:
        return None
    return stack[-1]


def may_be_unsealed(tx: Tx, target: str, log: AuditLog, seals: TargetSeals) -> bool:
    """Whether an earlier migrator may have imported into the target. If that added no message, it logged nothing."""
    if target in log.unsealed.imported:
        return True
    no_record = seals == TargetSeals() and not log.defaults[target]
    return no_record and bool(tx.sql.rows("SELECT 1 FROM pins WHERE target = ? LIMIT 1", target))


def _default_changes(log: AuditLog, target: str, seals: TargetSeals) -> list[DefaultChange]:
    """Returns the changes to the target's default, in order.

    An adoption's audit record has only the start of the digest, so its seal is used instead if it has one.
    """
    sealed = {change.seq for change in seals.defaults}
    logged = [change for change in log.defaults[target] if change.run_id or change.seq - 1 not in sealed]
    return sorted([*logged, *seals.defaults], key=lambda change: change.seq)


def _matches(pin: Pin | None, default: DefaultChange) -> bool:
    return pin is not None and pin.run_id == default.run_id and pin.digest.startswith(default.digest or "")
