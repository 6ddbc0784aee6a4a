"""Loads traces into the built-in source: all of them, or none."""

import pickle
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from tempfile import TemporaryFile

from migrator.app.reading import MOST_WARNINGS, TraceReader
from migrator.core.errors import InputError
from migrator.core.runs import Actor
from migrator.core.sessions import Pin, Trace
from migrator.core.text import plural
from migrator.core.views import Imported
from migrator.formats.traces.joining import likeness
from migrator.snapshot.preflight import history_concerns
from migrator.store import Tx
from migrator.store.seals import seal_default, seal_sessions


@contextmanager
def staged(traces: Iterable[Trace]) -> Iterator[tuple[Iterator[Trace], Imported]]:
    """Reads every trace before the store is touched, so that a bad one costs live traffic nothing."""
    sessions = turns = calls = 0
    warnings: list[str] = []
    with ExitStack() as stack:
        try:
            stage = stack.enter_context(TemporaryFile())
            for trace in traces:
                session_id, history = trace.transcript.session_id, trace.transcript.history
                sessions, turns, calls = sessions + 1, turns + len(history.turns), calls + len(history.uses)
                if len(warnings) < MOST_WARNINGS:
                    concerns = history_concerns(trace.transcript)
                    warnings += (
                        f"{trace.file}:{trace.line}: session {session_id}: {c.detail}" for c in concerns
                    )
                pickle.dump(trace, stage)
            stage.seek(0)
        except OSError as error:
            hint = "Set TMPDIR to a folder with more room."
            raise InputError(f"The traces could not be staged: {error.strerror}.", hint=hint) from None
        yield (pickle.load(stage) for _ in range(sessions)), Imported(sessions, turns, calls, 0, 0, warnings)


def load(
    tx: Tx, target: str, traces: Iterator[Trace], seen: Imported, reader: TraceReader, actor: Actor
) -> Imported:
    outcomes: Counter[str] = Counter()
    digests: Counter[str] = Counter()
    promptless = []
    session_ids = []
    for trace in traces:
        try:
            outcomes[_store(tx, target, trace)] += 1
        except InputError as error:
            reader.refuse(error)
            continue
        session_ids.append(trace.transcript.session_id)
        if not trace.instructions.prompt.strip():
            promptless.append(trace.transcript.session_id)
            continue
        digest = trace.instructions.digest
        if digest not in digests:
            tx.instructions.add(trace.instructions)
        digests[digest] += 1
        tx.pins.add(tx.now, target, [trace.transcript.session_id], Pin(digest))

    tx.sql.analyse()
    warnings = [*reader.warnings, *seen.warnings]
    if digests and tx.pins.default(target) is None:
        [(commonest, _)] = digests.most_common(1)
        tx.pins.set_default(target, commonest, None)
        seal_default(tx, target, commonest)
        if len(digests) > 1:
            warnings.append(
                f"The traces hold {len(digests)} sets of instructions; the commonest is now the default."
            )
    if promptless:
        default = tx.pins.default(target)
        if default:
            tx.pins.add(tx.now, target, promptless, default)
        then = (
            "the default serves those with no pin"
            if default
            else "give one with --instructions, or `adopt` one"
        )
        warnings.append(f"No prompt came with {plural(len(promptless), 'session')}: {then}.")
    seal_sessions(tx, target, session_ids)
    if outcomes["added"] or outcomes["extended"]:
        detail = (
            f"into {target}: {plural(outcomes['added'], 'session')} added, {outcomes['extended']:,} extended"
        )
        tx.events.add(tx.now, "imported", actor, detail, None)
    return replace(
        seen,
        added=outcomes["added"],
        extended=outcomes["extended"],
        skipped=len(reader.skipped),
        warnings=warnings,
    )


def _store(tx: Tx, target: str, trace: Trace) -> str:
    """A stored history is never replaced: a trace may only repeat it or carry it on."""
    transcript = trace.transcript
    session_id, messages = transcript.session_id, transcript.history.messages
    if (stored := tx.transcripts.get(target, session_id)) is None:
        tx.transcripts.append(tx.now, target, session_id, messages, record=transcript.record)
        return "added"
    known = stored.history.messages
    for number, (ours, theirs) in enumerate(zip(known, messages, strict=False), 1):
        if likeness(ours) != likeness(theirs):
            cause = f"there is already a session {session_id}, and its history differs from message {number}"
            raise InputError.at(
                trace.file, trace.line, cause, hint="Give this one another id, or another --target."
            )
    if len(messages) <= len(known):
        return "unchanged"
    tx.transcripts.append(tx.now, target, session_id, messages[len(known) :])
    return "extended"
