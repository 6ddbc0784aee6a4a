"""What the console reads. It writes nothing but that it has read content."""

import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from migrator.api.resources import Resources
from migrator.api.sessions import session_rows
from migrator.core.runs import Event, Run
from migrator.core.sessions import SessionInfo
from migrator.rollout.status import view_charts, view_header, view_move, view_run, view_target
from migrator.store import Tx
from migrator.views.runs import MoveDetail, MoveRow, RunCharts, RunHeader, RunView
from migrator.views.sessions import SessionRow, TargetView

_HAS_STEPS = re.compile(rb"^[\"']?steps[\"']? *:", re.MULTILINE)
_RELIST_SECONDS = 10
_ALL = 2**62


class Queries:
    """Reads that visit every session have a connection of their own, so that a key never waits behind one."""

    def __init__(self, resources: Resources) -> None:
        self._quick = resources
        self._slow = Resources(
            resources.config, resources.models, store_url=resources.store_url, read_only=True
        )
        self._outside: dict[str, dict[str, SessionInfo]] = {}
        self._relist_at: dict[str, float] = {}

    async def disconnect(self) -> None:
        """The next read opens the store afresh."""
        await self._quick.disconnect()
        await self._slow.disconnect()

    async def close(self) -> None:
        await self._slow.close()

    def runbooks(self) -> list[Path]:
        """YAML files with `steps`, beside migrator.toml or anywhere under its runbooks/."""
        folder, found = self._quick.config.folder, []
        for path in sorted([*folder.glob("*.y*ml"), *folder.glob("runbooks/**/*.y*ml")]):
            with suppress(OSError):
                if _HAS_STEPS.search(path.read_bytes()):
                    found.append(Path(os.path.relpath(path)))  # short enough for an error to name
        return found

    # The same cost in a fleet of any size

    async def pulse(self, run_id: str) -> RunHeader:
        return await (await self._quick.store()).read(view_header, run_id)

    async def owner(self, target: str) -> Run | None:
        return await (await self._quick.store()).read(lambda tx: tx.runs.owner_of(target))

    async def evidence(self, run_id: str, session_id: str, step: int | None = None) -> MoveDetail | None:
        evidence = await (await self._quick.store()).read(view_move, run_id, session_id, step)
        if evidence and (evidence.report or evidence.summary):
            await self._quick.note_reading(f"its report in {run_id}", session_id)
        return evidence

    async def moves(self, run_id: str, positions: Sequence[int]) -> dict[int, MoveRow]:
        rows = await (await self._quick.store()).read(lambda tx: tx.views.move_rows(run_id, positions))
        return {row.move.position: row for row in rows}

    async def events(self, numbers: Sequence[int]) -> dict[int, Event]:
        events = await (await self._quick.store()).read(lambda tx: tx.views.events(numbers))
        return {event.seq: event for event in events}

    async def sessions(self, target: str, session_ids: Sequence[str]) -> dict[str, SessionRow]:
        def read(tx: Tx) -> list[SessionRow]:
            if (listed := self._outside.get(target)) is None:
                return session_rows(tx, target, tx.views.listings(target, session_ids))
            return session_rows(tx, target, [listed[id_] for id_ in session_ids if id_ in listed])

        return {row.id: row for row in await (await self._quick.store()).read(read)}

    async def first_session_ids(self, target: str, limit: int) -> list[str]:
        if self._slow.framework(target):
            return (await self.session_ids(target, ""))[:limit]
        return await (await self._quick.store()).read(lambda tx: tx.views.session_ids(target, "", limit))

    # A cost that grows with the fleet

    async def count(self, run_id: str) -> tuple[RunView, RunCharts]:
        def read(tx: Tx) -> tuple[RunView, RunCharts]:
            view = view_run(tx, run_id)
            return view, view_charts(tx, view.run)

        return await (await self._slow.store()).read(read)

    async def target(self, name: str) -> TargetView:
        return await (await self._slow.store()).read(view_target, name)

    async def positions(self, run_id: str, text: str, *, needy: bool) -> list[int]:
        return await (await self._slow.store()).read(lambda tx: tx.views.positions(run_id, text, needy=needy))

    async def event_numbers(self, run_id: str, text: str) -> list[int]:
        return await (await self._slow.store()).read(lambda tx: tx.views.event_numbers(run_id, text))

    async def session_ids(self, target: str, text: str) -> list[str]:
        if self._slow.framework(target):
            return [id_ for id_ in await self._listed(target) if text.lower() in id_.lower()]
        return await (await self._slow.store()).read(lambda tx: tx.views.session_ids(target, text, _ALL))

    async def _listed(self, target: str) -> dict[str, SessionInfo]:
        """An outside source is production's own database, so an open console asks it seldom."""
        if (began := time.monotonic()) >= self._relist_at.get(target, 0):
            source = (await self._slow.context(target)).source
            self._outside[target] = {one.id: one async for page in source.pages() for one in page}
            self._relist_at[target] = began + max(_RELIST_SECONDS, 20 * (time.monotonic() - began))
        return self._outside[target]
