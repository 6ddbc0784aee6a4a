"""Builds a new session from a snapshot's exact copy. The old session is left as it is."""

from pathlib import Path

from migrator.core.errors import InputError
from migrator.core.runs import Actor
from migrator.core.sessions import ExternalSource, Pin, restored_ids
from migrator.formats.output_file import output_file
from migrator.store import Store, Tx
from migrator.store.seals import seal_sessions
from migrator.views.sessions import Restored, SnapshotView


async def restore(
    store: Store,
    framework: ExternalSource | None,
    view: SnapshotView,
    new_id: str | None,
    out: Path | None,
    actor: Actor,
) -> Restored:
    snapshot = view.snapshot
    why = framework.why_not_restore(view.exact.transcript) if framework else None
    if out or why:
        path = out or Path(f"{snapshot.id}.json")
        with output_file(path) as write:
            detail = f"{snapshot.id} to a file"
            await store.write(
                lambda tx: tx.events.add(
                    tx.now, "exported", actor, detail, snapshot.run_id, snapshot.session_id
                )
            )
            write([view.exact.encode()])
        return Restored(None, path, why or "")
    if framework is None:
        return Restored(await store.write(_into_the_store, view, new_id, actor))
    new_id = await _free_id(framework, snapshot.session_id, new_id)
    # The pin goes first, so that the new session is never served the default. One with no session harms nothing.
    await store.write(_pin, view, new_id)
    await framework.restore(view.exact.transcript, new_id)
    await store.write(_log, view, new_id, actor)
    return Restored(new_id)


def _taken(session_id: str) -> InputError:
    return InputError(f"There is already a session {session_id!r}.", hint="`restore` never overwrites one.")


async def _free_id(framework: ExternalSource, old_id: str, wanted: str | None) -> str:
    for name in [wanted] if wanted else framework.restored_ids(old_id):
        if await framework.revision(name) is None:
            return name
    raise _taken(wanted or old_id)


def _into_the_store(tx: Tx, view: SnapshotView, wanted: str | None, actor: Actor) -> str:
    target, transcript = view.snapshot.target, view.exact.transcript
    names = [wanted] if wanted else restored_ids(transcript.session_id)
    if (new_id := next((name for name in names if not tx.transcripts.has(target, name)), None)) is None:
        raise _taken(wanted or "")
    record = {**transcript.record, "restored_from": view.snapshot.id, "restored_context": transcript.context}
    tx.transcripts.append(tx.now, target, new_id, transcript.history.messages, record=record)
    _pin(tx, view, new_id)
    _log(tx, view, new_id, actor)
    return new_id


def _pin(tx: Tx, view: SnapshotView, new_id: str) -> None:
    exact, target = view.exact, view.snapshot.target
    pin = Pin(tx.instructions.add(exact.instructions), handover=exact.pin.handover)
    tx.pins.add(tx.now, target, [new_id], pin)
    if (held := tx.pins.get(target, new_id)) and held.digest != pin.digest:
        raise _taken(new_id)
    tx.hook_turns.set_baselines(target, [(new_id, exact.transcript.history.asks)], tx.now)
    seal_sessions(tx, target, [new_id])


def _log(tx: Tx, view: SnapshotView, new_id: str, actor: Actor) -> None:
    tx.events.add(tx.now, "restored", actor, f"from {view.snapshot.id}", view.snapshot.run_id, new_id)
