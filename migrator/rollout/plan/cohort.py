"""Finds the sessions that a migration applies to, and divides them into waves."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from functools import partial

from migrator.core.instructions import Instructions
from migrator.core.moves import Move
from migrator.core.plans import Cohort, Member
from migrator.core.quantities import Share
from migrator.core.runbook import Migrate, Migration, Runbook
from migrator.core.runs import DRIVER
from migrator.core.sessions import Pin, SessionInfo
from migrator.core.values import sha256
from migrator.rollout.context import RunContext
from migrator.store import Tx
from migrator.store.seals import cohort_seal
from migrator.text import plural


class _Destinations:
    """Where the migration takes each digest. A fleet has few, so each is worked out once."""

    def __init__(self, migration: Migration) -> None:
        self._migration = migration
        self.changes: dict[str, tuple[Instructions, Instructions]] = {}
        self.already_there: dict[str, bool] = {}

    def learn(self, tx: Tx, digest: str) -> None:
        if digest not in self.already_there:
            current = tx.instructions.get(digest)
            self.already_there[digest] = self._migration.new.matches(current)
            if destination := self._migration.destination(current):
                self.changes[digest] = current, destination


async def survey(context: RunContext, migration: Migration, *, besides: Container[str] = ()) -> Cohort:
    """Writes nothing. A session with no pin counts as being on the default."""
    now = await context.store.read(lambda tx: tx.now)
    runbook = migration.runbook
    destinations = _Destinations(migration)

    def pins_of(tx: Tx, page: list[SessionInfo]) -> tuple[dict[str, Pin], Pin | None]:
        pins = tx.pins.many(runbook.target, [listing.id for listing in page]) if page else {}
        default = tx.pins.default(runbook.target)
        for pin in filter(None, (*pins.values(), default)):
            destinations.learn(tx, pin.digest)
        return pins, default

    _, default = await context.store.read(pins_of, [])
    members, unpinned, unhooked = [], [], {}
    handovers: Counter[str] = Counter()
    on_other = already_there = dormant = 0
    within = runbook.sessions.active_within
    async for page in context.source.pages():
        pins, _ = await context.store.read(pins_of, page)
        for listing in page:
            if listing.unhooked:
                unhooked[listing.id] = listing.unhooked
            if listing.id not in pins:
                unpinned.append(listing.id)
            if listing.id in besides or not (pin := pins.get(listing.id, default)):
                continue
            if pin.digest not in destinations.changes:
                already_there += destinations.already_there[pin.digest]
                on_other += not destinations.already_there[pin.digest]
            elif within is not None and listing.active_at < now - within:
                dormant += 1
            else:
                members.append(Member(listing.id, pin.digest, listing.turns))
                if pin.handover:
                    handovers[pin.handover] += 1
    members.sort(key=partial(_rank, runbook.name))
    default_moves = default is not None and default.digest in destinations.changes
    return Cohort(
        now,
        members,
        destinations.changes,
        default_moves,
        unpinned,
        on_other,
        already_there,
        dormant,
        unhooked,
        dict(handovers.most_common()),
    )


def _rank(salt: str, member: Member) -> tuple[bool, str]:
    """The salt keeps the same users from being every runbook's first wave. Empty sessions prove nothing, so go last."""
    return member.turns == 0, sha256(f"{salt}\0{member.id}")[:16]


def size_of(amount: int | Share, total: int) -> int:
    return amount.of(total) if isinstance(amount, Share) else min(amount, total)


def waves(runbook: Runbook, total: int) -> dict[int, range]:
    """The positions that each `migrate` step covers."""
    spans, done = {}, 0
    for index, step in enumerate(runbook.steps):
        if isinstance(step, Migrate):
            size = size_of(step.migrate, total)
            end = max(done, size) if isinstance(step.migrate, Share) else min(total, done + size)
            spans[index], done = range(done, end), end
    return spans


def enrol(tx: Tx, run_id: str, cohort: Cohort, spans: dict[int, range], indexes: Sequence[int]) -> None:
    """Adds a move for the members at `indexes`, after any that the run has. `spans` index the members too."""
    for digest in {cohort.members[index].digest for index in indexes}:
        tx.instructions.add(cohort.changes[digest][1])
    first = tx.moves.size(run_id)

    def moves() -> Iterator[Move]:
        for position, index in enumerate(indexes, first):
            member = cohort.members[index]
            step = next((step for step, span in spans.items() if index in span), None)
            to_digest = cohort.changes[member.digest][1].digest
            yield Move(run_id, member.id, position, step, member.digest, to_digest, member.turns)

    tx.moves.add(moves())
    if indexes:
        detail = f"{plural(len(indexes), 'session')}, {cohort_seal(moves())}"
        tx.events.add(tx.now, "enrolled", DRIVER, detail, run_id)


def pin_the_unpinned(tx: Tx, target: str, cohort: Cohort) -> None:
    """Otherwise a dormant session could come back on the new default, with no snapshot."""
    if default := tx.pins.default(target):
        tx.pins.add(cohort.surveyed_at, target, cohort.unpinned, default)
