"""Checks that stand alone: they read files, and need no store."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from migrator.app.models import Models
from migrator.app.reading import TraceReader
from migrator.checks.calibration import calibrate
from migrator.checks.checker import Checker, Subject
from migrator.checks.judge import Judge
from migrator.checks.matching import match_traces
from migrator.checks.report import Heading
from migrator.core.calibration import Calibration
from migrator.core.config import Playback, TargetConfig
from migrator.core.errors import OutageError
from migrator.core.instructions import Instructions, read_only_tools
from migrator.core.reports import Level, Report
from migrator.core.runbook import ReplayPolicy
from migrator.core.sessions import Trace
from migrator.formats.labels import read_labels
from migrator.runbook.overlays import load_overlay

Progress = Callable[[int, int], None]

_OUTAGES_IN_A_ROW = 3
"""Then the model is taken to be down, rather than failing on one session, and the rest are not tried."""


@dataclass(frozen=True, slots=True)
class Checked:
    reports: list[Report]
    """In the order of the input. An outage leaves a session inconclusive, and loses no other's report."""
    outage: OutageError | None


@dataclass(frozen=True, slots=True)
class _Work:
    checker: Checker
    subject: Subject
    check: Callable[[], Awaitable[Report]]


@dataclass(frozen=True, slots=True)
class Checks:
    models: Models
    target: TargetConfig
    policy: ReplayPolicy
    expect: str | None
    concurrency: int
    progress: Progress
    reader: TraceReader

    async def replay(self, trace: Path, to: Path, old: Path | None = None) -> Checked:
        """`old` serves the traces that hold no prompt, which then get a control replay."""
        change, settings = load_overlay(to), self.models.settings("agent")
        traces = list(self.reader.traces([trace], load_overlay(old) if old else None))
        agent = self.models.open("agent", settings)
        level: Level = "evaluation" if self.policy.trials > 1 else "system"
        work = []
        for one in traces:
            subject = replace(self._subject(one, change.over(one.instructions)), new_facts=settings.facts)
            checker = self._checker(
                one, change.label, "protocol" if isinstance(settings, Playback) else level
            )
            work.append(_Work(checker, subject, partial(checker.replay, subject, agent)))
        return await self._side_by_side(work)

    async def compare(self, original: Path, candidate: Path) -> Checked:
        return await self._compare(self._pairs(original, candidate), candidate.stem)

    async def calibrate(self, folder: Path, spot_check: int, seed: int | None) -> tuple[Calibration, Checked]:
        pairs = self._pairs(folder / "original.jsonl", folder / "candidate.jsonl")
        labels = read_labels(folder / "labels.jsonl", [original for original, _ in pairs])
        checked = await self._compare(pairs, "candidate")
        return calibrate(checked.reports, labels, spot_check, seed), checked

    def _pairs(self, original: Path, candidate: Path) -> list[tuple[Trace, Trace]]:
        return match_traces(list(self.reader.traces([original])), list(self.reader.traces([candidate])))

    async def _compare(self, pairs: Sequence[tuple[Trace, Trace]], label: str) -> Checked:
        work = []
        for original, candidate in pairs:
            # A candidate that holds no prompt is still supported by what the original's says.
            new = replace(
                candidate.instructions, prompt=candidate.instructions.prompt or original.instructions.prompt
            )
            subject, checker = self._subject(original, new), self._checker(original, label, "protocol")
            work.append(_Work(checker, subject, partial(checker.compare, subject, candidate.transcript)))
        return await self._side_by_side(work)

    def _subject(self, trace: Trace, new: Instructions) -> Subject:
        read_only = read_only_tools(new, trace.instructions, listed=self.target.read_only_tools)
        return Subject(trace.transcript, trace.instructions, new, read_only)

    def _checker(self, trace: Trace, new_version: str, level: Level) -> Checker:
        by = self.policy.judge or ("analyst" if self.models.has_analyst else "rules")
        judge = (
            Judge(self.models.live("analyst"), self.expect, self.policy.block_above)
            if by == "analyst"
            else None
        )
        old_version = trace.instructions.digest[:12] if trace.instructions.prompt else "unknown"
        goal = {"expect": self.expect, "replay": self.policy.model_dump(mode="json")}
        return Checker(self.policy, Heading(old_version, new_version, by, level, goal), judge)

    async def _side_by_side(self, work: Sequence[_Work]) -> Checked:
        reports: dict[int, Report] = {}
        remaining, outage, in_a_row = enumerate(work), None, 0

        async def worker() -> None:
            nonlocal outage, in_a_row
            for index, one in remaining:
                if in_a_row < _OUTAGES_IN_A_ROW:
                    try:
                        reports[index], in_a_row = await one.check(), 0
                    except OutageError as error:
                        outage, in_a_row = error, in_a_row + 1
                if index not in reports:
                    reports[index] = one.checker.unchecked(one.subject, "a model was unreachable")
                self.progress(len(reports), len(work))

        await asyncio.gather(*(worker() for _ in range(min(self.concurrency, len(work)))))
        return Checked([reports[index] for index in range(len(work))], outage)
