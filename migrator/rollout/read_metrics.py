"""Takes a reading of some of a run's outside metrics, and stores it."""

import asyncio
from collections.abc import Sequence

from migrator.core.audit import DRIVER
from migrator.core.metric_readings import MetricAnswer, MetricReading, MetricVerdict
from migrator.core.metrics import NEW_VERSION, OLD_VERSION, Versions
from migrator.core.runs import Run
from migrator.core.versions import version_of
from migrator.rollout.metric_state import MetricState, read_metric_states
from migrator.store import LockMode, Store, Tx


async def read_metrics(store: Store, run: Run, names: Sequence[str]) -> None:
    """Asks the metrics' servers, all at once, and stores what they gave."""
    from migrator.providers.metrics import read_metric  # late, since httpx is slow to import

    metrics = [metric for metric in run.runbook.metrics if metric.name in names]
    versions: Versions = {}
    if any(metric.placeholders for metric in metrics):
        versions = await store.read(_read_versions, run)
    answers = await asyncio.gather(*(read_metric(metric, versions) for metric in metrics))
    by_name = {metric.name: answer for metric, answer in zip(metrics, answers, strict=True)}
    await store.write_with(LockMode.ALLOW_HOOKS, lambda tx: _store_answers(tx, run, by_name))


def _read_versions(tx: Tx, run: Run) -> Versions:
    old = tx.metrics.old_digests(run)
    new = tx.metrics.new_digests(run)
    # The default is an old version too, if it is on `from`. A run for new sessions may have no other.
    default = tx.pins.default(run.target)
    digest = run.prior_default_digest or (default and default.digest)
    if digest and run.migration.destination(tx.instructions.get(digest)):
        old.add(digest)
    return {OLD_VERSION: sorted(map(version_of, old)), NEW_VERSION: sorted(map(version_of, new))}


def _store_answers(tx: Tx, asked: Run, answers: dict[str, MetricAnswer]) -> None:
    """Stores the answers as readings, unless the run has stopped or gone on since they were asked for."""
    run = tx.runs.get(asked.id)
    if not run.status.needs_driver or run.step != asked.step:
        return
    for state in read_metric_states(tx, run):
        metric = state.metric
        if metric.name not in answers:
            continue
        reading = _next_reading(state, answers[metric.name], run.step, tx.now)
        tx.metrics.add(run.id, reading)
        if _is_news(reading, state.reading):
            detail = f"{metric.name} {reading.describe(metric.passes_if, metric.fails_if)}"
            tx.events.add(tx.now, "metric", DRIVER, detail, run.id)


def _next_reading(state: MetricState, answer: MetricAnswer, step: int, now: float) -> MetricReading:
    verdict = answer.verdict(state.metric)
    previous = state.reading
    in_a_row = 1
    if previous and previous.verdict is verdict:
        in_a_row += previous.in_a_row
    failures = previous.failures if previous else 0
    if verdict is MetricVerdict.FAIL:
        failures += 1
    elif verdict is not MetricVerdict.NO_EVIDENCE:
        failures = 0
    return MetricReading(
        metric=state.metric.name,
        step=step,
        at=now,
        verdict=verdict,
        value=answer.value,
        problem=answer.problem,
        in_a_row=in_a_row,
        failures=failures,
        after_wait=state.after_wait,
    )


def _is_news(reading: MetricReading, previous: MetricReading | None) -> bool:
    """Whether a reading belongs in the audit log: it changes the verdict, or is the one that can end a watch."""
    return previous is None or reading.in_a_row == 1 or reading.after_wait != previous.after_wait
