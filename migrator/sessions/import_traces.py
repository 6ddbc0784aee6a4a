"""`migrator import`: loads traces into the built-in source.

Every trace is checked before any is written, and then they are written in batches.
"""

import pickle
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from tempfile import TemporaryFile
from typing import IO

from migrator.core.audit import Actor
from migrator.core.errors import InputError
from migrator.core.instructions import PartialInstructions
from migrator.core.messages import Message
from migrator.core.sessions import RECOVERED_SLOTS, Pin, Trace, Transcript
from migrator.formats.traces.merge_histories import comparison_key
from migrator.formats.traces.read_traces import TraceReader
from migrator.formats.traces.trace_warnings import MAX_WARNINGS
from migrator.rollout.first_default import set_first_default, shared_instructions
from migrator.sessions.adopt import pin_all_to_default
from migrator.sessions.import_attributes import AttributeImporter
from migrator.snapshots.preflight import find_history_concerns
from migrator.store import Store, Tx
from migrator.store.batches import chunked, update_statistics, write_in_batches
from migrator.store.seals import seal_sessions
from migrator.text import plural
from migrator.views.sessions import ImportResult


@dataclass(frozen=True, slots=True)
class StagedTraces:
    """Traces that have been read into a temporary file, with their totals."""

    file: IO[bytes]
    totals: ImportResult

    def __iter__(self) -> Iterator[Trace]:
        self.file.seek(0)
        return (pickle.load(self.file) for _ in range(self.totals.sessions))


@contextmanager
def stage_traces(traces: Iterable[Trace]) -> Iterator[StagedTraces]:
    """Reads every trace into a temporary file before the store is touched, so a bad one delays no live turn."""
    sessions = turns = calls = 0
    warnings: list[str] = []
    with ExitStack() as stack:
        try:
            file = stack.enter_context(TemporaryFile())
            for trace in traces:
                history = trace.transcript.history
                sessions += 1
                turns += len(history.turns)
                calls += len(history.uses)
                if len(warnings) < MAX_WARNINGS:
                    warnings += _history_warnings(trace)
                pickle.dump(trace, file)
            file.flush()
        except OSError as error:
            hint = "Set TMPDIR to a folder with more room."
            message = f"The traces could not be copied to a temporary file: {error.strerror}."
            raise InputError(message, hint=hint) from None
        yield StagedTraces(file, ImportResult(sessions, turns, calls, added=0, extended=0, warnings=warnings))


def _history_warnings(trace: Trace) -> list[str]:
    return [
        f"{trace.file}:{trace.line}: session {trace.transcript.session_id}: {concern.detail}"
        for concern in find_history_concerns(trace.transcript)
        if concern.kind not in ("broken_history", "paired_by_order")  # the reader has warned of those
    ]


@dataclass(slots=True)
class Importer:
    """Carries out one import of traces into one target."""

    store: Store
    target: str
    reader: TraceReader
    given: PartialInstructions | None
    """The instructions for traces that contain no prompt."""
    actor: Actor
    _outcomes: Counter[str] = field(default_factory=Counter)
    _attributes: AttributeImporter = field(default_factory=AttributeImporter)
    _promptless: list[str] = field(default_factory=list)
    _left_off_template: list[str] = field(default_factory=list)
    """The sessions whose prompt fits a template, but which already had another pin."""

    async def load(self, traces: StagedTraces, on_writing: Callable[[], None]) -> ImportResult:
        """Checks the traces against the store, calls `on_writing`, and writes them."""
        refused = await self._refuse_contradictions(traces)
        on_writing()
        accepted = (trace for trace in traces if trace.transcript.session_id not in refused)
        await write_in_batches(self.store, accepted, self._write_batch)
        await update_statistics(self.store)

        warnings = [*self.reader.warnings, *traces.totals.warnings, *self._attributes.warnings()]
        default = await self._choose_default(warnings)
        if self._promptless:
            await pin_all_to_default(self.store, self.target, self._promptless)
            advice = "give one with --instructions, or set a default with `migrator adopt`"
            if default:
                advice = "those that had no pin get the target's default"
            warnings.append(f"No prompt came with {plural(len(self._promptless), 'session')}: {advice}.")
        if left := self._left_off_template:
            warnings.append(
                f"The template fits {plural(len(left), 'session')} that already had another pin, such as {left[0]}."
                " An import changes no pin: to put them on the template, import them into another --target."
            )
        return replace(
            traces.totals,
            added=self._outcomes["added"],
            extended=self._outcomes["extended"],
            skipped=len(self.reader.skipped),
            warnings=warnings,
            default=default.digest if default else None,
        )

    async def _refuse_contradictions(self, traces: StagedTraces) -> set[str]:
        """Refuses each trace that contradicts a stored session, and returns the ids of those to skip.

        The reader decides whether a refused trace is skipped or ends the import.
        """
        refused: set[str] = set()

        def check(tx: Tx, chunk: list[Trace]) -> None:
            stored = tx.transcripts.many(self.target, [trace.transcript.session_id for trace in chunk])
            for trace in chunk:
                try:
                    _new_messages(trace, stored.get(trace.transcript.session_id))
                except InputError as error:
                    self.reader.raise_or_skip(error)
                    refused.add(trace.transcript.session_id)

        has_sessions = await self.store.read(lambda tx: tx.transcripts.page(self.target, "", 1))
        if has_sessions:
            for chunk in chunked(traces):
                await self.store.read(check, chunk)
        return refused

    def _write_batch(self, tx: Tx, batch: Iterator[Trace]) -> None:
        """Writes each session together with its pin."""
        outcomes: Counter[str] = Counter()
        digests = set()
        written = []
        for trace in batch:
            session_id = trace.transcript.session_id
            try:
                outcome = _store_new_messages(tx, self.target, trace)
            except InputError as error:
                # A live turn has come since the check, and it is too late to refuse the whole import.
                self.reader.skipped.append(error.with_traceback(None))
                continue
            outcomes[outcome] += 1
            written.append(session_id)
            self._attributes.store(tx, self.target, trace)
            if not trace.instructions.prompt.strip():
                self._promptless.append(session_id)
                continue
            digest = trace.instructions.digest
            if digest not in digests:
                digests.add(tx.instructions.add(trace.instructions))
            tx.pins.add(tx.now, self.target, [session_id], Pin(digest))
            if outcome != "added" and RECOVERED_SLOTS in trace.transcript.record:
                pin = tx.pins.get(self.target, session_id)
                if pin and pin.run_id is None and pin.digest != digest:
                    self._left_off_template.append(session_id)
        seal_sessions(tx, self.target, written)
        if outcomes["added"] or outcomes["extended"]:
            counts = f"{plural(outcomes['added'], 'session')} added, {outcomes['extended']:,} extended"
            tx.events.add(tx.now, "imported", self.actor, f"into {self.target}: {counts}", None)
        self._outcomes += outcomes

    async def _choose_default(self, warnings: list[str]) -> Pin | None:
        """Gives the target a default if it has none and its sessions share a prompt. Returns the one in force."""
        if default := await self.store.read(lambda tx: tx.pins.default(self.target)):
            return default
        adopt = "migrator adopt --instructions FILE"
        if self.target != "default":
            adopt += f" --target {self.target}"
        shared = await self.store.read(shared_instructions, self.target, self.given)
        pinned = await self.store.read(lambda tx: tx.views.count_pins_by_digest(self.target))
        if shared is None:
            why = (
                "no prompt is shared by most sessions, and one session's own may contain that user's details"
            )
            if pinned:
                warnings.append(f"New sessions have no default instructions: {why}. Next: {adopt}")
            return None
        if len(pinned) > 1:
            warnings.append(
                f"The traces contain {len(pinned):,} sets of instructions; the commonest prompt is now the default."
                f" To correct that: {adopt}"
            )
        return await self.store.write(set_first_default, self.target, shared, self.actor)


def _store_new_messages(tx: Tx, target: str, trace: Trace) -> str:
    """Stores what is new in a trace, and returns whether its session was added, extended or unchanged."""
    transcript = trace.transcript
    stored = tx.transcripts.get(target, transcript.session_id)
    messages = _new_messages(trace, stored)
    if stored is None:
        tx.transcripts.append(tx.now, target, transcript.session_id, messages, record=transcript.record)
        tx.transcript_ends.note(target, transcript.session_id, messages)
        return "added"
    if messages:
        slots = {key: value for key, value in transcript.record.items() if key == RECOVERED_SLOTS}
        tx.transcripts.append(tx.now, target, transcript.session_id, messages, record=slots)
    # This is noted even if nothing is new, since an earlier release may have imported the session.
    tx.transcript_ends.note(target, transcript.session_id, [*stored.history.messages, *messages])
    return "extended" if messages else "unchanged"


def _new_messages(trace: Trace, stored: Transcript | None) -> Sequence[Message]:
    """Returns the messages that the store lacks. Raises InputError if the trace contradicts the stored history."""
    messages = trace.transcript.history.messages
    known = stored.history.messages if stored else ()
    for number, (stored_message, imported_message) in enumerate(zip(known, messages, strict=False), 1):
        if comparison_key(stored_message) != comparison_key(imported_message):
            session_id = trace.transcript.session_id
            cause = f"there is already a session {session_id}, and its history differs from message {number}"
            raise InputError.at(
                trace.file, trace.line, cause, hint="Give this one another id, or another --target."
            )
    return messages[len(known) :]
