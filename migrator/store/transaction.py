"""A transaction is a plain function of a `Tx`, run whole on the database's own thread.

It cannot await, so neither a busy event loop nor a cancelled task can leave the write lock held.
"""

import time
from collections.abc import Callable
from typing import Concatenate, ParamSpec, Protocol, TypeVar

from migrator.store.checks import Checks
from migrator.store.events import Events
from migrator.store.holds import Holds
from migrator.store.moves import Moves
from migrator.store.pins import Pins, StoredInstructions
from migrator.store.reversals import Reversals
from migrator.store.runs import Leases, Runs, Steps
from migrator.store.sightings import Sightings
from migrator.store.snapshots import Snapshots
from migrator.store.spending import Spending
from migrator.store.sql import Sql
from migrator.store.transcripts import Transcripts
from migrator.store.turns import Turns
from migrator.store.views import Views

P = ParamSpec("P")
T = TypeVar("T")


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
        self.snapshots = Snapshots(sql)
        self.spending = Spending(sql)
        self.reversals = Reversals(sql)
        self.views = Views(sql)

    @property
    def now(self) -> float:
        return time.time()

    def dry_run(self, work: Callable[[], T]) -> T:
        """What `work` returns, with none of what it writes."""
        self.sql.run("SAVEPOINT dry_run")
        result = work()
        self.sql.run("ROLLBACK TO dry_run")
        return result


class Store(Protocol):
    async def read(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Sees one committed state throughout, and never waits for a writer."""

    async def write(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Returns once the work is durable. If it raises, none of it happened."""

    async def close(self) -> None: ...
