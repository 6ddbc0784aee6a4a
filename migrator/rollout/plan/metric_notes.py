"""Warns of outside metrics that could pass without measuring anything, or that cannot be read."""

import re
from collections.abc import Iterator

from migrator.core.metrics import Metric
from migrator.core.runbook import Runbook

_QUOTED = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`""")
_FALLBACK = re.compile(r"\bor\s*(?:on\s*\([^)]*\)\s*)?\(*\s*vector\s*\(([^)]*)\)", re.IGNORECASE)
_DIVISION_BY_SERIES = re.compile(r"/\s*\(*\s*[A-Za-z_:{]")


def metric_notes(runbook: Runbook) -> Iterator[str]:
    """Yields the warnings for a plan. It asks no server."""
    for metric in runbook.metrics:
        from migrator.providers.metrics import token_problem  # late, since httpx is slow to import

        if problem := token_problem(metric):
            yield f"Metric `{metric.name}`: {problem} here. Without it, the run will be held."
        if metric.query:
            yield from _query_notes(metric, _QUOTED.sub("", metric.query))


def _query_notes(metric: Metric, query: str) -> Iterator[str]:
    """`query` has had its quoted text removed."""
    if fallback := _FALLBACK.search(query):
        yield (
            f"Metric `{metric.name}` has `or vector({fallback[1]})`, so a misspelt name or a missing series would "
            "give a number for ever. Leave it out, and have the app export the series at zero."
        )
    if metric.volume is None and _DIVISION_BY_SERIES.search(query):
        yield f"Metric `{metric.name}` is a ratio with no `volume`. Add a query that counts the traffic behind it."
    if metric.volume and _FALLBACK.search(_QUOTED.sub("", metric.volume)):
        yield f"The `volume` of metric `{metric.name}` has `or vector(...)`, which hides a missing series."
