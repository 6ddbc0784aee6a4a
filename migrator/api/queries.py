"""Reads what the console shows. Its only write is the audit event that says content was read."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from migrator.api.resources import Resources
from migrator.api.search import SessionSearch
from migrator.core.audit import Event
from migrator.core.runs import Run
from migrator.rollout.rollback import find_runs_in_the_way
from migrator.rollout.rollback_warnings import rollback_warnings
from migrator.rollout.status import view_charts, view_header, view_move, view_run, view_target
from migrator.store import Tx
from migrator.views.runs import MoveDetail, MoveRow, RunCharts, RunHeader, RunView
from migrator.views.sessions import TargetView
from migrator.views.sorting import SortOrder

_HAS_STEPS = re.compile(rb"^[\"']?steps[\"']? *:", re.MULTILINE)


def find_runbooks(folder: Path) -> list[Path]:
    """Finds the YAML files that have `steps`, in the folder of migrator.toml or anywhere under its runbooks/."""
    found = []
    for path in sorted([*folder.glob("*.y*ml"), *folder.glob("runbooks/**/*.y*ml")]):
        with suppress(OSError):
            if _HAS_STEPS.search(path.read_bytes()):
                found.append(Path(os.path.relpath(path)))  # relative, to keep error messages short
    return found


class Queries:
    """The console's reads of the store.

    Reads that visit every session have a connection of their own, so that a key press never waits behind one.
    """

    def __init__(self, resources: Resources) -> None:
        self._quick = resources
        self._slow = Resources(
            resources.config, resources.models, store_url=resources.store_url, read_only=True
        )
        self._searches: dict[str, SessionSearch] = {}

    async def disconnect(self) -> None:
        """Closes both connections. The next read opens the store again."""
        await self._quick.disconnect()
        await self._slow.disconnect()

    async def close(self) -> None:
        await self._slow.close()

    def runbooks(self) -> list[Path]:
        return find_runbooks(self._quick.config.folder)

    def sessions(self, target: str) -> SessionSearch:
        """Returns what lists, sorts and searches a target's sessions."""
        if target not in self._searches:
            self._searches[target] = SessionSearch(self._quick, self._slow, target)
        return self._searches[target]

    # Quick reads, whose cost does not depend on the number of sessions

    async def run_header(self, run_id: str) -> RunHeader:
        """Returns what can be known of a run without counting its moves."""
        return await self._quick.read(view_header, run_id)

    async def owner_of(self, target: str) -> Run | None:
        """Returns the open run that owns a target, if there is one."""
        return await self._quick.read(lambda tx: tx.runs.open_run(target))

    async def move_detail(self, run_id: str, session_id: str, step: int | None = None) -> MoveDetail | None:
        """Returns what a run has stored about one session, and notes in the audit log that it was read."""
        detail = await self._quick.read(view_move, run_id, session_id, step)
        if detail and (detail.report or detail.summary):
            await self._quick.note_reading(f"its report in {run_id}", session_id)
        return detail

    async def moves(self, run_id: str, positions: Sequence[int]) -> dict[int, MoveRow]:
        """Returns the moves at these positions in a run, by position."""
        rows = await self._quick.read(lambda tx: tx.views.move_rows(run_id, positions))
        return {row.move.position: row for row in rows}

    async def events(self, numbers: Sequence[int]) -> dict[int, Event]:
        """Returns the events with these sequence numbers, by number."""
        events = await self._quick.read(lambda tx: tx.views.events(numbers))
        return {event.seq: event for event in events}

    # Slow reads, whose cost grows with the number of sessions

    async def run_view_and_charts(self, run_id: str) -> tuple[RunView, RunCharts]:
        """Counts a run's moves and checks, and returns its view and its charts as of one moment."""

        def read(tx: Tx) -> tuple[RunView, RunCharts]:
            view = view_run(tx, run_id)
            return view, view_charts(tx, view.run)

        return await self._slow.read(read)

    async def rollback_warnings(self, run_id: str) -> list[str]:
        """Says what the app lacks of the instructions that a rollback of the run returns to. It never raises."""
        return await rollback_warnings(self._slow.read, run_id)

    async def runs_in_the_way(self, run_id: str) -> list[str]:
        """Returns the later runs that would leave a rollback of this one incomplete, newest first."""
        return await self._slow.read(find_runs_in_the_way, run_id)

    async def target(self, name: str) -> TargetView:
        """Returns a target's default, and how many sessions are pinned to each set of instructions."""
        return await self._slow.read(view_target, name)

    async def move_positions(
        self, run_id: str, text: str, *, needy: bool, order: SortOrder | None = None
    ) -> list[int]:
        """Returns the positions of a run's moves that match `text`: with `needy`, only those behind a hold."""
        return await self._slow.read(
            lambda tx: tx.views.move_positions(run_id, text, needs_a_person=needy, order=order)
        )

    async def worst_checked(self, run_id: str, step: int, limit: int) -> list[str]:
        """Returns the ids of the sessions that a step has checked, worst first."""
        return await self._slow.read(lambda tx: tx.views.worst_checked(run_id, step, limit))

    async def event_numbers(self, run_id: str, text: str) -> list[int]:
        """Returns the sequence numbers of a run's events that match `text`."""
        return await self._slow.read(lambda tx: tx.views.event_numbers(run_id, text))
