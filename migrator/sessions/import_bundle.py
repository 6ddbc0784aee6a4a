"""`migrator import BUNDLE`: stores a bundle's sessions on a staging target, in one transaction."""

from collections.abc import Sequence
from dataclasses import dataclass

from migrator.core.audit import Actor
from migrator.core.bundles import BundleContents, BundledSession
from migrator.core.errors import InputError
from migrator.core.sessions import Pin, Transcript
from migrator.core.staging import SessionAddress
from migrator.rollout.first_default import set_first_default, shared_instructions
from migrator.sessions.copy_content import CopiedContent
from migrator.store import Tx
from migrator.store.batches import chunked
from migrator.store.seals import seal_sessions
from migrator.store.tables.session_copies import COPIED, copy_detail
from migrator.store.tables.transcripts import Chunk
from migrator.text import plural
from migrator.views.sessions import ImportResult


@dataclass(frozen=True, slots=True)
class _PreparedSession:
    """A bundled session, with what could be worked out before the write lock is taken."""

    bundled: BundledSession
    record: dict[str, object]

    @property
    def id(self) -> str:
        return self.bundled.transcript.session_id


class BundleImporter:
    """Imports one bundle into one target. `is_named` says whether the operator chose that target."""

    def __init__(self, contents: BundleContents, target: str, actor: Actor, *, is_named: bool) -> None:
        self._contents = contents
        self._target = target
        self._actor = actor
        self._is_named = is_named
        self._sessions = [
            _PreparedSession(session, CopiedContent.of(session.transcript, session.attributes).record)
            for session in contents.sessions
        ]

    def write(self, tx: Tx) -> ImportResult:
        """Stores the sessions that the target lacks. Raises InputError, with nothing stored, if one contradicts it."""
        contents = self._contents
        if not self._is_named:
            self._require_no_other_sessions(tx)
        warnings = [*contents.warnings, *(f"Not imported. {why}" for why in contents.removed.values())]
        added = []
        moved = 0
        for batch in chunked(self._sessions):
            ids = [session.id for session in batch]
            stored = tx.transcripts.many(self._target, ids)
            pins = tx.pins.many(self._target, ids)
            for session in batch:
                if session.id not in stored and session.id not in pins:
                    added.append(session)
                    continue
                self._require_same_history(session.bundled.transcript, stored.get(session.id))
                pin = pins.get(session.id)
                moved += pin is None or pin.digest != session.bundled.instructions.digest
        if moved:
            warnings.append(
                f"Here already on other instructions, and left on them: {plural(moved, 'session')}."
            )
        if added:
            self._add(tx, added)

        default = tx.pins.default(self._target)
        if not default and (instructions := contents.default or shared_instructions(tx, self._target, None)):
            default = set_first_default(tx, self._target, instructions, self._actor)
        histories = [session.transcript.history for session in contents.sessions]
        return ImportResult(
            sessions=len(histories),
            user_turns=sum(len(history.turns) for history in histories),
            tool_calls=sum(len(history.uses) for history in histories),
            added=len(added),
            extended=0,
            warnings=warnings,
            default=default.digest if default else None,
        )

    def _require_no_other_sessions(self, tx: Tx) -> None:
        """Refuses a target that is in use, since `default` may be production without being marked so."""
        ids = {session.id for session in self._sessions}
        if any(info.id not in ids for info in tx.transcripts.page(self._target, "", len(ids) + 1)):
            raise InputError(
                f"Target `{self._target}` has sessions of its own, so a bundle goes there only if it is named.",
                hint="Add --target NAME.",
            )

    def _require_same_history(self, bundled: Transcript, stored: Transcript | None) -> None:
        messages = [message.raw for message in bundled.history.messages]
        known = [message.raw for message in stored.history.messages] if stored else []
        if known[: len(messages)] != messages:
            raise InputError(
                f"Target `{self._target}` already has a session {bundled.session_id}, with another history.",
                hint="Import into another --target.",
            )

    def _add(self, tx: Tx, sessions: Sequence[_PreparedSession]) -> None:
        target = self._target
        bundled = {session.id: session.bundled for session in sessions}
        tx.transcripts.append_each(
            Chunk(tx.now, target, one.id, one.bundled.transcript.history.messages, record=one.record)
            for one in sessions
        )
        for id_, one in bundled.items():
            tx.transcript_ends.note(target, id_, one.transcript.history.messages)
        for instructions in {one.instructions.digest: one.instructions for one in bundled.values()}.values():
            tx.instructions.add(instructions)
        # The pins name no run, since a rollback where the bundle was made does not reach them.
        pins = ((id_, Pin(one.instructions.digest, handover=one.handover)) for id_, one in bundled.items())
        tx.pins.add_each(tx.now, target, pins)
        tx.attributes.set_each((target, id_, one.attributes) for id_, one in bundled.items())
        app_turns = [(id_, one.transcript.history.min_app_turns) for id_, one in bundled.items()]
        tx.hook_turns.set_baselines(target, app_turns, tx.now)
        for ids in chunked(bundled):
            self._link_to_originals(tx, ids)
            seal_sessions(tx, target, ids)
        detail = (
            f"into {target}: {plural(len(sessions), 'session')} added from bundle {self._contents.digest}"
        )
        tx.events.add(tx.now, "imported", self._actor, detail, None)

    def _link_to_originals(self, tx: Tx, session_ids: Sequence[str]) -> None:
        """Records a session as a copy if its original is in this store too, so that `erase` names it."""
        origin = self._contents.origin.target
        if origin == self._target:
            return
        for session_id in tx.pins.many(origin, session_ids):
            copy = SessionAddress(self._target, session_id)
            tx.session_copies.add(copy, SessionAddress(origin, session_id))
            tx.events.add(
                tx.now, COPIED, self._actor, f"{copy_detail(origin, copy)}, by a bundle", None, session_id
            )
