"""Loads traces into the built-in source: all of them, or none."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from migrator.core.errors import InputError
from migrator.core.instructions import Overlay
from migrator.core.runs import Actor
from migrator.core.sessions import Pin, Trace
from migrator.core.text import plural
from migrator.core.views import Imported
from migrator.formats.traces import read_traces
from migrator.snapshot.preflight import history_concerns
from migrator.store import Tx

_MOST_WARNINGS = 100


def traces_in(paths: Sequence[Path], overlay: Overlay | None) -> Iterator[Trace]:
    """`overlay` serves the traces that hold no prompt."""
    for trace in (trace for path in paths for trace in read_traces(path)):
        lacking = overlay and not trace.instructions.prompt.strip()
        yield replace(trace, instructions=overlay.over(trace.instructions)) if overlay and lacking else trace


def look_over(paths: Sequence[Path]) -> Imported:
    """Reads every line before the store is touched, so that a bad one costs live traffic nothing."""
    sessions = turns = calls = 0
    warnings: list[str] = []
    for trace in traces_in(paths, None):
        session_id, history = trace.transcript.session_id, trace.transcript.history
        sessions, turns, calls = sessions + 1, turns + len(history.turns), calls + len(history.uses)
        if len(warnings) < _MOST_WARNINGS:
            concerns = history_concerns(session_id, history)
            warnings += (f"{trace.file}:{trace.line}: session {session_id}: {c.detail}" for c in concerns)
    return Imported(sessions, turns, calls, 0, 0, warnings)


def load(tx: Tx, target: str, traces: Iterator[Trace], seen: Imported, actor: Actor) -> Imported:
    outcomes: Counter[str] = Counter()
    digests: Counter[str] = Counter()
    promptless = []
    for trace in traces:
        outcomes[_store(tx, target, trace)] += 1
        if not trace.instructions.prompt.strip():
            promptless.append(trace.transcript.session_id)
            continue
        digest = trace.instructions.digest
        if digest not in digests:
            tx.instructions.add(trace.instructions)
        digests[digest] += 1
        tx.pins.add(tx.now, target, [trace.transcript.session_id], Pin(digest))

    warnings = list(seen.warnings)
    if digests and tx.pins.default(target) is None:
        [(commonest, _)] = digests.most_common(1)
        tx.pins.set_default(target, commonest, None)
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
    if outcomes["added"] or outcomes["extended"]:
        detail = (
            f"into {target}: {plural(outcomes['added'], 'session')} added, {outcomes['extended']:,} extended"
        )
        tx.events.add(tx.now, "imported", actor, detail, None)
    return replace(seen, added=outcomes["added"], extended=outcomes["extended"], warnings=warnings)


def _store(tx: Tx, target: str, trace: Trace) -> str:
    """A stored history is never replaced: a trace may only repeat it or carry it on."""
    transcript = trace.transcript
    session_id, messages = transcript.session_id, transcript.history.messages
    if (stored := tx.transcripts.get(target, session_id)) is None:
        tx.transcripts.append(tx.now, target, session_id, messages, record=transcript.record)
        return "added"
    known = stored.history.messages
    for number, (ours, theirs) in enumerate(zip(known, messages, strict=False), 1):
        if ours != theirs:
            cause = f"there is already a session {session_id}, and its history differs from message {number}"
            raise InputError.at(
                trace.file, trace.line, cause, hint="Give this one another id, or another --target."
            )
    if len(messages) <= len(known):
        return "unchanged"
    tx.transcripts.append(tx.now, target, session_id, messages[len(known) :])
    return "extended"
