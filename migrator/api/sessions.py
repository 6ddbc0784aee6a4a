"""The sessions of one target, and their snapshots."""

import time
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path

from migrator.api.resources import Resources
from migrator.config.load_instructions import load_instructions
from migrator.core.errors import InputError, StoreMissingError, UnreadableError
from migrator.core.instructions import PartialInstructions, read_only_tools
from migrator.core.runbook import SnapshotPolicy
from migrator.core.sessions import (
    Activity,
    ExternalSource,
    Readable,
    SessionInfo,
    SessionState,
    Transcript,
    check_session_id,
)
from migrator.core.snapshots import ExactCopy, MigrationContext, Purpose, Snapshot, Validation
from migrator.formats.traces.reader import TraceReader
from migrator.sessions import adopt as adopting
from migrator.sessions import import_traces as importing
from migrator.sessions.restore import restore
from migrator.snapshots.capture import SnapshotRequest, capture
from migrator.snapshots.preflight import history_concerns
from migrator.snapshots.validation import validate
from migrator.store import Tx
from migrator.views.sessions import Adopted, Imported, Restored, SessionRow, SessionView, SnapshotView

_UNKNOWN = SessionState(None, 0, False, None)
_ADOPT_HINT = "Run `migrator adopt --instructions FILE` first."


class Sessions:
    def __init__(self, resources: Resources, target: str) -> None:
        self.target = target
        self._settings = resources.config.target(target)
        self._resources = resources

    async def import_traces(
        self,
        paths: Sequence[Path],
        instructions: Path | None = None,
        reader: TraceReader | None = None,
        on_writing: Callable[[], None] = lambda: None,
    ) -> Imported:
        """Loads traces. An error before `on_writing` is called has changed nothing."""
        if self._settings.source != "builtin":
            cause = f"Target `{self.target}` reads its sessions from {self._settings.source}, so none can be imported."
            raise InputError(cause, hint="Import into another --target, or use `migrator adopt` here.")
        overlay, reader = (
            _with_prompt(instructions) if instructions else None,
            reader or TraceReader(),
        )
        with importing.staged(reader.traces(paths, overlay)) as traces:
            store = await self._resources.store(create=True)
            importer = importing.Importer(store, self.target, reader, overlay, self._resources.actor())
            return await importer.load(traces, on_writing)

    async def adopt(self, instructions: Path) -> Adopted:
        """Sets the first default, or corrects one that no run has used, and pins the sessions that have no pin.

        Turns that the hook has not seen so far no longer count as unhooked.
        """
        given = _with_prompt(instructions)
        began = time.monotonic()
        framework = self._resources.framework(self.target)
        # An outside source is read first, so that one which cannot be leaves no store behind.
        asks = {one.id: one.asks async for page in framework.pages() for one in page} if framework else {}
        store = await self._resources.store(create=True)
        listed = list(asks) if framework else [row.id async for page in self.pages() for row in page]
        adopted = await adopting.adopt(store, self.target, given, listed, self._resources.actor())
        read_at = await store.read(lambda tx: tx.now - (time.monotonic() - began))
        await adopting.set_baselines(store, self.target, asks, read_at)
        return adopted

    async def _outside_only(self) -> ExternalSource | None:
        """An outside source can be looked at before there is a store."""
        try:
            await self._resources.store()
        except StoreMissingError:
            if framework := self._resources.framework(self.target):
                return framework
            raise
        return None

    async def pages(self) -> AsyncIterator[list[SessionRow]]:
        if framework := await self._outside_only():
            async for page in framework.pages():
                yield [_row(listing, _UNKNOWN) for listing in page]
            return
        context = await self._resources.context(self.target)
        async for page in context.source.pages():
            yield await context.store.read(session_rows, self.target, page)

    async def show(self, session_id: str) -> SessionView:
        if framework := await self._outside_only():
            return SessionView(await self._read(framework, _typed(session_id)), _UNKNOWN, None)
        context = await self._resources.context(self.target)
        # Before the transcript, as for any snapshot.
        standing = await context.store.read(
            lambda tx: tx.turns.standing(tx.now, self.target, _typed(session_id))
        )
        transcript, pin = await self._read(context.source, session_id), standing.pin
        instructions = await context.store.read(lambda tx: tx.instructions.get(pin.digest)) if pin else None
        await self._resources.note_reading(f"its transcript on {self.target}", session_id)
        return SessionView(transcript, standing, instructions)

    async def _read(self, source: Readable, session_id: str) -> Transcript:
        try:
            transcript = await source.read(session_id)
        except UnreadableError as error:
            raise UnreadableError(f"Session {session_id!r} cannot be read: {error}.") from None
        if transcript is None:
            hint = "List them with `migrator sessions`."
            raise InputError(f"Target `{self.target}` has no session {session_id!r}.", hint=hint)
        return transcript

    async def take_snapshot(self, session_id: str, reason: str = "") -> SnapshotView:
        session, actor = await self.show(session_id), self._resources.actor(reason)
        if session.standing.pin is None or session.instructions is None:
            raise InputError(f"Session {session_id!r} has no instructions yet.", hint=_ADOPT_HINT)
        exact = ExactCopy(
            session.instructions, session.standing.pin, session.standing.turns_begun, session.transcript
        )
        migration_context = MigrationContext(
            reason=actor.reason or "taken by hand",
            target_version=exact.pin.digest[:12],
            operator_id=actor.name,
        )
        warnings = [concern.detail for concern in history_concerns(session.transcript)]
        occasion = SnapshotRequest(
            self.target, Purpose.MANUAL, migration_context, self._read_only(exact), warnings=warnings
        )
        analyst = self._resources.models.live("analyst") if self._resources.models.has_analyst else None
        snapshot, content = await capture(exact, occasion, analyst)

        def file(tx: Tx) -> None:
            tx.snapshots.add(snapshot, content)
            tx.events.add(tx.now, "snapshot", actor, snapshot.log_line, None, session_id)

        await (await self._resources.store()).write(file)
        return SnapshotView(snapshot, exact, content.summary, content.raw_output)

    async def snapshots(self, session_id: str) -> list[Snapshot]:
        return await (await self._resources.store()).read(
            lambda tx: tx.snapshots.of_session(self.target, _typed(session_id))
        )

    async def snapshot(self, session_id: str, snapshot_id: str | None = None) -> SnapshotView:
        """By default the newest, leaving out the copies made after a rollback: those hold what was undone."""
        taken = await self.snapshots(session_id)
        wanted = (
            s for s in taken if s.id == snapshot_id or (not snapshot_id and s.purpose is not Purpose.ROLLBACK)
        )
        if (snapshot := next(wanted, None)) is None:
            hint = "List them with `migrator snapshot list`, or make one with `migrator snapshot take`."
            raise InputError(
                f"Session {session_id!r} has no snapshot{f' {snapshot_id}' if snapshot_id else ''}.",
                hint=hint,
            )
        content = await (await self._resources.store()).read(lambda tx: tx.snapshots.content(snapshot))
        await self._resources.note_reading(f"snapshot {snapshot.id}", session_id)
        return SnapshotView(snapshot, ExactCopy.decode(content.exact), content.summary, content.raw_output)

    async def validate_snapshot(self, view: SnapshotView) -> Validation:
        """Works the result out again from what is stored, by the thresholds of the snapshot's run."""
        stored, run_id = view.snapshot.validation, view.snapshot.run_id
        if view.summary is None and not stored.valid:
            return stored
        policy = SnapshotPolicy()
        if run_id:
            policy = await (await self._resources.store()).read(
                lambda tx: tx.runs.get(run_id).runbook.snapshot
            )
        history = view.exact.transcript.history
        fresh = validate(view.summary, history, policy, self._read_only(view.exact), stored.scoring)
        return fresh.model_copy(update={"warnings": stored.warnings})

    async def restore(
        self, view: SnapshotView, new_id: str | None = None, out: Path | None = None, reason: str = ""
    ) -> Restored:
        new_id = new_id and _typed(new_id)
        store = await self._resources.store()
        framework = self._resources.framework(view.snapshot.target)
        return await restore(store, framework, view, new_id, out, self._resources.actor(reason))

    def _read_only(self, exact: ExactCopy) -> frozenset[str]:
        return read_only_tools(exact.instructions, listed=self._settings.read_only_tools)


def session_rows(tx: Tx, target: str, page: list[SessionInfo]) -> list[SessionRow]:
    standings = tx.turns.standings(tx.now, target, [listing.id for listing in page])
    return [_row(listing, standings[listing.id]) for listing in page]


def _row(listing: SessionInfo, standing: SessionState) -> SessionRow:
    busy = standing.turn_open or listing.busy
    return SessionRow(
        listing.id,
        Activity.BUSY if busy else Activity.WAITING if listing.waiting else Activity.IDLE,
        listing.turns,
        standing.pin.digest if standing.pin else None,
        standing.served,
        listing.active_at,
        listing.unhooked,
        listing.problem,
    )


def _typed(session_id: str) -> str:
    try:
        return check_session_id(session_id)
    except ValueError as error:
        raise InputError(f"That cannot be a session: {error}.") from None


def _with_prompt(path: Path) -> PartialInstructions:
    if (overlay := load_instructions(path)).prompt is None:
        raise InputError.at(path, None, "these instructions need a `prompt` or `prompt_file`")
    return overlay
