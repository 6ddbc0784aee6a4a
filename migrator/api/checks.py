"""Checks that stand alone: they read files, and need no store."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from migrator.api.models import Models
from migrator.checks.calibration import Calibration, calibrate
from migrator.checks.checker import Checker, CheckResult, compare, guarded, unchecked
from migrator.checks.inputs import CheckInput
from migrator.checks.labels import read_labels
from migrator.checks.matching import match_traces
from migrator.checks.stakes import MemoryLedger
from migrator.config.load_instructions import load_instructions
from migrator.config.settings import Playback, TargetConfig
from migrator.core.errors import OutageError
from migrator.core.instructions import Instructions, read_only_tools
from migrator.core.models import Model
from migrator.core.reports import Decider, Level, Report
from migrator.core.runbook import ReplayPolicy
from migrator.core.sessions import Trace
from migrator.formats.traces.reader import TraceReader

Progress = Callable[[int, int], None]

_OUTAGES_IN_A_ROW = 3
"""Then the model is taken to be down, rather than failing on one session, and the rest are not tried."""


@dataclass(frozen=True, slots=True)
class Checked:
    reports: list[Report]
    """In the order of the input. An outage leaves a session inconclusive, and loses no other's report."""
    outage: OutageError | None


_Work = tuple[CheckInput, Callable[[], Awaitable[CheckResult]]]


@dataclass(frozen=True, slots=True)
class Checks:
    models: Models
    target: TargetConfig
    policy: ReplayPolicy
    expect: str | None
    concurrency: int
    progress: Progress
    reader: TraceReader
    accepted: frozenset[str] = frozenset()

    async def replay(self, trace: Path, to: Path, old: Path | None = None) -> Checked:
        """`old` serves the traces that hold no prompt, which then get a control."""
        change = load_instructions(to)
        settings = self.models.settings("agent")
        traces = list(self.reader.traces([trace], load_instructions(old) if old else None))
        agent = self.models.open("agent", settings)
        level: Level = "evaluation" if self.policy.trials > 1 else "system"
        is_live = not isinstance(settings, Playback)
        ledger = MemoryLedger()
        work: list[_Work] = []
        for number, one in enumerate(traces):
            check = replace(
                self._input(one, change.over(one.instructions), change.label),
                level=level if is_live else "protocol",
                has_control=is_live and bool(one.instructions.prompt),
                new_facts=settings.facts,
                step=number,  # two traces may have one id
            )
            work.append((check, Checker(check, agent, self._analyst, ledger.record).run))
        return await self._side_by_side(work, ledger)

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
        work: list[_Work] = []
        for original, candidate in pairs:
            # What a candidate's file leaves out is taken to be as in the original's.
            given = candidate.instructions
            new = replace(
                given,
                prompt=given.prompt or original.instructions.prompt,
                tools=given.tools or original.instructions.tools,
            )
            check = self._input(original, new, label)
            work.append((check, partial(compare, check, candidate.transcript, self._analyst)))
        return await self._side_by_side(work, MemoryLedger())

    @property
    def _judge(self) -> Decider:
        return self.policy.judge or ("analyst" if self.models.has_analyst else "rules")

    @property
    def _analyst(self) -> Model | None:
        return self.models.live("analyst") if self._judge == "analyst" else None

    def _input(self, trace: Trace, new: Instructions, new_version: str) -> CheckInput:
        """Builds a check that has no model to confirm with."""
        old = trace.instructions
        return CheckInput(
            trace.transcript,
            old,
            new,
            read_only_tools(new, old, listed=self.target.read_only_tools),
            self.policy,
            old_version=old.digest[:12] if old.prompt else "unknown",
            new_version=new_version,
            judge=self._judge,
            level="protocol",
            goal={"expect": self.expect, "replay": self.policy.model_dump(mode="json")},
            has_control=False,
            expect=self.expect,
            accepted=self.accepted,
            source=self.target.source,
        )

    async def _side_by_side(self, work: Sequence[_Work], ledger: MemoryLedger) -> Checked:
        reports: dict[int, Report] = {}
        undecided: dict[int, CheckResult] = {}
        remaining = enumerate(work)
        outage = None
        outages_in_a_row = 0

        async def run_one(check: CheckInput, run: Callable[[], Awaitable[CheckResult]]) -> CheckResult:
            nonlocal outage, outages_in_a_row
            if outages_in_a_row < _OUTAGES_IN_A_ROW:
                try:
                    result = await guarded(check, run())
                except OutageError as error:
                    outage = error
                    outages_in_a_row += 1
                else:
                    outages_in_a_row = 0
                    return result
            return unchecked(check, "a model was unreachable")

        async def worker() -> None:
            for index, (check, run) in remaining:
                result = await run_one(check, run)
                if result.unconfirmed:
                    undecided[index] = result
                else:
                    reports[index] = result.report()
                self.progress(len(reports) + len(undecided), len(work))

        await asyncio.gather(*(worker() for _ in range(min(self.concurrency, len(work)))))
        reports |= {index: result.report(ledger.is_confirmed) for index, result in undecided.items()}
        return Checked([reports[index] for index in range(len(work))], outage)
