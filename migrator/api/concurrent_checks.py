"""Runs many sessions' checks side by side, outside any run."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from migrator.checks.checker import inconclusive_on_bug, inconclusive_result
from migrator.checks.inputs import CheckInput
from migrator.checks.report import CheckResult
from migrator.checks.rule_pool import prepare_for_checks
from migrator.checks.significance import MemorySuspectStore
from migrator.core.errors import OutageError
from migrator.core.reports import Report

OnProgress = Callable[[int, int], None]
"""A callback that is given how many sessions are done, and how many there are."""

_RunCheck = Callable[[], Awaitable[CheckResult]]
PendingCheck = tuple[CheckInput, _RunCheck]

_OUTAGES_IN_A_ROW = 3
"""After this many, the model is taken to be down, not failing on one session, and the rest are not tried."""


@dataclass(frozen=True, slots=True)
class CheckedFiles:
    """The report on each session, in the order of the input."""

    reports: list[Report]
    outage: OutageError | None
    """The latest outage of a model. An outage leaves a session inconclusive, and keeps the others' reports."""
    left_out: list[str] = field(default_factory=list, kw_only=True)
    """Says what should have been checked and has no report: a session of a bundle, or traces that were not read."""


async def run_concurrently(
    pending: Sequence[PendingCheck], suspect_store: MemorySuspectStore, calls: int, on_progress: OnProgress
) -> CheckedFiles:
    """Runs the checks, enough at once to keep `calls` model calls under way.

    A check with unconfirmed suspects is reported last, since other sessions may yet confirm their cause.
    """
    reports: dict[int, Report] = {}
    undecided: dict[int, CheckResult] = {}
    remaining = enumerate(pending)
    outage = None
    outages_in_a_row = 0

    async def run_one(check: CheckInput, run: _RunCheck) -> CheckResult:
        nonlocal outage, outages_in_a_row
        if outages_in_a_row < _OUTAGES_IN_A_ROW:
            try:
                result = await inconclusive_on_bug(check, run())
            except OutageError as error:
                outage = error
                outages_in_a_row += 1
            else:
                outages_in_a_row = 0
                return result
        return inconclusive_result(check, "a model was unreachable")

    async def run_remaining() -> None:
        for index, (check, run) in remaining:
            result = await run_one(check, run)
            if result.unconfirmed:
                undecided[index] = result
            else:
                reports[index] = result.report()
            on_progress(len(reports) + len(undecided), len(pending))

    prepare_for_checks(len(pending))
    # A session makes no call while the rules read its replies, so a quarter more sessions keep the model busy.
    at_once = min(calls + calls // 4, len(pending))
    await asyncio.gather(*(run_remaining() for _ in range(at_once)))
    for index, result in undecided.items():
        reports[index] = result.report(suspect_store.is_confirmed)
    return CheckedFiles([reports[index] for index in range(len(pending))], outage)
