"""Decline over the turns of a session that no single turn shows."""

from collections.abc import Sequence

from migrator.core.reports import Finding
from migrator.replay.pair import Pair


def trend(pair: Pair, found: Sequence[Finding]) -> str:
    return ""
