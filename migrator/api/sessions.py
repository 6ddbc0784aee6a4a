"""Lists, shows and adopts the sessions of one target, and takes and restores their snapshots."""

import time
from collections.abc import AsyncIterator, Iterable
from pathlib import Path

from migrator.api.instructions import load_with_prompt
from migrator.api.resources import Resources
from migrator.api.search import SessionSearch, search_without_store
from migrator.api.session_rows import NO_STATE, session_row, session_rows
from migrator.core.attributes import Conditions, first_unmet
from migrator.core.check_policy import SnapshotPolicy
from migrator.core.errors import ConflictError, InputError, StoreMissingError, UnreadableError
from migrator.core.instructions import Instructions, read_only_tools
from migrator.core.search.query import SessionQuery
from migrator.core.sessions import (
    ExternalSource,
    SessionReader,
    Transcript,
    check_session_id,
)
from migrator.core.snapshots import ExactCopy, MigrationContext, Snapshot, SnapshotPurpose, Validation
from migrator.rollout.plan.filter_mistakes import require_known_attributes
from migrator.sessions import adopt as adopting
from migrator.sessions.restore import restore
from migrator.sessions.timeline import build_timeline, read_timeline
from migrator.snapshots.capture import SnapshotRequest, capture
from migrator.snapshots.preflight import find_history_concerns
from migrator.snapshots.validation import validate
from migrator.store import Tx
from migrator.store.batches import chunked
from migrator.views.instruction_names import name_instructions
from migrator.views.sessions import (
    AdoptResult,
    RestoreResult,
    SessionRow,
    SessionView,
    SnapshotView,
)
from migrator.views.timelines import Timeline

_RUNS_THAT_NAME = 20


class Sessions:
    """The operations on one target's sessions and their snapshots."""

    def __init__(self, resources: Resources, target: str) -> None:
        self.target = target
        self._settings = resources.config.target(target)
        self._resources = resources

    async def adopt(self, instructions: Path | Instructions) -> AdoptResult:
        """Sets the first default, or corrects one that no run has used, and pins the sessions that have no pin.

        Turns that the hook has not seen so far no longer count as unhooked.
        """
        config = self._resources.config
        given = load_with_prompt(config, instructions) if isinstance(instructions, Path) else instructions
        began = time.monotonic()
        external = self._resources.external_source(self.target)
        # An external source is read first, so that one which cannot be read leaves no new store behind.
        asks = {}
        if external:
            asks = {info.id: info.min_app_turns async for page in external.pages() for info in page}
        store = await self._resources.store(create=True)
        listed = list(asks)
        if not external:
            listed = [row.id async for page in self.pages() for row in page]
        adopted = await adopting.adopt(store, self.target, given, listed, self._resources.actor())
        read_at = await store.read(lambda tx: tx.now - (time.monotonic() - began))
        await adopting.set_baselines(store, self.target, asks, read_at)
        return adopted

    async def _source_without_store(self) -> ExternalSource | None:
        """Returns the external source if there is no store yet, and None if there is a store.

        It lets an operator look at an app's sessions before anything is set up.
        """
        try:
            await self._resources.store()
        except StoreMissingError:
            if external := self._resources.external_source(self.target):
                return external
            raise
        return None

    async def pages(self) -> AsyncIterator[list[SessionRow]]:
        """Yields the target's sessions, a page at a time."""
        if external := await self._source_without_store():
            async for page in external.pages():
                yield [session_row(info, NO_STATE, {}) for info in page]
            return
        context = await self._resources.context(self.target)
        async for page in context.source.pages():
            yield await context.store.read(session_rows, self.target, page)

    async def list_all(self, where: Conditions | None = None) -> list[SessionRow]:
        """Returns the target's sessions, or those that have one of the values of each attribute in `where`."""
        if not where:
            return [row async for page in self.pages() for row in page]
        await self._resources.read(require_known_attributes, self.target, where, "`--where`")
        return [row async for page in self.pages() for row in page if not first_unmet(where, row.attributes)]

    async def search(self, query: SessionQuery) -> tuple[list[SessionRow], list[str]]:
        """Returns the sessions that match, and the ids of those that could not be read to find out."""
        if query.phrase is None and query.period is None:
            return await self.list_all(query.where), []
        if query.where:
            await self._resources.read(require_known_attributes, self.target, query.where, "`--where`")
        if external := await self._source_without_store():
            return await search_without_store(external, query)
        search = SessionSearch(self._resources, self._resources, self.target)
        result = await search.find_all(query)
        rows = [row for page in chunked(result.ids) for row in await search.rows(page)]
        return rows, result.unreadable

    async def update_search_index(self, seconds: float) -> None:
        """Indexes the sessions that have changed, for about `seconds`, so that the next search reads fewer."""
        await SessionSearch(self._resources, self._resources, self.target).update_index(seconds)

    async def timeline(self, transcript: Transcript) -> Timeline:
        """Returns what each turn of a session was served, with the session's moves and rollbacks in between."""
        if await self._source_without_store():
            return build_timeline(transcript, [], [])
        is_external = self._settings.source != "builtin"
        return await self._resources.read(read_timeline, self.target, transcript, is_external=is_external)

    async def instruction_names(self, digests: Iterable[str | None]) -> dict[str, str]:
        """Maps digests to the names, such as `v2`, that the target's latest runs give them, if any do."""
        wanted = set(filter(None, digests))
        if not wanted:
            return {}
        return await self._resources.read(_read_instruction_names, self.target, wanted)

    async def show(self, session_id: str) -> SessionView:
        """Returns a session's transcript and instructions, and notes in the audit log that it was read."""
        if external := await self._source_without_store():
            transcript = await self._read_transcript(external, _checked_id(session_id))
            return SessionView(transcript, NO_STATE, None)
        context = await self._resources.context(self.target)
        # As for any snapshot, the session's state is read before its transcript.
        state = await context.store.read(
            lambda tx: tx.turns.session_state(tx.now, self.target, _checked_id(session_id))
        )
        transcript = await self._read_transcript(context.source, session_id)
        instructions = None
        if pin := state.pin:
            instructions = await context.store.read(lambda tx: tx.instructions.get(pin.digest))
        await self._resources.note_reading(f"its transcript on {self.target}", session_id)
        attributes = await context.store.read(lambda tx: tx.attributes.many(self.target, [session_id]))
        return SessionView(transcript, state, instructions, attributes.get(session_id, {}))

    async def _read_transcript(self, source: SessionReader, session_id: str) -> Transcript:
        try:
            transcript = await source.read(session_id)
        except UnreadableError as error:
            raise UnreadableError(f"Session {session_id!r} cannot be read: {error}.") from None
        if transcript is None:
            hint = "List them with `migrator sessions`."
            raise InputError(f"Target `{self.target}` has no session {session_id!r}.", hint=hint)
        return transcript

    async def take_snapshot(self, session_id: str, reason: str = "") -> SnapshotView:
        """Captures, validates and stores a snapshot outside any run. The session does not change."""
        last_seq, _ = await self._resources.read(lambda tx: tx.events.head())
        session = await self.show(session_id)
        actor = self._resources.actor(reason)
        state = session.state
        if state.pin is None or session.instructions is None:
            hint = "Run `migrator adopt --instructions FILE` first."
            raise InputError(f"Session {session_id!r} has no instructions yet.", hint=hint)
        exact = ExactCopy(session.instructions, state.pin, state.turns_begun, session.transcript)
        migration_context = MigrationContext(
            reason=actor.reason or "taken by hand",
            target_version=exact.pin.digest[:12],
            operator_id=actor.name,
        )
        warnings = [concern.detail for concern in find_history_concerns(session.transcript)]
        request = SnapshotRequest(
            self.target,
            SnapshotPurpose.MANUAL,
            migration_context,
            self._read_only_tools(exact),
            warnings=warnings,
        )
        analyst = self._resources.models.live("analyst") if self._resources.models.has_analyst else None
        snapshot, content = await capture(exact, request, analyst)

        def store_snapshot(tx: Tx) -> None:
            if tx.removals.was_erased_after(last_seq, self.target, session_id):
                raise ConflictError(
                    f"Session {session_id!r} was erased meanwhile, so no snapshot was stored."
                )
            tx.snapshots.add(snapshot, content)
            tx.events.add(tx.now, "snapshot", actor, snapshot.log_line, None, session_id)

        store = await self._resources.store()
        await store.write(store_snapshot)
        return SnapshotView(snapshot, exact, content.summary, content.raw_output)

    async def snapshots(self, session_id: str) -> list[Snapshot]:
        """Returns a session's snapshots, newest first."""
        return await self._resources.read(
            lambda tx: tx.snapshots.of_session(self.target, _checked_id(session_id))
        )

    async def snapshot_to_restore(self, session_id: str) -> Snapshot:
        """Returns the snapshot that a restore would use. Raises an error that says why, if there is none or it is gone."""
        snapshot = _choose_snapshot(await self.snapshots(session_id), session_id, None)
        await self._resources.read(lambda tx: tx.snapshots.content(snapshot))
        return snapshot

    async def snapshot(self, session_id: str, snapshot_id: str | None = None) -> SnapshotView:
        """Returns one snapshot with its content: the one named, or else the newest.

        Snapshots taken after a rollback do not count as the newest, since they contain what was undone.
        """
        snapshot = _choose_snapshot(await self.snapshots(session_id), session_id, snapshot_id)
        content = await self._resources.read(lambda tx: tx.snapshots.content(snapshot))
        await self._resources.note_reading(f"snapshot {snapshot.id}", session_id)
        return SnapshotView(snapshot, ExactCopy.decode(content.exact), content.summary, content.raw_output)

    async def validate_snapshot(self, view: SnapshotView) -> Validation:
        """Validates a stored snapshot again, with the thresholds of the run that took it."""
        stored = view.snapshot.validation
        run_id = view.snapshot.run_id
        if view.summary is None and not stored.valid:
            return stored
        policy = SnapshotPolicy()
        if run_id:
            policy = await self._resources.read(lambda tx: tx.runs.get(run_id).runbook.snapshot)
        history = view.exact.transcript.history
        fresh = validate(view.summary, history, policy, self._read_only_tools(view.exact), stored.scoring)
        return fresh.model_copy(update={"warnings": stored.warnings})

    async def restore(
        self, view: SnapshotView, new_id: str | None = None, out: Path | None = None, reason: str = ""
    ) -> RestoreResult:
        """Builds a new session from a snapshot's exact copy, or writes that copy to a file."""
        if new_id:
            new_id = _checked_id(new_id)
        store = await self._resources.store()
        external = self._resources.external_source(view.snapshot.target)
        return await restore(store, external, view, new_id, out, self._resources.actor(reason))

    def _read_only_tools(self, exact: ExactCopy) -> frozenset[str]:
        return read_only_tools(exact.instructions, listed=self._settings.read_only_tools)


def _read_instruction_names(tx: Tx, target: str, digests: set[str]) -> dict[str, str]:
    migrations = [run.migration for run in tx.runs.newest_first(target, _RUNS_THAT_NAME) if run.readable]
    if not migrations:
        return {}
    stored = digests.intersection(tx.instructions.digests())
    return name_instructions({digest: tx.instructions.get(digest) for digest in stored}, migrations)


def _choose_snapshot(newest_first: list[Snapshot], session_id: str, snapshot_id: str | None) -> Snapshot:
    if snapshot_id:
        matching = [snapshot for snapshot in newest_first if snapshot.id == snapshot_id]
        missing = f"Session {session_id!r} has no snapshot {snapshot_id}."
    else:
        matching = [snapshot for snapshot in newest_first if snapshot.purpose is not SnapshotPurpose.ROLLBACK]
        missing = f"Session {session_id!r} has no snapshot."
    if not matching:
        hint = "List them with `migrator snapshot list`, or make one with `migrator snapshot take`."
        raise InputError(missing, hint=hint)
    return matching[0]


def _checked_id(session_id: str) -> str:
    """Returns a session id that an operator typed. Raises InputError if no session could have it."""
    try:
        return check_session_id(session_id)
    except ValueError as error:
        raise InputError(f"That cannot be a session: {error}.") from None
