"""A transaction is a plain function of a `Tx`, run whole on the database's own thread.

It cannot await, so neither a busy event loop nor a cancelled task can leave the write lock held.
"""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future
from enum import Enum, auto
from typing import Concatenate, ParamSpec, TypeVar

from migrator.core.errors import InputError
from migrator.store.identity import StoreIdentity
from migrator.store.sql import Sql
from migrator.store.tables.causes import CauseTable
from migrator.store.tables.checks import Checks
from migrator.store.tables.events import Events
from migrator.store.tables.holds import Holds
from migrator.store.tables.hook_turns import Sightings
from migrator.store.tables.moves import Moves
from migrator.store.tables.pins import Pins, StoredInstructions
from migrator.store.tables.removals import Removals
from migrator.store.tables.rollbacks import Reversals
from migrator.store.tables.runs import Leases, Runs, Steps
from migrator.store.tables.snapshots import Snapshots
from migrator.store.tables.spending import Spending
from migrator.store.tables.subscriptions import Outlets
from migrator.store.tables.suspects import SuspectTable
from migrator.store.tables.transcripts import Transcripts
from migrator.store.tables.turns import Turns
from migrator.store.tables.views import Views
from migrator.store.tables.watches import WatchTable

P = ParamSpec("P")
T = TypeVar("T")
SOON = 1.0
"""Seconds."""


class Tx:
    def __init__(self, sql: Sql) -> None:
        self.sql = sql
        self.events = Events(sql)
        self.instructions = StoredInstructions(sql)
        self.pins = Pins(sql)
        self.turns = Turns(sql)
        self.sightings = Sightings(sql)
        self.transcripts = Transcripts(sql)
        self.runs = Runs(sql)
        self.leases = Leases(sql)
        self.steps = Steps(sql)
        self.moves = Moves(sql, self.events)
        self.holds = Holds(sql, self.events)
        self.checks = Checks(sql)
        self.causes = CauseTable(sql)
        self.snapshots = Snapshots(sql)
        self.spending = Spending(sql)
        self.reversals = Reversals(sql)
        self.removals = Removals(sql)
        self.outlets = Outlets(sql)
        self.watches = WatchTable(sql)
        self.views = Views(sql)

    def suspects(self, run_id: str) -> SuspectTable:
        return SuspectTable(self.sql, run_id)

    @property
    def now(self) -> float:
        """The time by the store's clock, which all machines share."""
        return self.sql.now()


def rehearsed(work: Callable[[Tx], T]) -> Callable[[Tx], T]:
    """It returns what `work` does, and keeps none of what that writes."""

    def undone(tx: Tx) -> T:
        tx.sql.run("SAVEPOINT rehearsal")
        result = work(tx)
        tx.sql.run("ROLLBACK TO rehearsal")
        return result

    return undone


class Hooks(Enum):
    """Whether a write keeps the hooks' writes out. On SQLite every write does."""

    SHUT_OUT = auto()
    SHUT_OUT_OR_FAIL_SOON = auto()
    """It raises StoreLockedError `SOON`, where others wait for the store's timeout."""
    LET_IN = auto()
    """It takes only a lock that an app's role cannot, so no app can block it."""


class Store(ABC):
    identity: StoreIdentity

    def __init__(self, *, read_only: bool) -> None:
        self._read_only = read_only

    @abstractmethod
    async def read(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Sees one committed state throughout, and never waits for a writer."""

    @abstractmethod
    def submit(self, work: Callable[[Tx], T], hooks: Hooks = Hooks.SHUT_OUT) -> Future[T]:
        """`write`, from any thread."""

    async def write(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Returns once the work is durable. If it raises, all of it happened or none."""
        return await self.write_with(Hooks.SHUT_OUT, lambda tx: work(tx, *args, **kwargs))

    async def write_with(self, hooks: Hooks, work: Callable[[Tx], T]) -> T:
        if self._read_only:
            raise InputError("This is a read-only view, so it changes nothing.")
        return await asyncio.wrap_future(self.submit(work, hooks))

    @abstractmethod
    async def scrub(self) -> bool:
        """Rewrites the files that held deleted content. False if a reader kept some of it alive."""

    @abstractmethod
    async def close(self) -> None: ...
