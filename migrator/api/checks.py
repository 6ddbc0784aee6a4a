"""Runs the checks of `replay`, `compare` and `calibrate`, which read files and need no store."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from migrator.api.bundle_checks import BundleReplay, policy_of_run
from migrator.api.concurrent_checks import CheckedFiles, OnProgress, PendingCheck, run_concurrently
from migrator.api.instructions import load_argument
from migrator.api.models import Models
from migrator.checks.calibration import Calibration, Rate, calibrate
from migrator.checks.checker import Checker, compare_recordings
from migrator.checks.inputs import CheckInput
from migrator.checks.labels import read_labels
from migrator.checks.match_traces import match_traces
from migrator.checks.plugin_pool import require_checks
from migrator.checks.significance import MemorySuspectStore
from migrator.config.find_plugins import find_checks
from migrator.config.load_settings import ConfigFile
from migrator.config.load_tool_policy import load_tool_policy
from migrator.config.model_config import PlaybackConfig
from migrator.config.target_config import TargetConfig
from migrator.core.check_policy import ReplayPolicy
from migrator.core.errors import InputError
from migrator.core.findings import Decider
from migrator.core.instructions import Instructions, PartialInstructions
from migrator.core.models import Model
from migrator.core.renames import read_only_across
from migrator.core.reports import Level
from migrator.core.sessions import Trace
from migrator.core.tool_policy import ToolPolicy
from migrator.exports.bundle_contents import read_contents
from migrator.exports.bundle_read import Bundle, is_bundle
from migrator.exports.bundle_replay import Reproduction, reproduce
from migrator.formats.traces.read_traces import TraceReader
from migrator.formats.traces.tables.columns import TableOptions
from migrator.providers.concurrency import ConcurrencyLimitedModel
from migrator.providers.tool_servers import ToolServers
from migrator.text import plural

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
    tables: TableOptions = field(default_factory=TableOptions)


async def replay_bundle(folder: Path) -> Reproduction:
    """Runs a bundle's checks again on the model replies in it. It needs no config, store or model."""
    return await reproduce(Bundle(folder))


class FileChecks:
    """Checks the sessions in trace files, with no run."""

    def __init__(
        self,
        config: ConfigFile,
        models: Models,
        target: TargetConfig,
        options: CheckOptions,
        on_progress: OnProgress,
    ) -> None:
        self._config = config
        self._models = models
        self._target = target
        self._options = options
        self._on_progress = on_progress
        self._plugins = tuple(find_checks(options.check_names))
        self._reader = TraceReader(options.trace_format, tables=options.tables)
        self._call_slots = asyncio.Semaphore(options.concurrency)

    @property
    def warnings(self) -> list[str]:
        """The warnings about the files that have been read."""
        return self._reader.warnings

    async def replay(
        self, path: Path, to: Path, old: Path | None = None, tools: Path | None = None
    ) -> CheckedFiles:
        """Replays each trace in `path` under the instructions in `to`, and compares it with what was recorded.

        `old` gives the old instructions of traces that contain no prompt, so that they too get a control.
        `tools` is a file with a runbook's `tools` key.
        """
        change = load_argument(self._config, to)
        settings = self._models.settings("agent")
        fallback = load_argument(self._config, old) if old else None
        policy = ToolPolicy()
        if tools:
            policy = load_tool_policy(tools, fallback, change, self._target)
            change = change.model_copy(update={"renames": policy.renames})
        traces = list(self._reader.traces([path], fallback))
        agent = ConcurrencyLimitedModel(self._models.open("agent", settings), self._call_slots)
        is_live = not isinstance(settings, PlaybackConfig)
        level = self._replay_level(is_live=is_live)
        suspect_store = MemorySuspectStore()
        pending: list[PendingCheck] = []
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

    async def replay_live(
        self, folder: Path, to: Path | None = None, old: Path | None = None, tools: Path | None = None
    ) -> CheckedFiles:
        """Replays a bundle's sessions on the agent's API, under the bundle's own instructions or those in `to`.

        The address and the key are the config's. The model's name, and any option not given, are the bundle's.
        """
        contents = read_contents(Bundle(folder))
        change = load_argument(self._config, to) if to else None
        fallback = load_argument(self._config, old) if old else None
        policy = None
        if tools:
            policy = load_tool_policy(tools, fallback, change or PartialInstructions(label=""), self._target)
            change = change and change.model_copy(update={"renames": policy.renames})
        options = self._options
        if migration := contents.migration:
            await require_checks(migration.checks)
            given = options.policy.model_dump(exclude_unset=True)
            names = (*(check.name for check in migration.checks), *options.check_names)
            options = replace(options, policy=policy_of_run(migration, given), check_names=names)
        checks = FileChecks(self._config, self._models, self._target, options, self._on_progress)
        return await checks._replay_bundle(BundleReplay(folder, contents, change, fallback, policy))

    async def _replay_bundle(self, bundle: BundleReplay) -> CheckedFiles:
        settings = self._models.settings("agent")
        if isinstance(settings, PlaybackConfig):
            raise InputError("The agent plays a recording back.", hint="Name a real model in [models.agent].")
        settings = settings.model_copy(update={"model": bundle.model})
        agent = ConcurrencyLimitedModel(self._models.open("agent", settings), self._call_slots)
        suspect_store = MemorySuspectStore()
        pending: list[PendingCheck] = []
        for session in bundle.sessions:
            before, after = bundle.sides(session)
            check = self._check_input(Trace(session.transcript, before, "", 0), after, bundle.label(after))
            check = replace(check, level=self._replay_level(is_live=True), new_facts=settings.facts)
            check = bundle.complete(check, session)
            pending.append(
                (check, Checker(check, agent, self._analyst, suspect_store.record, ToolServers()).run)
            )
        checked = await self._run_concurrently(pending, suspect_store)
        contents = bundle.contents
        reports = [
            report.model_copy(update={"warnings": [*contents.warnings, *report.warnings]})
            for report in checked.reports
        ]
        return replace(checked, reports=reports, left_out=list(contents.removed.values()))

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
        pending: list[PendingCheck] = []
        for original, candidate in pairs:
            # A candidate with no prompt or no tools is taken to have the original's.
            new = replace(
                candidate.instructions,
                prompt=candidate.instructions.prompt or original.instructions.prompt,
                tools=candidate.instructions.tools or original.instructions.tools,
                agents=original.instructions.agents | candidate.instructions.agents,
            )
            unlogged = [part for part in ("prompt", "tools") if not getattr(candidate.instructions, part)]
            check = replace(
                self._check_input(original, new, label),
                new_facts=dict.fromkeys(unlogged),
                unplaced=tuple(dict.fromkeys(original.unplaced + candidate.unplaced)),
            )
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
            plugins=self._plugins,
            unplaced=trace.unplaced,
        )

    async def _run_concurrently(
        self, pending: Sequence[PendingCheck], suspect_store: MemorySuspectStore
    ) -> CheckedFiles:
        await require_checks(self._plugins)
        checked = await run_concurrently(pending, suspect_store, self._options.concurrency, self._on_progress)
        if lost := self._reader.doubts.lost_traces:
            return replace(
                checked, left_out=[f"{plural(lost, 'trace')} with a model call could not be read."]
            )
        return checked
