"""All that the planner needs to know, read in one transaction."""

from dataclasses import dataclass

from migrator.core.holds import HoldKind, HoldScope
from migrator.core.runbook import Rehearse, SwitchDefault, Watch
from migrator.core.runs import Run, StepRecord, Tally
from migrator.rollout.sampling import FIRST_BATCH, batch_size, most_checks
from migrator.store import Tx


@dataclass(frozen=True, slots=True)
class RunState:
    run: Run
    now: float
    record: StepRecord | None
    holds: dict[HoldKind, float | None]
    """Each kind that is open, with when it lifts by itself."""
    accepted: dict[HoldKind, str]
    """Each kind that was accepted in this step, with by whom."""
    due: list[str]
    queued: list[str]
    queued_step: int
    """The step that the queued checks are of. It is an earlier one where they have been reopened."""
    tally: Tally
    wave_has_sessions: bool
    wave_unfinished: bool
    any_put_back: bool
    """Whether a session of an earlier wave is to move again, now that its cause is accepted."""
    any_unapplied: bool
    all_unchecked: bool
    """Sessions have moved, and the run has not finished a single check."""
    waves_unchecked: bool
    """No check has finished but in a rehearsal."""
    waves_moved_nothing: bool
    """It is about to switch the default, though no session is on the new instructions to have tried them."""
    any_served: bool

    @property
    def reach(self) -> int:
        return max((kind.reach for kind in self.holds), default=0)

    @property
    def may_move(self) -> bool:
        return self.reach < HoldScope.MOVES


def read_run_state(tx: Tx, run_id: str) -> RunState:
    run = tx.runs.get(run_id)
    now = tx.now
    record = tx.steps.all(run_id).get(run.step)
    queued_step, queued = tx.checks.next_queued(run_id, most_checks(run.runbook))
    # Adding up is the one costly read, and no gate decides while checks are under way.
    tallies = {} if queued else tx.checks.tallies(run_id)
    tally = tallies.get(run.step, Tally())
    moved = record.checkable if record else 0
    if queued:  # a first batch that a crash or a busy session cut short is filled up, and nothing else moves
        due = tx.moves.due(
            now, run_id, run.step, max(FIRST_BATCH - max(moved, len(queued)), 0), fewest_turns=1
        )
    else:
        due = tx.moves.due(now, run_id, run.step, batch_size(run.runbook, moved - tally.total + tally.passed))
    return RunState(
        run=run,
        now=now,
        record=record,
        holds=tx.holds.open_kinds(run_id),
        accepted=tx.holds.accepted(run_id, run.step),
        due=due,
        queued=queued,
        queued_step=queued_step,
        tally=tally,
        wave_has_sessions=bool(due or queued) or tx.moves.any_in_a_wave(run_id, run.step),
        waves_unchecked=all(isinstance(run.runbook.steps[step], Rehearse) for step in tallies),
        wave_unfinished=tx.moves.any_to_do(run_id, run.step),
        any_put_back=tx.moves.any_to_do(run_id, run.step - 1),
        any_unapplied=tx.moves.any_unapplied(run_id),
        all_unchecked=not tallies and tx.moves.any_in_force(run_id),
        waves_moved_nothing=isinstance(run.current, SwitchDefault) and _moved_nothing(tx, run),
        any_served=isinstance(run.current, Watch)
        and not queued
        and bool(tx.watches.sessions(run_id, run.step, 1)),
    )


def _moved_nothing(tx: Tx, run: Run) -> bool:
    if run.prior_default_digest:  # it has switched, and the moves may be those of a sweep that was paused
        return False
    emptied = run.runbook.sessions.active_within is not None and not tx.moves.size(run.id)
    return emptied or (tx.moves.any_in_a_wave(run.id) and not tx.moves.any_in_force(run.id))
