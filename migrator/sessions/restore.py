"""`migrator restore`: builds a new session from a snapshot's exact copy. The old session is left as it is."""

from pathlib import Path

from migrator.core.audit import Actor
from migrator.core.errors import InputError
from migrator.core.sessions import ExternalSource, Pin, restored_ids
from migrator.formats.output_file import output_file
from migrator.store import Store, Tx
from migrator.store.seals import seal_sessions
from migrator.views.sessions import RestoreResult, SnapshotView


async def restore(
    store: Store,
    source: ExternalSource | None,
    view: SnapshotView,
    new_id: str | None,
    out: Path | None,
    actor: Actor,
) -> RestoreResult:
    """Restores a snapshot as a new session of `source`, or of the built-in source if that is None.

    The copy goes to a file instead if `out` is given, or if the source cannot take it.
    """
    snapshot = view.snapshot
    why_not = source.why_not_restore(view.exact.transcript) if source else None
    if out or why_not:
        path = out or Path(f"{snapshot.id}.json")
        await _write_to_file(store, view, path, actor)
        return RestoreResult(None, path, why_not or "")
    if source is None:
        return RestoreResult(await store.write(_restore_into_store, view, new_id, actor))
    new_id = await _find_free_id(source, snapshot.session_id, new_id)
    # The pin goes first, so that the new session is never served the default. A pin with no session is harmless.
    await store.write(_pin_new_session, view, new_id)
    await source.restore(view.exact.transcript, new_id)
    await store.write(_log_restore, view, new_id, actor)
    return RestoreResult(new_id)


async def _write_to_file(store: Store, view: SnapshotView, path: Path, actor: Actor) -> None:
    """Writes the exact copy to a file, once the audit log has recorded the export."""
    snapshot = view.snapshot

    def log_export(tx: Tx) -> None:
        tx.events.add(
            tx.now, "exported", actor, f"{snapshot.id} to a file", snapshot.run_id, snapshot.session_id
        )

    with output_file(path) as write:
        await store.write(log_export)
        write([view.exact.encode()])


def _id_taken_error(session_id: str) -> InputError:
    return InputError(f"There is already a session {session_id!r}.", hint="`restore` never overwrites one.")


async def _find_free_id(source: ExternalSource, old_id: str, wanted: str | None) -> str:
    names = [wanted] if wanted else source.restored_ids(old_id)
    for name in names:
        if await source.revision(name) is None:
            return name
    raise _id_taken_error(wanted or old_id)


def _restore_into_store(tx: Tx, view: SnapshotView, wanted: str | None, actor: Actor) -> str:
    target = view.snapshot.target
    transcript = view.exact.transcript
    names = [wanted] if wanted else restored_ids(transcript.session_id)
    free_names = (name for name in names if not tx.transcripts.has(target, name))
    new_id = next(free_names, None)
    if new_id is None:
        raise _id_taken_error(wanted or "")
    record = {**transcript.record, "restored_from": view.snapshot.id, "restored_context": transcript.context}
    tx.transcripts.append(tx.now, target, new_id, transcript.history.messages, record=record)
    tx.transcript_ends.note(target, new_id, transcript.history.messages)
    _pin_new_session(tx, view, new_id)
    _log_restore(tx, view, new_id, actor)
    return new_id


def _pin_new_session(tx: Tx, view: SnapshotView, new_id: str) -> None:
    """Gives the new session the snapshot's instructions, and the attributes that the old one has now.

    Its copied turns do not count as unhooked.
    """
    exact = view.exact
    target = view.snapshot.target
    pin = Pin(tx.instructions.add(exact.instructions), handover=exact.pin.handover)
    tx.pins.add(tx.now, target, [new_id], pin)
    stored = tx.pins.get(target, new_id)
    if stored and stored.digest != pin.digest:
        raise _id_taken_error(new_id)
    for attributes in tx.attributes.many(target, [view.snapshot.session_id]).values():
        tx.attributes.set_each([(target, new_id, attributes)])
    tx.hook_turns.set_baselines(target, [(new_id, exact.transcript.history.min_app_turns)], tx.now)
    seal_sessions(tx, target, [new_id])


def _log_restore(tx: Tx, view: SnapshotView, new_id: str, actor: Actor) -> None:
    tx.events.add(tx.now, "restored", actor, f"from {view.snapshot.id}", view.snapshot.run_id, new_id)
