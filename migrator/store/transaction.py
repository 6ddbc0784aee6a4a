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
from migrator.store.tables.checks import CheckTable
from migrator.store.tables.events import EventTable
from migrator.store.tables.holds import HoldTable
from migrator.store.tables.hook_turns import HookTurnTable
from migrator.store.tables.moves import MoveTable
from migrator.store.tables.pins import InstructionsTable, PinTable
from migrator.store.tables.removals import RemovalStatements
from migrator.store.tables.rollbacks import RollbackStatements
from migrator.store.tables.runs import LeaseTable, RunTable, StepTable
from migrator.store.tables.snapshots import SnapshotTable
from migrator.store.tables.spending import SpendingTable
from migrator.store.tables.subscriptions import SubscriptionTable
from migrator.store.tables.suspects import SuspectTable
from migrator.store.tables.transcripts import TranscriptTable
from migrator.store.tables.turns import TurnTable
from migrator.store.tables.views import ViewQueries
from migrator.store.tables.watches import WatchTable

P = ParamSpec("P")
T = TypeVar("T")
SOON = 1.0
"""Seconds."""


class Tx:
    def __init__(self, sql: Sql) -> None:
        self.sql = sql
        self.events = EventTable(sql)
        self.instructions = InstructionsTable(sql)
        self.pins = PinTable(sql)
        self.turns = TurnTable(sql)
        self.hook_turns = HookTurnTable(sql)
        self.transcripts = TranscriptTable(sql)
        self.runs = RunTable(sql)
        self.leases = LeaseTable(sql)
        self.steps = StepTable(sql)
        self.moves = MoveTable(sql, self.events)
        self.holds = HoldTable(sql, self.events)
        self.checks = CheckTable(sql)
        self.causes = CauseTable(sql)
        self.snapshots = SnapshotTable(sql)
        self.spending = SpendingTable(sql)
        self.rollbacks = RollbackStatements(sql)
        self.removals = RemovalStatements(sql)
        self.outlets = SubscriptionTable(sql)
        self.watches = WatchTable(sql)
        self.views = ViewQueries(sql)

    def suspects(self, run_id: str) -> SuspectTable:
        return SuspectTable(self.sql, run_id)

    @property
    def now(self) -> float:
        """The time by the store's clock, which all machines share."""
        return self.sql.now()


def dry_run(work: Callable[[Tx], T]) -> Callable[[Tx], T]:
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
