"""All that the planner needs to know, read in one transaction."""

from dataclasses import dataclass

from migrator.core.holds import HoldKind, Reach
from migrator.core.runbook import Rehearse, SwitchDefault, Watch
from migrator.core.runs import Run, StepRecord, Tally
from migrator.store import Tx


@dataclass(frozen=True, slots=True)
class Situation:
    run: Run
    now: float
    record: StepRecord | None
    holds: dict[HoldKind, float | None]
    """Each kind that is open, with when it lifts by itself."""
    accepted: dict[HoldKind, str]
    """Each kind that was accepted in this step, with by whom."""
    due: list[str]
    queued: list[str]
    tally: Tally
    wave_has_sessions: bool
    wave_unfinished: bool
    any_unapplied: bool
    all_unchecked: bool
    """Sessions have moved, and the run has not finished a single check."""
    waves_unchecked: bool
    """No check has finished but in a rehearsal."""
    waves_moved_nothing: bool
    any_served: bool

    @property
    def reach(self) -> int:
        return max((kind.reach for kind in self.holds), default=0)

    @property
    def may_move(self) -> bool:
        return self.reach < Reach.MOVES


def batch_size(run: Run) -> int:
    """The most sessions that are ever on the new instructions with their check still to come."""
    return max(64, 4 * run.runbook.limits.concurrency)


def watch_start(tx: Tx, run: Run) -> float:
    """A watch covers the turns that ended after the one before it did."""
    kind = type(run.current)
    earlier = [
        r for r in tx.steps.all(run.id).values() if r.ended_at and isinstance(run.runbook.steps[r.step], kind)
    ]
    return max((record.ended_at or 0 for record in earlier), default=run.started_at)


def read_situation(tx: Tx, run_id: str) -> Situation:
    run, now = tx.runs.get(run_id), tx.now
    queued = tx.checks.queued(run_id, run.step, batch_size(run))
    due = tx.moves.due(now, run_id, run.step, batch_size(run) - len(queued))
    # Adding up is the one costly read, and no gate decides while checks are under way.
    tallies = {} if queued else tx.checks.tallies(run_id)
    return Situation(
        run=run,
        now=now,
        record=tx.steps.all(run_id).get(run.step),
        holds=tx.holds.open_kinds(run_id),
        accepted=tx.holds.accepted(run_id, run.step),
        due=due,
        queued=queued,
        tally=tallies.get(run.step, Tally()),
        wave_has_sessions=bool(due or queued) or tx.moves.any_in_a_wave(run_id, run.step),
        waves_unchecked=all(isinstance(run.runbook.steps[step], Rehearse) for step in tallies),
        wave_unfinished=tx.moves.any_to_do(run_id, run.step),
        any_unapplied=tx.moves.any_unapplied(run_id),
        all_unchecked=not tallies and tx.moves.any_in_force(run_id),
        waves_moved_nothing=isinstance(run.current, SwitchDefault)
        and tx.moves.any_in_a_wave(run_id)
        and not tx.moves.any_in_force(run_id),
        any_served=isinstance(run.current, Watch)
        and bool(tx.turns.sessions_finished_under(run_id, watch_start(tx, run), 1)),
    )
