"""Sums up what the hooks of a target have reported lately, host by host."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile

from migrator.core.turn_reports import CONNECT
from migrator.store import Tx
from migrator.store.tables.turn_reports import ReportedTurns
from migrator.store.tables.turns import HookVersion
from migrator.views.observed import HostView

_LATELY_SECONDS = 3600
_REPLACED_SECONDS = 600
SERVED_SAMPLE = 20
"""How many of the sessions that the hook served last stand for all that it serves."""
WHEN_A_HOOK_IS_GONE = (
    "A hook is forgotten after an hour, or once others have served for 10 minutes without it."
)


def _alive_since(tx: Tx, target: str) -> float:
    """Returns the time after which a hook must have served a turn, to count as still running."""
    latest = tx.hook_turns.last_turn_at(target) or 0
    return max(tx.now - _LATELY_SECONDS, latest - _REPLACED_SECONDS)


def recent_hooks(tx: Tx, target: str) -> list[HookVersion]:
    """Lists the version and host of each hook, ready-made or not, that is taken to be running."""
    return tx.turns.hooks_since(target, _alive_since(tx, target))


def recent_hosts(tx: Tx, target: str) -> list[HostView]:
    """Lists the hosts whose ready-made hook is taken to be running, each with its reports of the last hour."""
    by_host = defaultdict(list)
    for turns in tx.turn_reports.since(target, tx.now - _LATELY_SECONDS):
        if turns.report.framework != CONNECT:  # it serves pins as soon as there are any
            by_host[turns.host].append(turns)
    hosts = [_view_host(newest_first) for _, newest_first in sorted(by_host.items())]
    alive_since = _alive_since(tx, target)
    return [host for host in hosts if host.last_at > alive_since]


def _view_host(newest_first: list[ReportedTurns]) -> HostView:
    newest = newest_first[0]
    current = list(takewhile(lambda turns: turns.report.shadow == newest.report.shadow, newest_first))
    return HostView(
        host=newest.host,
        turns=sum(turns.turns for turns in current),
        last_at=newest.last_at,
        reports=[turns.report for turns in current],
        agents=[agent for turns in newest_first for agent in turns.report.agents],
    )


def describe_hosts(hosts: Iterable[str]) -> str:
    """Names the first of some hosts, and counts the rest."""
    first, *others = sorted(set(hosts))
    first = first or "an unnamed host"
    if others:
        return f"{first} and {len(others):,} more"
    return first
