"""Finds the sessions that a migration applies to, and divides them into waves."""

from collections.abc import Container, Iterator, Sequence
from functools import partial

from migrator.core.audit import DRIVER
from migrator.core.migration import Migration
from migrator.core.moves import Move
from migrator.core.plans import Cohort, CohortMember
from migrator.core.quantities import Share
from migrator.core.runbook import Runbook
from migrator.core.steps import Migrate
from migrator.core.values import sha256
from migrator.rollout.context import RunContext
from migrator.rollout.plan.survey import Survey
from migrator.store import Tx
from migrator.store.seals import cohort_seal
from migrator.store.tables.run_instructions import RunInstructionsTable
from migrator.text import plural


async def find_cohort(context: RunContext, migration: Migration, *, excluding: Container[str] = ()) -> Cohort:
    """Lists the target's sessions, and returns those that would move, with counts of the others.

    It writes nothing. A session with no pin counts as being on the default.
    """
    survey = Survey(migration, await context.store.read(lambda tx: tx.now), excluding)
    first_look = await context.store.read(survey.look_up, [])
    async for page in context.source.pages():
        survey.add(page, await context.store.read(survey.look_up, page))
    cohort = survey.cohort(first_look.default)
    cohort.members.sort(key=partial(_move_order, migration.runbook.name))
    return cohort


def _move_order(salt: str, member: CohortMember) -> tuple[bool, str]:
    """Returns a sort key that shuffles the sessions, with the empty ones last because they prove nothing.

    The salt keeps the same users from being in every runbook's first wave.
    """
    return member.turns == 0, sha256(f"{salt}\0{member.id}")[:16]


def count_of(amount: int | Share, total: int) -> int:
    """Returns how many sessions a runbook's number or percentage means, out of `total`."""
    if isinstance(amount, Share):
        return amount.of(total)
    return min(amount, total)


def wave_spans(runbook: Runbook, total: int) -> dict[int, range]:
    """Returns the positions in the cohort that each `migrate` step covers, by the step's index.

    A percentage includes the earlier waves, and a number is in addition to them.
    """
    spans = {}
    start = 0
    for index, step in enumerate(runbook.steps):
        if isinstance(step, Migrate):
            size = count_of(step.migrate, total)
            end = max(start, size) if isinstance(step.migrate, Share) else min(total, start + size)
            spans[index] = range(start, end)
            start = end
    return spans


def enrol(tx: Tx, run_id: str, cohort: Cohort, spans: dict[int, range], indexes: Sequence[int]) -> None:
    """Adds a move for each of the cohort's members at `indexes`, after any moves that the run has.

    `spans` gives the indexes of the members that belong to each step's wave.
    """
    for digest in {cohort.members[index].digest for index in indexes}:
        _, new = cohort.changes[digest]
        RunInstructionsTable(tx.sql).add(run_id, digest, new)
    first = tx.moves.size(run_id)

    def moves() -> Iterator[Move]:
        for position, index in enumerate(indexes, first):
            member = cohort.members[index]
            step = next((step for step, span in spans.items() if index in span), None)
            _, new = cohort.changes[member.digest]
            yield Move(run_id, member.id, position, step, member.digest, new.digest, member.turns)

    tx.moves.add(moves())
    if indexes:
        detail = f"{plural(len(indexes), 'session')}, {cohort_seal(moves())}"
        tx.events.add(tx.now, "enrolled", DRIVER, detail, run_id)


def pin_unpinned_sessions(tx: Tx, target: str, cohort: Cohort) -> None:
    """Pins the sessions that have no pin to the current default.

    Otherwise a dormant session could come back on the new default, with no snapshot.
    """
    if default := tx.pins.default(target):
        tx.pins.add(cohort.surveyed_at, target, cohort.unpinned, default)
