"""Makes the plan of a migration: which sessions would move, in which wave, at what risk and cost."""

from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from migrator.config.model_config import ModelsConfig
from migrator.core.causes import CAUSE_ID
from migrator.core.costs import format_cost
from migrator.core.errors import UnreadableError
from migrator.core.migration import Migration
from migrator.core.plans import Cohort, CohortMember, Estimate, Plan, PreflightWarning
from migrator.core.runbook import Runbook
from migrator.core.sessions import ReadResult, Transcript
from migrator.core.steps import Migrate, Rehearse, Watch
from migrator.core.values import iso_time
from migrator.rollout.canary.plan_watch import require_known_signals, watch_notes
from migrator.rollout.context import RunContext
from migrator.rollout.first_default import default_from_runbook
from migrator.rollout.plan.absent_sessions import notes_on_absent_sessions
from migrator.rollout.plan.cohort import count_of, find_cohort, wave_spans
from migrator.rollout.plan.delivery import Delivery
from migrator.rollout.plan.estimate import Estimator
from migrator.rollout.plan.filter_mistakes import filter_notes, filter_obstacles, require_known_attributes
from migrator.rollout.plan.label_notes import label_notes
from migrator.rollout.plan.live_servers import notes_on_live_servers
from migrator.rollout.plan.metric_notes import metric_notes
from migrator.rollout.plan.names_in_use import NamesInUse
from migrator.rollout.plan.new_sessions import NewSessionPlan, changes_new_sessions
from migrator.rollout.plan.origins import find_origins
from migrator.rollout.plan.suggest_renames import suggest_renames
from migrator.rollout.plan.ways_out import WaysOut
from migrator.rollout.sampling import expected_sample
from migrator.rollout.unhooked import explain_unhooked
from migrator.snapshots.preflight import find_move_concerns
from migrator.store import Tx
from migrator.text import plural

_MOST_READS_AT_ONCE = 64


@dataclass(frozen=True, slots=True)
class _TranscriptReview:
    """What reading the cohort's transcripts showed."""

    concerns: list[PreflightWarning]
    estimate: Estimate
    lacks_tools: bool
    """Whether some session has tool calls, and its new instructions define no tools."""
    names: NamesInUse


async def make_plan(
    context: RunContext, migration: Migration, models: ModelsConfig, runbook_file: Path | None = None
) -> Plan:
    """Works out what a run of this migration would do. It writes nothing, and calls no model.

    `runbook_file` is only for the commands that it suggests.
    """
    runbook = migration.runbook
    names = runbook.sessions.attribute_names
    await context.store.read(require_known_attributes, runbook.target, names, "The runbook's `sessions`")
    await context.store.read(require_known_signals, runbook)
    cohort = await find_cohort(context, migration)
    waves = wave_spans(runbook, len(cohort.members))
    rehearsals = dict(_rehearsal_spans(runbook, waves, cohort))
    review = await _review_transcripts(context, migration, models, cohort, waves, rehearsals)

    has_default = await context.store.read(lambda tx: tx.pins.default(runbook.target)) is not None
    first_default = None
    if not has_default and changes_new_sessions(runbook):
        first_default = default_from_runbook(migration, cohort)
        cohort = replace(cohort, default_moves=first_default is not None)

    outside_waves = len(cohort.members) - sum(map(len, waves.values()))
    notes = [*_runbook_notes(migration, cohort, outside_waves), *_limit_notes(migration, review.estimate)]
    notes += filter_notes(runbook.sessions, cohort)
    origins = await context.store.read(find_origins, migration, cohort)
    ways_out = await context.store.read(WaysOut.read, runbook, runbook_file, origins)
    if first_default:
        adopted = next(origin.file for origin in origins if origin.sessions)
        notes.append(
            f"Target `{runbook.target}` has no default, so the run first adopts {adopted} as its default."
        )
    elif not has_default and cohort.members and not changes_new_sessions(runbook):
        notes.append(ways_out.no_default())
    if review.lacks_tools:
        notes.append(ways_out.no_tools())
    new_sessions = await context.store.read(NewSessionPlan.read, migration)
    notes += new_sessions.notes(default_moves=cohort.default_moves)
    changes = list(cohort.changes.values())
    changes += [change for change in new_sessions.changes if change[0].digest not in cohort.changes]
    notes += suggest_renames(changes)
    notes += watch_notes(runbook, waves)
    notes += metric_notes(runbook)
    notes += label_notes(migration)
    notes += await context.store.read(_hook_notes, migration, cohort)
    obstacles = list(
        _obstacles(migration, cohort, new_sessions, ways_out, has_default or first_default is not None)
    )
    refusals = [*filter_obstacles(runbook.sessions, cohort), *new_sessions.obstacles()]
    if _changes_pins(runbook):
        delivery = await context.store.read(Delivery.read, migration, changes)
        notes += delivery.notes()
        refusals += delivery.obstacles()
        notes += await notes_on_absent_sessions(context, runbook.target)
    notes += review.names.notes(migration, changes)
    notes += notes_on_live_servers(runbook.tools)
    return Plan(
        migration=migration,
        production=migration.production,
        cohort=cohort,
        sizes={step: len(span) for step, span in sorted((waves | rehearsals).items())},
        concerns=review.concerns,
        estimate=review.estimate,
        notes=notes,
        obstacles=[*obstacles, *refusals],
        refused=bool(refusals),
        first_default=first_default,
        origins=origins,
    )


async def _review_transcripts(
    context: RunContext,
    migration: Migration,
    models: ModelsConfig,
    cohort: Cohort,
    waves: dict[int, range],
    rehearsals: dict[int, range],
) -> _TranscriptReview:
    """Reads each member's transcript once, to find concerns and to estimate the run's model calls."""
    runbook = migration.runbook
    wave_sizes = [len(span) for span in waves.values()]
    in_waves = sum(wave_sizes)
    sampled = expected_sample(runbook.replay, wave_sizes)
    estimator = Estimator(migration, sampled / in_waves if in_waves else 0)
    watch_sizes = [
        _moved_before(waves, index) for index, step in enumerate(runbook.steps) if isinstance(step, Watch)
    ]
    at_once = _MOST_READS_AT_ONCE
    if migration.source != "builtin":  # each session is then a request of its own
        at_once = min(runbook.limits.concurrency, at_once)

    concerns: list[PreflightWarning] = []
    lacks_tools = False
    names = NamesInUse()
    async for position, member, transcript in _read_transcripts(context, cohort, at_once):
        if isinstance(transcript, UnreadableError):
            detail = f"it cannot be read, and will be skipped: {transcript}"
            concerns.append(PreflightWarning(member.id, "unreadable", detail))
        if not isinstance(transcript, Transcript):
            continue
        old, new = cohort.changes[member.digest]
        concerns += find_move_concerns(transcript, old, new)
        names.add(transcript.history, old, new)
        if transcript.history.uses and not new.tools_of_all_agents:
            lacks_tools = True
        if runbook.calls_the_agent or migration.analyst:
            estimator.add(
                transcript.history,
                new,
                rehearsals=sum(position in span for span in rehearsals.values()),
                moves=position < in_waves,
                watches=sum(position < size for size in watch_sizes),
            )
    return _TranscriptReview(concerns, estimator.total(models), lacks_tools, names)


async def _read_transcripts(
    context: RunContext, cohort: Cohort, at_once: int
) -> AsyncIterator[tuple[int, CohortMember, ReadResult]]:
    """Yields each member's position in the cohort, the member, and its transcript."""
    for start in range(0, len(cohort.members), at_once):
        members = cohort.members[start : start + at_once]
        transcripts = await context.source.read_many([member.id for member in members])
        for position, member in enumerate(members, start):
            yield position, member, transcripts.get(member.id)


def _rehearsal_spans(
    runbook: Runbook, waves: dict[int, range], cohort: Cohort
) -> Iterator[tuple[int, range]]:
    """Yields the index of each `rehearse` step, with the positions in the cohort that it would replay."""
    with_turns = sum(member.turns > 0 for member in cohort.members)
    for index, step in enumerate(runbook.steps):
        if isinstance(step, Rehearse):
            start = _moved_before(waves, index)
            size = count_of(step.rehearse, len(cohort.members))
            yield index, range(start, min(with_turns, start + size))


def _moved_before(waves: dict[int, range], step: int) -> int:
    """Returns how many sessions the waves before a step move."""
    return max((span.stop for index, span in waves.items() if index < step), default=0)


def _changes_pins(runbook: Runbook) -> bool:
    return changes_new_sessions(runbook) or any(isinstance(step, Migrate) for step in runbook.steps)


def _runbook_notes(migration: Migration, cohort: Cohort, outside_waves: int) -> Iterator[str]:
    """Yields a note for each part of the runbook that will not do what its author may expect."""
    runbook = migration.runbook
    migrates = any(isinstance(step, Migrate) for step in runbook.steps)
    if not runbook.replay.samples_any and migrates:
        yield "The sample is 0%: no session that moves will be replayed."
    if not cohort.members and cohort.default_moves:
        which = "that is active within `active_within` " if cohort.dormant else ""
        if cohort.left_out:
            which = "that `sessions` lets in "
        yield f"No session {which}is on {' or '.join(runbook.old_files)}, so there is nothing to check the change on."
    if outside_waves and migrates:
        yield f"No wave covers {plural(outside_waves, 'session')} of the cohort."
    if runbook.expect and migration.judge == "rules":
        yield "The `rules` judge cannot read `expect`, so an intended change will be a cause, for you to accept once."
    for listed in runbook.accept:
        if not CAUSE_ID.fullmatch(listed):
            yield f"`accept` lists {listed!r}, which accepts nothing: a cause's id looks like c-1a2b3c4d."


def _limit_notes(migration: Migration, estimate: Estimate) -> Iterator[str]:
    limits = migration.runbook.limits
    if limits.model_calls and estimate.model_calls > limits.model_calls:
        yield f"The estimate is above limits.model_calls ({limits.model_calls:,}); the run will be held at that limit."
    if limits.cost and estimate.cost is None:
        yield "limits.cost cannot be enforced until each model has `input_price` and `output_price`."
    elif limits.cost and (estimate.cost or 0) > limits.cost:
        limit = format_cost(limits.cost, migration.currency)
        yield f"The estimate is above limits.cost ({limit}); the run will be held at that limit."


def _hook_notes(tx: Tx, migration: Migration, cohort: Cohort) -> list[str]:
    """Returns a note if some turns did not get their pin, or if an external source's app may have no hook."""
    target = migration.runbook.target
    if cohort.unhooked:
        note = explain_unhooked(tx, target, cohort.unhooked)
        if migration.production:
            note += " The run will be held for this."
        return [note]
    if migration.source != "builtin" and tx.hook_turns.last_turn_at(target) is None:
        return ["The hook has not served a turn of this target yet. Without it, a pin changes nothing."]
    return []


def _obstacles(
    migration: Migration, cohort: Cohort, new_sessions: NewSessionPlan, ways_out: WaysOut, has_default: bool
) -> Iterator[str]:
    """Yields each reason why the run cannot start."""
    runbook = migration.runbook
    switches = bool(new_sessions.changes) or (cohort.default_moves and changes_new_sessions(runbook))
    if not has_default and (changes_new_sessions(runbook) or not cohort.members):
        yield ways_out.no_default()
    elif not cohort.members and not switches:
        yield from ways_out.empty_cohort(cohort)
    _, closes = runbook.window_at(cohort.surveyed_at)
    if closes is not None and closes <= cohort.surveyed_at:
        yield f"The window closed at {iso_time(closes)}."
