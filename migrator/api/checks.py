"""Runs the checks of `replay`, `compare` and `calibrate`, which read files and need no store."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from migrator.api.models import Models
from migrator.checks.calibration import Calibration, Rate, calibrate
from migrator.checks.checker import Checker, compare_recordings, inconclusive_on_bug, inconclusive_result
from migrator.checks.inputs import CheckInput
from migrator.checks.labels import read_labels
from migrator.checks.match_traces import match_traces
from migrator.checks.plugin_pool import require_checks
from migrator.checks.report import CheckResult
from migrator.checks.rule_pool import prepare_for_checks
from migrator.checks.significance import MemorySuspectStore
from migrator.config.find_plugins import find_checks
from migrator.config.load_instructions import load_instructions
from migrator.config.load_tool_policy import load_tool_policy
from migrator.config.settings import PlaybackConfig, TargetConfig
from migrator.core.errors import InputError, OutageError
from migrator.core.findings import Decider
from migrator.core.instructions import Instructions
from migrator.core.models import Model
from migrator.core.renames import read_only_across
from migrator.core.reports import Level, Report
from migrator.core.runbook import ReplayPolicy
from migrator.core.sessions import Trace
from migrator.core.tool_policy import ToolPolicy
from migrator.exports.bundle_read import Bundle, is_bundle
from migrator.exports.bundle_replay import Reproduction, reproduce
from migrator.formats.traces.read_traces import TraceReader
from migrator.providers.concurrency import ConcurrencyLimitedModel
from migrator.providers.tool_servers import ToolServers

__all__ = [
    "Calibration",
    "CheckOptions",
    "CheckedFiles",
    "FileChecks",
    "OnProgress",
    "Rate",
    "Reproduction",
    "is_bundle",
    "replay_bundle",
]

OnProgress = Callable[[int, int], None]
"""A callback that is given how many sessions are done, and how many there are."""

_RunCheck = Callable[[], Awaitable[CheckResult]]
_PendingCheck = tuple[CheckInput, _RunCheck]

_OUTAGES_IN_A_ROW = 3
"""After this many, the model is taken to be down, not failing on one session, and the rest are not tried."""


@dataclass(frozen=True, slots=True)
class CheckOptions:
    """How the operator wants the files read and their sessions judged."""

    policy: ReplayPolicy
    expect: str | None
    """The intended change, which the judge is told."""
    accepted: frozenset[str]
    """The ids of causes that do not count against a session."""
    concurrency: int
    """The most model calls that may be under way at once."""
    trace_format: str | None
    """The format of the files, or None to detect it."""
    check_names: tuple[str, ...] = ()
    """The checks from plug-ins that judge each turn too."""


@dataclass(frozen=True, slots=True)
class CheckedFiles:
    """The report on each session, in the order of the input."""

    reports: list[Report]
    outage: OutageError | None
    """The latest outage of a model. An outage leaves a session inconclusive, and keeps the others' reports."""


async def replay_bundle(folder: Path) -> Reproduction:
    """Runs a bundle's checks again on the model replies in it. It needs no config, store or model."""
    return await reproduce(Bundle(folder))


class FileChecks:
    """Checks the sessions in trace files, with no run."""

    def __init__(
        self, models: Models, target: TargetConfig, options: CheckOptions, on_progress: OnProgress
    ) -> None:
        self._models = models
        self._target = target
        self._options = options
        self._on_progress = on_progress
        self._plugins = tuple(find_checks(options.check_names))
        self._reader = TraceReader(options.trace_format)
        self._call_slots = asyncio.Semaphore(options.concurrency)

    async def replay(
        self, path: Path, to: Path, old: Path | None = None, tools: Path | None = None
    ) -> CheckedFiles:
        """Replays each trace in `path` under the instructions in `to`, and compares it with what was recorded.

        `old` gives the old instructions of traces that contain no prompt, so that they too get a control.
        `tools` is a file with a runbook's `tools` key.
        """
        change = load_instructions(to)
        settings = self._models.settings("agent")
        fallback = load_instructions(old) if old else None
        policy = ToolPolicy()
        if tools:
            policy = load_tool_policy(tools, fallback, change, self._target)
            change = change.model_copy(update={"renames": policy.renames})
        traces = list(self._reader.traces([path], fallback))
        agent = ConcurrencyLimitedModel(self._models.open("agent", settings), self._call_slots)
        is_live = not isinstance(settings, PlaybackConfig)
        level = self._replay_level(is_live=is_live)
        suspect_store = MemorySuspectStore()
        pending: list[_PendingCheck] = []
        for number, trace in enumerate(traces):
            new = change.applied_to(trace.instructions)
            if new.name in change.agents:
                cause = (
                    f"`{new.name}` is the main agent, whose prompt, tools and model go at the top of the file"
                )
                raise InputError.at(to, None, cause)
            check = self._check_input(trace, new, change.label)
            check = replace(
                check,
                goal=check.goal | policy.goal,
                tools=policy,
                level=level,
                has_control=is_live and bool(trace.instructions.prompt),
                new_facts=settings.facts,
                step=number,  # keeps two traces with the same id apart
            )
            checker = Checker(check, agent, self._analyst, suspect_store.record, ToolServers())
            pending.append((check, checker.run))
        return await self._run_concurrently(pending, suspect_store)

    async def compare(self, original: Path, candidate: Path) -> CheckedFiles:
        """Compares two recordings of the same sessions. The agent's model is not called."""
        return await self._compare_pairs(self._read_pairs(original, candidate), candidate.stem)

    async def calibrate(
        self, folder: Path, spot_check: int, seed: int | None
    ) -> tuple[Calibration, CheckedFiles]:
        """Compares the labelled pairs in `folder`, and measures how well the verdicts match the labels."""
        pairs = self._read_pairs(folder / "original.jsonl", folder / "candidate.jsonl")
        labels = read_labels(folder / "labels.jsonl", [original for original, _ in pairs])
        checked = await self._compare_pairs(pairs, "candidate")
        return calibrate(checked.reports, labels, spot_check, seed), checked

    def _replay_level(self, *, is_live: bool) -> Level:
        if not is_live:
            return "protocol"
        if self._options.policy.trials > 1:
            return "evaluation"
        return "system"

    def _read_pairs(self, original: Path, candidate: Path) -> list[tuple[Trace, Trace]]:
        originals = list(self._reader.traces([original]))
        candidates = list(self._reader.traces([candidate]))
        return match_traces(originals, candidates)

    async def _compare_pairs(self, pairs: Sequence[tuple[Trace, Trace]], label: str) -> CheckedFiles:
        pending: list[_PendingCheck] = []
        for original, candidate in pairs:
            # A candidate with no prompt or no tools is taken to have the original's.
            new = replace(
                candidate.instructions,
                prompt=candidate.instructions.prompt or original.instructions.prompt,
                tools=candidate.instructions.tools or original.instructions.tools,
                agents=original.instructions.agents | candidate.instructions.agents,
            )
            unlogged = [part for part in ("prompt", "tools") if not getattr(candidate.instructions, part)]
            check = replace(self._check_input(original, new, label), new_facts=dict.fromkeys(unlogged))
            pending.append((check, partial(compare_recordings, check, candidate.transcript, self._analyst)))
        return await self._run_concurrently(pending, MemorySuspectStore())

    @property
    def _judge(self) -> Decider:
        if self._options.policy.judge:
            return self._options.policy.judge
        return "analyst" if self._models.has_analyst else "rules"

    @property
    def _analyst(self) -> Model | None:
        if self._judge != "analyst":
            return None
        return ConcurrencyLimitedModel(self._models.live("analyst"), self._call_slots)

    def _check_input(self, trace: Trace, new: Instructions, new_version: str) -> CheckInput:
        """Builds the input of a check that has no live model to confirm its suspects with."""
        old = trace.instructions
        options = self._options
        return CheckInput(
            trace.transcript,
            old,
            new,
            read_only_across(old, new, self._target.read_only_tools),
            options.policy,
            old_version=old.digest[:12] if old.prompt else "unknown",
            new_version=new_version,
            judge=self._judge,
            level="protocol",
            goal={"expect": options.expect, "replay": options.policy.model_dump(mode="json")},
            has_control=False,
            expect=options.expect,
            accepted=options.accepted,
            source=self._target.source,
        )

    async def _run_concurrently(
        self, pending: Sequence[_PendingCheck], suspect_store: MemorySuspectStore
    ) -> CheckedFiles:
        """Runs the checks, several at once.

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
                self._on_progress(len(reports) + len(undecided), len(pending))

        await require_checks(self._plugins)
        prepare_for_checks(len(pending))
        # A session makes no call while the rules read its replies, so a quarter more sessions keep the model busy.
        calls = self._options.concurrency
        at_once = min(calls + calls // 4, len(pending))
        await asyncio.gather(*(run_remaining() for _ in range(at_once)))
        for index, result in undecided.items():
            reports[index] = result.report(suspect_store.is_confirmed)
        return CheckedFiles([reports[index] for index in range(len(pending))], outage)
