"""Defines `Store`, and the `Tx` through which a transaction reaches the tables.

A transaction is a plain function of a `Tx`, run whole on the database's own thread. It cannot await, so neither a
busy event loop nor a cancelled task can leave the write lock taken.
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
from migrator.store.tables.attributes import AttributeTable
from migrator.store.tables.causes import CauseTable
from migrator.store.tables.checks import CheckTable
from migrator.store.tables.display_queries import ViewQueries
from migrator.store.tables.events import EventTable
from migrator.store.tables.holds import HoldTable
from migrator.store.tables.hook_turns import HookTurnTable
from migrator.store.tables.label_moves import LabelMoveTable
from migrator.store.tables.live_turns import LiveTurnTable
from migrator.store.tables.metric_readings import MetricTable
from migrator.store.tables.moves import MoveTable
from migrator.store.tables.pins import InstructionsTable, PinTable
from migrator.store.tables.ramps import RampTable
from migrator.store.tables.reach import ReachQueries
from migrator.store.tables.removals import RemovalStatements
from migrator.store.tables.rollbacks import RollbackStatements
from migrator.store.tables.runs import LeaseTable, RunTable, StepTable
from migrator.store.tables.search_index import SearchIndex
from migrator.store.tables.session_copies import SessionCopyTable
from migrator.store.tables.session_lists import SessionLists
from migrator.store.tables.signals import SignalTable
from migrator.store.tables.snapshots import SnapshotTable
from migrator.store.tables.spending import SpendingTable
from migrator.store.tables.subscriptions import SubscriptionTable
from migrator.store.tables.suspects import SuspectTable
from migrator.store.tables.timelines import TimelineQueries
from migrator.store.tables.transcript_ends import TranscriptEndTable
from migrator.store.tables.transcripts import TranscriptTable
from migrator.store.tables.turn_reports import TurnReportTable
from migrator.store.tables.turns import TurnTable
from migrator.store.tables.watches import WatchTable

P = ParamSpec("P")
T = TypeVar("T")
FAIL_FAST_SECONDS = 1.0
"""How long a write that is to fail fast waits for the lock."""


class Tx:
    """One transaction, with an attribute for each group of tables."""

    def __init__(self, sql: Sql) -> None:
        self.sql = sql
        self.events = EventTable(sql)
        self.instructions = InstructionsTable(sql)
        self.pins = PinTable(sql)
        self.ramps = RampTable(sql)
        self.reach = ReachQueries(sql)
        self.attributes = AttributeTable(sql)
        self.signals = SignalTable(sql)
        self.turns = TurnTable(sql)
        self.turn_reports = TurnReportTable(sql)
        self.hook_turns = HookTurnTable(sql)
        self.transcripts = TranscriptTable(sql)
        self.transcript_ends = TranscriptEndTable(sql)
        self.session_copies = SessionCopyTable(sql)
        self.runs = RunTable(sql)
        self.leases = LeaseTable(sql)
        self.steps = StepTable(sql)
        self.moves = MoveTable(sql, self.events)
        self.holds = HoldTable(sql, self.events)
        self.labels = LabelMoveTable(sql, self.events)
        self.checks = CheckTable(sql)
        self.causes = CauseTable(sql)
        self.snapshots = SnapshotTable(sql)
        self.spending = SpendingTable(sql)
        self.rollbacks = RollbackStatements(sql)
        self.removals = RemovalStatements(sql)
        self.subscriptions = SubscriptionTable(sql)
        self.watches = WatchTable(sql)
        self.metrics = MetricTable(sql)
        self.live_turns = LiveTurnTable(sql)
        self.views = ViewQueries(sql)
        self.session_lists = SessionLists(sql)
        self.search = SearchIndex(sql)
        self.timelines = TimelineQueries(sql)

    def suspects(self, run_id: str) -> SuspectTable:
        return SuspectTable(self.sql, run_id)

    @property
    def now(self) -> float:
        """The time by the store's clock, which all machines share."""
        return self.sql.now()


def dry_run(work: Callable[[Tx], T]) -> Callable[[Tx], T]:
    """Wraps `work` so that it returns its result, but keeps nothing that it writes."""

    def undone(tx: Tx) -> T:
        tx.sql.run("SAVEPOINT dry_run")
        result = work(tx)
        tx.sql.run("ROLLBACK TO dry_run")
        return result

    return undone


class LockMode(Enum):
    """Whether the hooks' writes must wait while a write runs. On SQLite they always must."""

    BLOCK_HOOKS = auto()
    """The hooks wait, so that no turn begins or ends between this write's reads and its commit."""
    BLOCK_HOOKS_OR_FAIL_FAST = auto()
    """The hooks wait, but the write raises StoreLockedError after `FAIL_FAST_SECONDS` if it cannot get the lock."""
    ALLOW_HOOKS = auto()
    """The hooks go on. The write takes only a lock that an app's role cannot take, so no app can block it."""


class Store(ABC):
    """An open store, on SQLite or PostgreSQL, which runs functions as transactions."""

    identity: StoreIdentity

    def __init__(self, *, read_only: bool) -> None:
        self._read_only = read_only

    @abstractmethod
    async def read(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Runs `work` in a read transaction.

        It sees one committed state throughout, and never waits for a writer.
        """

    @abstractmethod
    def submit(self, work: Callable[[Tx], T], mode: LockMode = LockMode.BLOCK_HOOKS) -> Future[T]:
        """Queues `work` as a write, and returns the future of its result. Any thread may call it."""

    async def write(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Runs `work` in a write transaction, and returns once that is durable.

        If this raises, either all of the work was stored or none of it.
        """
        return await self.write_with(LockMode.BLOCK_HOOKS, lambda tx: work(tx, *args, **kwargs))

    async def write_with(self, mode: LockMode, work: Callable[[Tx], T]) -> T:
        """Does the same as `write`, with a choice of whether the hooks must wait."""
        if self._read_only:
            raise InputError("This is a read-only view, so it changes nothing.")
        return await asyncio.wrap_future(self.submit(work, mode))

    @abstractmethod
    async def scrub(self) -> bool:
        """Rewrites the files that contained deleted content. Returns False if a reader kept some of it on disk."""

    @abstractmethod
    async def close(self) -> None: ...
