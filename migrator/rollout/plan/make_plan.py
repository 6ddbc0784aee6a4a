"""The plan of a migration: who would move, in which wave, at what risk and cost. It writes nothing."""

import re
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace

from migrator.config.settings import ModelsConfig
from migrator.core.causes import CAUSE_ID
from migrator.core.errors import UnreadableError
from migrator.core.plans import Cohort, Concern, Estimate, Member, Plan
from migrator.core.runbook import Migrate, Migration, Rehearse, Runbook, SwitchDefault, Watch
from migrator.core.sessions import ReadResult, Transcript
from migrator.core.values import iso_time
from migrator.rollout.context import RunContext
from migrator.rollout.first_default import default_from_runbook
from migrator.rollout.plan.cohort import size_of, survey, waves
from migrator.rollout.plan.estimate import Estimator
from migrator.rollout.sampling import expected_sample
from migrator.rollout.unhooked import describe
from migrator.snapshots.preflight import preflight
from migrator.text import plural

_MOST_AT_ONCE = 64

_CAUSE_ID = re.compile("c-[0-9a-f]{8}")


async def make_plan(context: RunContext, migration: Migration, models: ModelsConfig) -> Plan:
    runbook = migration.runbook
    cohort = await survey(context, migration)
    spans = waves(runbook, len(cohort.members))
    rehearsals = dict(_rehearsals(runbook, spans, cohort))
    in_waves = sum(map(len, spans.values()))

    concerns: list[Concern] = []
    sampled = expected_sample(runbook.replay, list(map(len, spans.values())))
    estimator = Estimator(migration, sampled / in_waves if in_waves else 0)
    watched = [
        _moved_before(spans, index) for index, step in enumerate(runbook.steps) if isinstance(step, Watch)
    ]
    toolless = False
    async for position, member, transcript in _transcripts(
        context, cohort, min(runbook.limits.concurrency, _MOST_AT_ONCE)
    ):
        if isinstance(transcript, UnreadableError):
            concerns.append(
                Concern(member.id, "unreadable", f"it cannot be read, and will be skipped: {transcript}")
            )
        if not isinstance(transcript, Transcript):
            continue
        old, new = cohort.changes[member.digest]
        concerns += preflight(transcript, old, new)
        toolless |= bool(transcript.history.uses) and not new.tools
        times = sum(position in span for span in rehearsals.values())
        if runbook.calls_the_agent or migration.analyst:
            watches = sum(position < moved for moved in watched)
            estimator.add(
                transcript.history, new, rehearsals=times, moves=position < in_waves, watches=watches
            )
    estimate = estimator.total(models)

    has_default = await context.store.read(lambda tx: tx.pins.default(runbook.target)) is not None
    first_default = None
    if not has_default and _switches(runbook):
        first_default = default_from_runbook(migration, cohort)
        cohort = replace(cohort, default_moves=first_default is not None)
    notes = list(_notes(migration, cohort, estimate, len(cohort.members) - in_waves))
    if first_default:
        notes.append(
            f"Target `{runbook.target}` has no default, so the run first adopts {runbook.old} as that."
        )
    elif not has_default and cohort.members and not _switches(runbook):
        notes.append(_no_default(runbook))
    if toolless:
        notes.append(
            "Sessions have tool calls, and the new instructions define no tools: a replay can make none."
        )
    if migration.source != "builtin":
        seen = await context.store.read(lambda tx: tx.hook_turns.latest(runbook.target)) is not None
        notes += _hook_notes(migration, cohort, seen=seen)
    return Plan(
        migration=migration,
        production=migration.production,
        cohort=cohort,
        sizes={step: len(span) for step, span in sorted((spans | rehearsals).items())},
        concerns=concerns,
        estimate=estimate,
        notes=notes,
        obstacles=list(_obstacles(migration, cohort, has_default or first_default is not None)),
        first_default=first_default,
    )


async def _transcripts(
    context: RunContext, cohort: Cohort, at_once: int
) -> AsyncIterator[tuple[int, Member, ReadResult]]:
    for start in range(0, len(cohort.members), at_once):
        members = cohort.members[start : start + at_once]
        readings = await context.source.read_many([member.id for member in members])
        for position, member in enumerate(members, start):
            yield position, member, readings.get(member.id)


def _rehearsals(runbook: Runbook, spans: dict[int, range], cohort: Cohort) -> Iterator[tuple[int, range]]:
    with_turns = sum(member.turns > 0 for member in cohort.members)
    for index, step in enumerate(runbook.steps):
        if isinstance(step, Rehearse):
            moved = _moved_before(spans, index)
            yield index, range(moved, min(with_turns, moved + size_of(step.rehearse, len(cohort.members))))


def _moved_before(spans: dict[int, range], step: int) -> int:
    return max((span.stop for earlier, span in spans.items() if earlier < step), default=0)


def _switches(runbook: Runbook) -> bool:
    return SwitchDefault(switch_default=None) in runbook.steps


def _no_default(runbook: Runbook) -> str:
    return f"Target `{runbook.target}` has no default instructions: run `migrator adopt --instructions FILE`."


def _notes(migration: Migration, cohort: Cohort, estimate: Estimate, outside: int) -> Iterator[str]:
    runbook, limits = migration.runbook, migration.runbook.limits
    migrates = any(isinstance(step, Migrate) for step in runbook.steps)
    if not runbook.replay.samples_any and migrates:
        yield "The sample is 0%: no session that moves will be replayed."
    if not cohort.members and cohort.default_moves:
        which = "that is active within `active_within` " if cohort.dormant else ""
        yield f"No session {which}is on {runbook.old}, so there is nothing to check the change on."
    for named in runbook.accept:
        if not _CAUSE_ID.fullmatch(named):
            yield f"`accept` has {named!r}, which accepts nothing: a cause's id looks like c-1a2b3c4d."
    if outside and migrates:
        yield f"No wave covers {plural(outside, 'session')} of the cohort."
    if _switches(runbook) and not cohort.default_moves:
        yield "The default is not on `from`, so `switch_default` will leave it as it is."
    if runbook.expect and migration.judge == "rules":
        yield "Rules cannot read `expect`: what changes on purpose will be a cause, for you to accept once."
    for listed in runbook.accept:
        if not CAUSE_ID.fullmatch(listed):
            yield f"`accept` lists {listed!r}, which accepts nothing: a cause's id looks like c-1a2b3c4d."
    if limits.model_calls and estimate.model_calls > limits.model_calls:
        yield f"The estimate is above limits.model_calls ({limits.model_calls:,}); the run will hold there."
    if limits.cost and estimate.cost is None:
        yield "limits.cost cannot be enforced until each model has `input_price` and `output_price`."
    elif limits.cost and (estimate.cost or 0) > limits.cost:
        yield f"The estimate is above limits.cost ({limits.cost:,.2f}); the run will hold there."


def _hook_notes(migration: Migration, cohort: Cohort, *, seen: bool) -> Iterator[str]:
    if cohort.unhooked:
        yield describe(cohort.unhooked) + (" The run will hold on it." if migration.production else "")
    elif not seen:
        yield "The hook has not served a turn of this target yet. Without it, a pin changes nothing."
    if any(old.tools and not new.tools for old, new in cohort.changes.values()):
        yield "The new instructions list no tools, which a framework's hook takes to mean all of the app's."


def _obstacles(migration: Migration, cohort: Cohort, has_default: bool) -> Iterator[str]:
    runbook = migration.runbook
    switches = cohort.default_moves and _switches(runbook)
    if not has_default and (_switches(runbook) or not cohort.members):
        yield _no_default(runbook)
    elif not cohort.members and not switches:
        yield f"No session of target `{runbook.target}` is on {runbook.old}, so there is nothing to move."
        if cohort.on_other:
            yield "To see the instructions that one is on: `migrator sessions`, then `migrator show SESSION`."
    _, closes = runbook.window_at(cohort.surveyed_at)
    if closes is not None and closes <= cohort.surveyed_at:
        yield f"The window closed at {iso_time(closes)}."
