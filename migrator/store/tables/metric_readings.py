"""Stores the readings of a run's outside metrics."""

from dataclasses import replace

from migrator.core.metric_readings import MetricReading, MetricResult, MetricVerdict
from migrator.core.metrics import Metric
from migrator.core.runs import Run
from migrator.store.sql import TableBase, columns, placeholders, values_of


class MetricTable(TableBase):
    """Reads and writes the readings of metrics."""

    def add(self, run_id: str, reading: MetricReading) -> None:
        query = "SELECT coalesce(max(number), 0) + 1 FROM metric_readings WHERE run_id = ? AND metric = ?"
        number = self._value(query, run_id, reading.metric)
        *values, after_wait = values_of(reading)
        row = (run_id, number, *values, int(after_wait))
        self.sql.run(
            f"INSERT INTO metric_readings (run_id, number, {columns(MetricReading)}) VALUES ({placeholders(len(row))})",
            *row,
        )

    def latest(self, run_id: str, name: str) -> MetricReading | None:
        query = f"""SELECT {columns(MetricReading)} FROM metric_readings WHERE run_id = ? AND metric = ?
            ORDER BY number DESC LIMIT 1"""
        row = self._row(query, run_id, name)
        if row is None:
            return None
        reading = MetricReading(*row)
        return replace(reading, verdict=MetricVerdict(reading.verdict), after_wait=bool(reading.after_wait))

    def results(self, run: Run) -> list[MetricResult]:
        """Returns what the run has seen of each metric in its runbook."""
        return [self._result(run.id, metric) for metric in run.runbook.metrics]

    def _result(self, run_id: str, metric: Metric) -> MetricResult:
        query = (
            "SELECT verdict, count(*) FROM metric_readings WHERE run_id = ? AND metric = ? GROUP BY verdict"
        )
        counts: dict[str, int] = dict(self.sql.rows(query, run_id, metric.name))
        return MetricResult(
            name=metric.name,
            passes_if=str(metric.passes_if),
            fails_if=str(metric.fails_if),
            counts={verdict: counts.get(verdict, 0) for verdict in MetricVerdict},
            latest=self.latest(run_id, metric.name),
        )

    def old_digests(self, run: Run) -> set[str]:
        """Returns the digests of the instructions that the run's cohort was on."""
        return set(self._column("SELECT DISTINCT from_digest FROM moves WHERE run_id = ?", run.id))

    def new_digests(self, run: Run) -> set[str]:
        """Returns the digests of the instructions that the run gives, to moved sessions and to new ones."""
        query = """SELECT to_digest FROM moves WHERE run_id = ?
            UNION SELECT digest FROM pins WHERE target = ? AND run_id = ?
            UNION SELECT digest FROM defaults WHERE target = ? AND run_id = ?"""
        return set(self._column(query, run.id, run.target, run.id, run.target, run.id))

    def likely_digests(self, target: str, limit: int) -> list[str]:
        """Returns the digests that a target may serve, its default first. A hook's role may run this.

        Instructions belong to no target, so the others are any of the store's. A run adds its own as it starts.
        """
        query = """SELECT digest FROM instructions
            ORDER BY digest NOT IN (SELECT digest FROM defaults WHERE target = ?), digest LIMIT ?"""
        return self._column(query, target, limit)
