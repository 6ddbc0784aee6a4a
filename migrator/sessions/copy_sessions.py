"""`migrator copy`: copies a sample of one target's sessions into another, which uses the built-in source."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from migrator.core.audit import Actor
from migrator.core.instructions import Instructions
from migrator.core.messages import Message
from migrator.core.sessions import Activity, Pin, ReadResult, Source, Transcript
from migrator.core.staging import CopyResult, SessionAddress
from migrator.core.values import sha256
from migrator.rollout.first_default import default_instructions, set_first_default
from migrator.sessions.copy_content import CopiedContent, redacted
from migrator.store import Store, Tx
from migrator.store.batches import write_in_batches
from migrator.store.seals import seal_sessions
from migrator.store.tables.session_copies import COPIED, copy_detail
from migrator.views.sessions import SessionRow

_MOST_READS_AT_ONCE = 32


@dataclass(frozen=True, slots=True)
class _Original:
    """What the store has about a session that is to be copied."""

    instructions: Instructions
    handover: str
    attributes: dict[str, str]


@dataclass(frozen=True, slots=True)
class _PendingCopy:
    """A copy that is ready to be stored."""

    row: SessionRow
    pin: Pin
    content: CopiedContent
    app_turns: int


class Copier:
    """Copies sessions of `origin`, whose source is `source`, into `target`. With no `patterns`, it does not redact."""

    def __init__(
        self,
        store: Store,
        source: Source,
        origin: str,
        target: str,
        patterns: Sequence[str] | None,
        actor: Actor,
    ) -> None:
        self._store = store
        self._source = source
        self._origin = origin
        self._target = target
        self._patterns = patterns
        self._actor = actor
        self._skipped: Counter[str] = Counter()
        self._last_erasure = 0

    async def copy(self, rows: Sequence[SessionRow], sample: int) -> CopyResult:
        """Copies some of `rows`, until `sample` of them have a copy. Those that an earlier call copied count."""
        erasure = await self._store.read(lambda tx: tx.events.latest_of("erased"))
        self._last_erasure = erasure.seq if erasure else 0
        earlier = await self._store.read(lambda tx: tx.session_copies.originals(self._origin, self._target))
        already_copied = sum(row.id in earlier for row in rows)
        # The order of the hashes is a fair shuffle, and a copy that was cut short goes on with the same sessions.
        waiting = sorted((row for row in rows if row.id not in earlier), key=lambda row: sha256(row.id))
        default = await self._store.write(self._copy_default)

        copied: list[str] = []
        while waiting and (missing := sample - already_copied - len(copied)) > 0:
            size = min(missing, _MOST_READS_AT_ONCE)
            pending = await self._read(waiting[:size])
            del waiting[:size]
            for session_ids in await write_in_batches(self._store, pending, self._write_batch):
                copied += session_ids
        return CopyResult(sorted(copied), already_copied, dict(self._skipped), default)

    def _copy_default(self, tx: Tx) -> str | None:
        instructions = default_instructions(tx, self._origin)
        if instructions is None or tx.pins.default(self._target):
            return None
        return set_first_default(tx, self._target, instructions, self._actor).digest

    async def _read(self, rows: Sequence[SessionRow]) -> list[_PendingCopy]:
        session_ids = [row.id for row in rows]
        originals = await self._store.read(self._read_originals, session_ids)
        transcripts = await self._source.read_many(session_ids)
        pending = []
        for row in rows:
            transcript = transcripts.get(row.id)
            if why := _why_not_copy(row, transcript):
                self._skipped[why] += 1
            elif row.id not in originals:
                self._skipped["with no instructions"] += 1
            else:
                assert isinstance(transcript, Transcript)
                pending.append(self._prepare(row, originals[row.id], transcript))
        return pending

    def _read_originals(self, tx: Tx, session_ids: Sequence[str]) -> dict[str, _Original]:
        default = tx.pins.default(self._origin)
        pins = tx.pins.many(self._origin, session_ids)
        attributes = tx.attributes.many(self._origin, session_ids)
        return {
            session_id: _Original(
                tx.instructions.get(pin.digest), pin.handover, attributes.get(session_id, {})
            )
            for session_id in session_ids
            if (pin := pins.get(session_id, default))
        }

    def _prepare(self, row: SessionRow, original: _Original, transcript: Transcript) -> _PendingCopy:
        content = CopiedContent.of(transcript, original.attributes)
        if self._patterns is not None:
            content = redacted(content, original.instructions, self._patterns)
        # The pin names no run, since a rollback on the original's target does not reach the copy.
        pin = Pin(original.instructions.digest, handover=original.handover)
        return _PendingCopy(row, pin, content, transcript.history.min_app_turns)

    def _write_batch(self, tx: Tx, batch: Iterator[_PendingCopy]) -> list[str]:
        """Stores each copy whole, with its audit record and its seals. Returns the new ids."""
        erased = tx.session_copies.erased_since(self._last_erasure)
        copied = []
        for pending in batch:
            session_id = pending.content.session_id
            if pending.row.id in erased:
                self._skipped["erased meanwhile"] += 1
            elif tx.transcripts.has(self._target, session_id) or tx.pins.get(self._target, session_id):
                self._skipped["whose id is taken"] += 1
            else:
                self._write(tx, pending)
                copied.append(session_id)
        seal_sessions(tx, self._target, copied)
        return copied

    def _write(self, tx: Tx, pending: _PendingCopy) -> None:
        content = pending.content
        copy = SessionAddress(self._target, content.session_id)
        messages = list(map(Message.parse, content.messages))
        tx.transcripts.append(pending.row.active_at, *copy, messages, record=content.record)
        tx.transcript_ends.note(*copy, messages)
        tx.pins.add(tx.now, copy.target, [copy.id], pending.pin)
        tx.attributes.set_each([(*copy, content.attributes)])
        tx.hook_turns.set_baselines(copy.target, [(copy.id, pending.app_turns)], tx.now)
        tx.session_copies.add(copy, SessionAddress(self._origin, pending.row.id))

        form = "unredacted" if self._patterns is None else "redacted"
        tx.events.add(tx.now, "read", self._actor, f"its transcript on {self._origin}", None, pending.row.id)
        tx.events.add(
            tx.now, COPIED, self._actor, f"{copy_detail(self._origin, copy)}, {form}", None, pending.row.id
        )


def _why_not_copy(row: SessionRow, transcript: ReadResult) -> str | None:
    """Says why a session would be of no use as a copy, or returns None. Nothing would ever finish a copied half-turn."""
    if not isinstance(transcript, Transcript):
        return "that cannot be read"
    if row.activity is not Activity.IDLE or transcript.busy or transcript.waiting:
        return "in a turn, or waiting for a tool"
    if transcript.incomplete:
        return "with an incomplete history"
    if not transcript.history.turns:
        return "with no turn"
    return None


def copies_elsewhere(tx: Tx, target: str, session_ids: Sequence[str]) -> list[SessionAddress]:
    """Returns the copies of these sessions, and whatever was in turn copied or restored from those."""
    originals = [SessionAddress(target, session_id) for session_id in session_ids]
    found = list(originals)
    for session in found:  # the list grows as it is read
        restored = (SessionAddress(session.target, one) for one in tx.removals.restored_copies(*session))
        found += [one for one in (*tx.session_copies.of(session), *restored) if one not in found]
    return found[len(originals) :]
