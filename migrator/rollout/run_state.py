"""Reads everything that `next_action` needs to know about a run, in one transaction."""

from collections.abc import Sequence
from dataclasses import dataclass

from migrator.core.checks import CheckTotals
from migrator.core.holds import HoldKind, HoldScope
from migrator.core.runs import Run, StepRecord
from migrator.core.steps import MoveLabel, Rehearse, SwitchDefault, Watch
from migrator.rollout.canary.state import WatchState, read_watch_state
from migrator.rollout.hook_activity import SERVED_SAMPLE
from migrator.rollout.metric_state import MetricState, read_metric_states
from migrator.rollout.sampling import FIRST_BATCH, most_checks_per_batch, moves_next
from migrator.rollout.switch_default import has_switched
from migrator.rollout.untested_agents import untested_agents
from migrator.store import Tx


@dataclass(frozen=True, slots=True)
class RunState:
    """The facts about a run, at one moment, from which its next action follows."""

    run: Run
    now: float
    step_record: StepRecord | None
    """The progress of the current step, or None if it has not begun."""
    holds: dict[HoldKind, float | None]
    """The kinds of hold that are open, each with the time at which it lifts by itself, if it does."""
    accepted: dict[HoldKind, str]
    """The kinds of hold that were accepted in this step, each with who accepted it."""
    due_moves: list[str]
    """The ids of the sessions to move next."""
    queued_checks: list[str]
    """The ids of the sessions to check next."""
    queued_step: int
    """The step that the queued checks belong to. It is an earlier step if they have been reopened."""
    tally: CheckTotals
    """The totals of this step's finished checks. It is left empty while checks are queued."""
    wave_has_sessions: bool
    wave_unfinished: bool
    any_to_move_again: bool
    """Whether a session of an earlier wave is to move again, now that its cause is accepted."""
    any_unapplied: bool
    """Whether any session of the run is still waiting to move."""
    all_unchecked: bool
    """Whether sessions have moved, and the run has not finished a single check."""
    waves_unchecked: bool
    """Whether no check has finished outside a rehearsal."""
    waves_moved_nothing: bool
    """Whether the run is about to switch the default or move a label, though no session is on the new instructions."""
    any_served: bool
    """Whether the current step is a watch that has a live turn under the new instructions to check."""
    untested_agents: tuple[str, ...] = ()
    """The changed agents that spoke in none of the run's replays, and that no probe asks."""
    watch: WatchState | None = None
    """The comparison of signals that is under way, from the first watch on."""
    metrics: Sequence[MetricState] = ()
    """The state of each outside metric, from the first watch on."""

    @property
    def hold_scope(self) -> int:
        """The widest `HoldScope` among the open holds, or 0 if there are none."""
        return max((kind.scope for kind in self.holds), default=0)

    @property
    def may_move(self) -> bool:
        """Whether the open holds allow sessions to move."""
        return self.hold_scope < HoldScope.MOVES


def read_run_state(tx: Tx, run_id: str) -> RunState:
    run = tx.runs.get(run_id)
    now = tx.now
    step_record = tx.steps.all(run_id).get(run.step)
    queued_step, queued_checks = tx.checks.next_queued(run_id, most_checks_per_batch(run.runbook))
    moved = step_record.checkable if step_record else 0
    tallies: dict[int, CheckTotals] = {}
    tally = CheckTotals()
    if queued_checks:
        # Nothing moves while checks are queued, except to fill a first batch that a crash or a busy session cut short.
        room = max(FIRST_BATCH - max(moved, len(queued_checks)), 0)
        due_moves = tx.moves.due(now, run_id, run.step, room, fewest_turns=1)
    else:
        # Adding up the checks is the one costly read, so it waits until none is queued and the gate can decide.
        tallies = tx.checks.tallies(run_id)
        tally = tallies.get(run.step, tally)
        not_passed = tally.total - tally.passed
        due_moves = tx.moves.due(now, run_id, run.step, moves_next(run.migration, moved - not_passed))
    watch_has_no_checks = isinstance(run.current, Watch) and not queued_checks
    return RunState(
        run=run,
        now=now,
        step_record=step_record,
        holds=tx.holds.open_kinds(run_id),
        accepted=tx.holds.accepted(run_id, run.step),
        due_moves=due_moves,
        queued_checks=queued_checks,
        queued_step=queued_step,
        tally=tally,
        wave_has_sessions=bool(due_moves or queued_checks) or tx.moves.any_in_a_wave(run_id, run.step),
        waves_unchecked=all(isinstance(run.runbook.steps[step], Rehearse) for step in tallies),
        wave_unfinished=tx.moves.any_to_do(run_id, run.step),
        any_to_move_again=tx.moves.any_to_do(run_id, run.step - 1),
        any_unapplied=tx.moves.any_unapplied(run_id),
        all_unchecked=not tallies and tx.moves.any_in_force(run_id),
        waves_moved_nothing=_is_about_to_switch(run) and _waves_moved_nothing(tx, run),
        watch=read_watch_state(tx, run),
        metrics=read_metric_states(tx, run),
        any_served=watch_has_no_checks and bool(tx.watches.sessions_with_new_turns(run_id, run.step, 1)),
        untested_agents=tuple(untested_agents(tx, run)) if tally.total else (),
    )


def _is_about_to_switch(run: Run) -> bool:
    """Returns whether the current step gives the new instructions to sessions that no check has seen."""
    if isinstance(run.current, MoveLabel) and (change := run.migration.label_change):
        return not change.skipped_because
    return isinstance(run.current, SwitchDefault)


def _waves_moved_nothing(tx: Tx, run: Run) -> bool:
    """Returns whether the cohort is empty though the fleet is not, or no session of the waves is on the new instructions."""
    if has_switched(tx, run):
        return False  # It has switched already. Its moves may be those enrolled after the switch, before a pause.
    if not tx.moves.size(run.id):
        return run.runbook.sessions.active_within is not None or _hook_served_the_default(tx, run)
    return tx.moves.any_in_a_wave(run.id) and not tx.moves.any_in_force(run.id)


def _hook_served_the_default(tx: Tx, run: Run) -> bool:
    """Returns whether the hook served sessions that are on the default before the run. A wrong source hides them."""
    default = tx.pins.default(run.target)
    served = tx.hook_turns.latest_sessions(run.target, SERVED_SAMPLE)
    if default is None or not served:
        return False
    newcomers = tx.pins.pinned_by_no_run_since(run.target, run.started_at)
    pins = tx.pins.many(run.target, served)
    return any(pin.digest == default.digest for session, pin in pins.items() if session not in newcomers)
