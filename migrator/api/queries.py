"""Reads what the console shows. Its only write is the audit event that says content was read."""

import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from migrator.api.resources import Resources
from migrator.api.session_rows import session_rows
from migrator.core.audit import Event
from migrator.core.runs import Run
from migrator.core.sessions import SessionInfo
from migrator.rollout.rollback_warnings import rollback_warnings
from migrator.rollout.status import view_charts, view_header, view_move, view_run, view_target
from migrator.store import Tx
from migrator.views.runs import MoveDetail, MoveRow, RunCharts, RunHeader, RunView
from migrator.views.sessions import SessionRow, TargetView

_HAS_STEPS = re.compile(rb"^[\"']?steps[\"']? *:", re.MULTILINE)
_RELIST_SECONDS = 10
"""The shortest time between two listings of an external source."""
_RELIST_FACTOR = 20
"""A slow source is listed again only after this many times as long as its last listing took."""
_NO_LIMIT = 2**62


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
        self._external_sessions: dict[str, dict[str, SessionInfo]] = {}
        self._relist_at: dict[str, float] = {}

    async def disconnect(self) -> None:
        """Closes both connections. The next read opens the store again."""
        await self._quick.disconnect()
        await self._slow.disconnect()

    async def close(self) -> None:
        await self._slow.close()

    def runbooks(self) -> list[Path]:
        return find_runbooks(self._quick.config.folder)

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

    async def sessions(self, target: str, session_ids: Sequence[str]) -> dict[str, SessionRow]:
        """Returns the rows of these sessions, by id. For an external source it uses the latest listing."""

        def read(tx: Tx) -> list[SessionRow]:
            listed = self._external_sessions.get(target)
            if listed is None:
                return session_rows(tx, target, tx.views.session_infos(target, session_ids))
            return session_rows(tx, target, [listed[id_] for id_ in session_ids if id_ in listed])

        rows = await self._quick.read(read)
        return {row.id: row for row in rows}

    async def first_session_ids(self, target: str, limit: int) -> list[str]:
        """Returns a target's first session ids. It is quick only for the built-in source."""
        if self._slow.external_source(target):
            every_id = await self.session_ids(target, "")
            return every_id[:limit]
        return await self._quick.read(lambda tx: tx.views.session_ids(target, "", limit))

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

    async def target(self, name: str) -> TargetView:
        """Returns a target's default, and how many sessions are pinned to each set of instructions."""
        return await self._slow.read(view_target, name)

    async def move_positions(self, run_id: str, text: str, *, needy: bool) -> list[int]:
        """Returns the positions of a run's moves that match `text`: with `needy`, only those behind a hold."""
        return await self._slow.read(lambda tx: tx.views.move_positions(run_id, text, needs_a_person=needy))

    async def worst_checked(self, run_id: str, step: int, limit: int) -> list[str]:
        """Returns the ids of the sessions that a step has checked, worst first."""
        return await self._slow.read(lambda tx: tx.views.worst_checked(run_id, step, limit))

    async def event_numbers(self, run_id: str, text: str) -> list[int]:
        """Returns the sequence numbers of a run's events that match `text`."""
        return await self._slow.read(lambda tx: tx.views.event_numbers(run_id, text))

    async def session_ids(self, target: str, text: str) -> list[str]:
        """Returns the ids of a target's sessions that contain `text`, ignoring case."""
        if self._slow.external_source(target):
            return [id_ for id_ in await self._list_external(target) if text.lower() in id_.lower()]
        return await self._slow.read(lambda tx: tx.views.session_ids(target, text, _NO_LIMIT))

    async def _list_external(self, target: str) -> dict[str, SessionInfo]:
        """Lists an external source's sessions, or reuses a recent listing, since it is production's own database."""
        began = time.monotonic()
        if began >= self._relist_at.get(target, 0):
            context = await self._slow.context(target)
            listed = {info.id: info async for page in context.source.pages() for info in page}
            took = time.monotonic() - began
            self._external_sessions[target] = listed
            self._relist_at[target] = began + max(_RELIST_SECONDS, _RELIST_FACTOR * took)
        return self._external_sessions[target]
