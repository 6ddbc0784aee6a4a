"""Compares the verdicts of a run's metric readings with the audit log, which has each change of verdict."""

import re
from collections import defaultdict
from collections.abc import Iterable

from migrator.core.metric_readings import MetricVerdict
from migrator.exports.verify_audit.findings import Findings
from migrator.store import Tx

_RECORD = re.compile(r"(\S+) (?:has (no evidence)|is \S+, which (passes|fails|neither))")
_VERDICTS = {
    "passes": MetricVerdict.PASS,
    "fails": MetricVerdict.FAIL,
    "neither": MetricVerdict.UNCLEAR,
    "no evidence": MetricVerdict.NO_EVIDENCE,
}


def verify_metrics(tx: Tx, run_id: str, findings: Findings) -> None:
    """Reports each metric whose stored readings went through other verdicts than the log says."""
    events = tx.events.after(run_id, 0, 2**62, ["metric"])
    logged = _changes(_parse(event.detail) for event in events)
    query = "SELECT metric, verdict FROM metric_readings WHERE run_id = ? ORDER BY metric, number"
    stored = _changes(tx.sql.rows(query, run_id))
    for name in sorted(logged.keys() | stored.keys()):
        if logged[name] != stored[name]:
            findings.problem(f"The readings of metric `{name}` in run {run_id} differ from the audit log.")


def _parse(detail: str) -> tuple[str, str]:
    match = _RECORD.match(detail)
    if match is None:
        raise ValueError("not a record of a metric")
    return match[1], _VERDICTS[match[2] or match[3]]


def _changes(readings: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """Returns each metric's verdicts in order, without those that repeat the one before."""
    verdicts: dict[str, list[str]] = defaultdict(list)
    for name, verdict in readings:
        if verdicts[name][-1:] != [verdict]:
            verdicts[name].append(verdict)
    return verdicts
