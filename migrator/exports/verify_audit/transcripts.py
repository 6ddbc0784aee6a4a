"""Compares the transcripts in migrator's own store with their counts, their seals and their snapshots."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from migrator.core.sessions import ServedTurn, Transcript
from migrator.core.snapshots import ExactCopy
from migrator.core.values import to_json
from migrator.exports.verify_audit.findings import MALFORMED, Findings, Gap
from migrator.exports.verify_audit.log import AuditLog
from migrator.exports.verify_audit.seals import Seals, TargetSeals
from migrator.exports.verify_audit.snapshots import ExactCopies
from migrator.store import Tx
from migrator.store.seals import chunk_hash
from migrator.store.sql import placeholders

_PAGE_SIZE = 200


class _StoredChunk(NamedTuple):
    """Messages that were added to a transcript together: by one turn, or by an import or a restore."""

    revision: int
    turn_id: str | None
    record: str
    messages: str
    fits_its_turn: bool


def verify_transcripts(
    tx: Tx, target: str, log: AuditLog, seals: Seals, copies: ExactCopies, findings: Findings
) -> None:
    """Reports each transcript of the target that is missing or was altered."""
    checker = _TranscriptChecker(tx, target, log, seals[target], copies, findings)
    query = "SELECT session_id, revision, turns FROM transcripts WHERE target = ? ORDER BY session_id"
    rows = tx.sql.rows(query, target)
    for session_id in sorted(checker.known_sessions() - {row[0] for row in rows}):
        findings.problem(f"The transcript of session {session_id!r} on target `{target}` is missing.")
    for start in range(0, len(rows), _PAGE_SIZE):
        page = rows[start : start + _PAGE_SIZE]
        session_ids = [row[0] for row in page]
        chunks = _read_chunks(tx, target, session_ids)
        transcripts = _read_transcripts(tx, target, session_ids)
        for session_id, revision, turns in page:
            subject = f"The transcript of session {session_id!r} on target `{target}`"
            with findings.reading(subject):
                if fault := checker.compare(transcripts[session_id], chunks[session_id], revision, turns):
                    findings.problem(f"{subject} {fault}.")


def verify_unsealed_prunings(log: AuditLog, findings: Findings) -> None:
    """Compares the number of emptied transcripts with the number that an earlier release pruned.

    That release did not log which ones it pruned. Call this after the transcripts of every target are verified.
    """
    emptied = log.unsealed.emptied
    pruned = log.unsealed.pruned
    if emptied > pruned:
        findings.problem(
            f"{emptied:,} transcripts have lost messages, and the audit log accounts for {pruned:,}."
        )


def _read_chunks(tx: Tx, target: str, session_ids: Sequence[str]) -> dict[str, list[_StoredChunk]]:
    query = f"""SELECT c.session_id, revision, turn_id, record, messages,
            t.target = c.target AND t.session_id = c.session_id AND t.ended_at IS NOT NULL
        FROM chunks c LEFT JOIN turns t ON t.id = turn_id
        WHERE c.target = ? AND c.session_id IN ({placeholders(len(session_ids))}) ORDER BY revision"""
    chunks = defaultdict(list)
    for session_id, *chunk in tx.sql.rows(query, target, *session_ids):
        chunks[session_id].append(_StoredChunk(*chunk))
    return chunks


def _read_transcripts(tx: Tx, target: str, session_ids: Sequence[str]) -> dict[str, Transcript]:
    """Reads these transcripts, and leaves out those that are malformed."""
    try:
        return tx.transcripts.many(target, session_ids)
    except MALFORMED:
        transcripts: dict[str, Transcript] = {}
        if len(session_ids) > 1:
            for session_id in session_ids:
                transcripts |= _read_transcripts(tx, target, [session_id])
        return transcripts


class _TranscriptChecker:
    """Works out whether each transcript of one target is as migrator wrote it."""

    def __init__(
        self, tx: Tx, target: str, log: AuditLog, seals: TargetSeals, copies: ExactCopies, findings: Findings
    ) -> None:
        self._tx = tx
        self._target = target
        self._log = log
        self._seals = seals
        self._copies = copies
        self._findings = findings

    def known_sessions(self) -> set[str]:
        """Returns the sessions that are known to have had a row in `transcripts`. migrator never removes such a row."""
        query = "SELECT session_id FROM chunks WHERE target = ? UNION SELECT session_id FROM turns WHERE target = ?"
        known = {session_id for (session_id,) in self._tx.sql.rows(query, self._target, self._target)}
        return known.union(
            self._seals.chunks, filter(self._snapshot_revisions, self._copies.ids[self._target])
        )

    def _snapshot_revisions(self, session_id: str) -> dict[str, int]:
        """Returns the revision that each snapshot copied from the built-in source, by snapshot id."""
        revisions = {}
        for snapshot_id in self._copies.ids[self._target].get(session_id, []):
            revision = self._copies.revisions[snapshot_id]
            if revision.isdigit() and len(revision) < 16:  # no other source's revision is a small number
                revisions[snapshot_id] = int(revision)
        return revisions

    def compare(
        self, transcript: Transcript, chunks: list[_StoredChunk], revision: int, turns: int
    ) -> str | None:
        """Says how a transcript differs from its counts, seals or snapshots, or returns None if it does not."""
        session_id = transcript.session_id
        # Each chunk takes the next revision, and so does a removal, which leaves none of the chunks before it.
        emptied_at = revision - len(chunks)
        expected_revisions = list(range(emptied_at + 1, revision + 1))
        if emptied_at < 0 or [chunk.revision for chunk in chunks] != expected_revisions:
            return "has lost or gained messages"
        if not self._explains_removal(session_id, emptied_at):
            return "has lost messages, and the audit log does not say why"
        if turns != len(transcript.history.turns):
            return "does not have as many turns as were recorded"
        if any(chunk.turn_id and not chunk.fits_its_turn for chunk in chunks):
            return "has messages of a turn that it never finished"

        snapshots = {
            snapshot_id: copied_at
            for snapshot_id, copied_at in self._snapshot_revisions(session_id).items()
            if copied_at >= emptied_at
        }
        copied_up_to = max(snapshots.values(), default=0)
        if fault := self._compare_imports(session_id, chunks, emptied_at, copied_up_to):
            return fault
        for snapshot_id, copied_at in snapshots.items():
            if copied_at > revision or not _contains_copy(transcript, chunks, self._exact_copy(snapshot_id)):
                return f"differs from its copy in snapshot {snapshot_id}"
        self._findings.gap(Gap.TURN, sum(chunk.revision > copied_up_to for chunk in chunks if chunk.turn_id))
        return None

    def _explains_removal(self, session_id: str, emptied_at: int) -> bool:
        """Whether a seal or the log accounts for the transcript being emptied at this revision, where 0 means never."""
        sealed = self._seals.removals.get(session_id)
        if sealed is not None or not emptied_at:
            return emptied_at == (sealed or 0)
        if (self._target, session_id) not in self._log.erased:
            if not self._log.unsealed.pruned:
                return False
            self._log.unsealed.emptied += 1
        self._findings.gap(Gap.REMOVAL)
        return True

    def _compare_imports(
        self, session_id: str, chunks: list[_StoredChunk], emptied_at: int, copied_up_to: int
    ) -> str | None:
        """Says how the messages that no turn added differ from their seals, or returns None if they do not."""
        sealed = self._seals.chunks.get(session_id, {})
        stored = {
            chunk.revision: chunk_hash(chunk.record, chunk.messages) for chunk in chunks if not chunk.turn_id
        }
        if any(stored.get(revision) != seal for revision, seal in sealed.items() if revision > emptied_at):
            return "is not as it was imported or restored"
        if unsealed := stored.keys() - sealed.keys():
            if (
                self._target not in self._log.unsealed.imported
                and session_id not in self._log.unsealed.restored
            ):
                return "has messages that no turn, import or restore added"
            if max(unsealed) > copied_up_to:
                self._findings.gap(Gap.IMPORT)
        return None

    def _exact_copy(self, snapshot_id: str) -> Transcript:
        snapshot = self._tx.snapshots.get(snapshot_id)
        assert snapshot is not None
        return ExactCopy.decode(self._tx.snapshots.exact_copy(snapshot)).transcript


def _contains_copy(transcript: Transcript, chunks: list[_StoredChunk], copy: Transcript) -> bool:
    """Whether a transcript contains what a snapshot copied from it, in the same order.

    A turn that arrives late sorts into the middle, so the copy need not be the start of it.
    """
    copied = [to_json(message.raw) for message in copy.history.messages]
    earlier = [chunk for chunk in chunks if chunk.revision <= int(copy.revision)]
    stored_by_then = Counter(to_json(raw) for chunk in earlier for raw in json.loads(chunk.messages))
    return (
        stored_by_then == Counter(copied)
        and _is_subsequence(copied, (to_json(message.raw) for message in transcript.history.messages))
        and _is_subsequence(
            map(_describe_served, copy.served_turns), map(_describe_served, transcript.served_turns)
        )
    )


def _describe_served(turn: ServedTurn) -> str:
    return to_json([turn.digest, turn.run_id, turn.context])


def _is_subsequence(items: Iterable[str], sequence: Iterable[str]) -> bool:
    rest = iter(sequence)
    return all(item in rest for item in items)  # `in` consumes the iterator up to the match
