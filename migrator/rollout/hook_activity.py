"""Sums up what the hooks of a target have reported lately, host by host."""

from collections import defaultdict
from itertools import takewhile

from migrator.store import Tx
from migrator.store.tables.turn_reports import ReportedTurns
from migrator.views.observed import HostView

LATELY_SECONDS = 3600
"""A hook that has served no turn for this long is taken to be gone."""


def recent_hosts(tx: Tx, target: str) -> list[HostView]:
    """Lists the hosts that have reported turns lately. What one reported before it changed mode is left out."""
    by_host = defaultdict(list)
    reported = tx.turn_reports.since(target, tx.now - LATELY_SECONDS)
    for turns in sorted(reported, key=lambda turns: turns.last_at, reverse=True):
        by_host[turns.host].append(turns)
    return [_view_host(newest_first) for _, newest_first in sorted(by_host.items())]


def _view_host(newest_first: list[ReportedTurns]) -> HostView:
    newest = newest_first[0]
    current = list(takewhile(lambda turns: turns.report.shadow == newest.report.shadow, newest_first))
    count = sum(turns.turns for turns in current)
    return HostView(newest.host, count, newest.last_at, [turns.report for turns in current])


def describe_hosts(hosts: list[str]) -> str:
    """Names the first of some hosts, and counts the rest."""
    first, *others = sorted(set(hosts))
    first = first or "an unnamed host"
    if others:
        return f"{first} and {len(others):,} more"
    return first
