"""Counts the turns that `migrator serve` or the gateway handles, for Prometheus to scrape.

The only labels are the target and the version, so no session id or content can get out.
"""

import asyncio
from collections import OrderedDict

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest

from migrator.core.errors import StoreError
from migrator.core.versions import version_of
from migrator.hooks.client_thread import HookRunner
from migrator.store.tables.turns import TurnRecord

METRICS_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_BUCKET_SECONDS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 30, 60, 120, 300)
_MOST_VERSIONS_AHEAD = 100
_MOST_ENDS_REMEMBERED = 10_000


class ServerMetrics:
    """The metrics of one server. Its methods are called on that server's event loop."""

    def __init__(self, runner: HookRunner) -> None:
        self._runner = runner
        self._ended: OrderedDict[str, None] = OrderedDict()
        self._registry = registry = CollectorRegistry()
        labels = ("target", "version")
        self._turns = Counter("migrator_turns", "Turns that have ended.", labels, registry=registry)
        self._failures = Counter("migrator_failed_turns", "Turns that failed.", labels, registry=registry)
        self._tokens = Counter("migrator_tokens", "Tokens that turns reported.", labels, registry=registry)
        self._durations = Histogram(
            "migrator_turn_duration_seconds",
            "The time from a turn's beginning to its end.",
            labels,
            buckets=_BUCKET_SECONDS,
            registry=registry,
        )
        self._spooled = Gauge(
            "migrator_spooled_turns", "Turns that wait for the store.", ["target"], registry=registry
        )
        self._store_reachable = Gauge(
            "migrator_store_reachable", "1 if the store answers, else 0.", ["target"], registry=registry
        )

    def turn_began(self, turn: TurnRecord) -> None:
        self._export_at_zero(turn.digest)

    def turn_ended(self, turn: TurnRecord, *, failed: bool, tokens: float) -> None:
        """Counts a turn. An app may send its end again, which is not counted."""
        if turn.id in self._ended:
            return
        self._ended[turn.id] = None
        if len(self._ended) > _MOST_ENDS_REMEMBERED:
            self._ended.popitem(last=False)
        labels = self._labels(turn.digest)
        self._turns.labels(*labels).inc()
        self._failures.labels(*labels).inc(int(failed))
        self._tokens.labels(*labels).inc(max(tokens, 0))
        self._durations.labels(*labels).observe(max(self._runner.now() - turn.started_at, 0))

    async def scrape(self) -> bytes:
        """Returns the metrics as Prometheus reads them. It works while the store is down."""
        target = self._runner.target
        reading = self._runner.read(lambda tx: tx.metrics.likely_digests(target, _MOST_VERSIONS_AHEAD))
        try:
            digests = await asyncio.wrap_future(reading)
        except StoreError:
            self._store_reachable.labels(target).set(0)
        else:
            self._store_reachable.labels(target).set(1)
            for digest in digests:
                self._export_at_zero(digest)
        self._spooled.labels(target).set(await asyncio.to_thread(self._runner.count_spooled))
        return generate_latest(self._registry)

    def _export_at_zero(self, digest: str | None) -> None:
        """Creates a version's series. Prometheus sees no increase in a counter that first appears above zero."""
        for series in (self._turns, self._failures, self._tokens, self._durations):
            series.labels(*self._labels(digest))

    def _labels(self, digest: str | None) -> tuple[str, str]:
        return self._runner.target, version_of(digest)
