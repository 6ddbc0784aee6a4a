"""Searches the transcripts of the built-in source, and stores the signatures that make that quick."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from migrator.core.messages import Message
from migrator.core.search.phrases import Phrase
from migrator.core.search.signatures import SignatureTest, sign
from migrator.store.sql import TableBase, placeholders

_WITH_CURRENT_SIGNATURE = """transcripts t LEFT JOIN search_index i
    ON i.target = t.target AND i.session_id = t.session_id AND i.revision = t.revision"""


class SignedSession(NamedTuple):
    """The signature of one revision of a session's transcript."""

    session_id: str
    revision: int
    signature: str


class SearchIndex(TableBase):
    """Finds the sessions that contain a phrase. The index only spares reading, so a result never depends on it."""

    def containing(self, target: str, session_ids: Sequence[str], phrase: Phrase) -> set[str]:
        """Returns those of the sessions that contain the phrase. It reads each that no current signature rules out."""
        test = SignatureTest(phrase)
        query = f"""SELECT t.session_id, i.signature FROM {_WITH_CURRENT_SIGNATURE}
            WHERE t.target = ? AND t.session_id IN ({placeholders(len(session_ids))})"""
        rows = self.sql.rows(query, target, *session_ids)
        candidates = [session_id for session_id, signature in rows if not signature or test.admits(signature)]
        chunks = self._chunks(target, candidates, phrase.longest_ascii_word)
        return {session_id for session_id, bodies in chunks.items() if phrase.is_in(_messages(bodies))}

    def _chunks(self, target: str, session_ids: Sequence[str], word: str = "") -> dict[str, list[str]]:
        """Returns each session's chunks as they are stored, without those that cannot contain an ASCII `word`.

        Stored JSON is ASCII, so a chunk has the word itself, or else an escaped character that may fold to part of it.
        """
        query = f"""SELECT session_id, messages FROM chunks
            WHERE target = ? AND session_id IN ({placeholders(len(session_ids))})"""
        values = [target, *session_ids]
        if word:
            query += " AND (lower(messages) LIKE ? OR messages LIKE ? ESCAPE '!')"
            values += [f"%{word}%", "%\\u%"]
        chunks = defaultdict(list)
        for session_id, body in self.sql.rows(query, *values):
            chunks[session_id].append(body)
        return chunks

    def sign_next(self, target: str, after: str, limit: int) -> list[SignedSession]:
        """Works out the signatures of the next sessions after the id `after` that have no current one. It only reads."""
        query = f"""SELECT t.session_id, t.revision FROM {_WITH_CURRENT_SIGNATURE}
            WHERE t.target = ? AND t.session_id > ? AND i.revision IS NULL ORDER BY t.session_id LIMIT ?"""
        revisions: dict[str, int] = dict(self.sql.rows(query, target, after, limit))
        chunks = self._chunks(target, list(revisions))
        return [
            SignedSession(session_id, revision, sign(_messages(chunks[session_id])))
            for session_id, revision in revisions.items()
        ]

    def save(self, target: str, sessions: Iterable[SignedSession]) -> None:
        """Stores the signatures, but not that of a session which has changed since: it may have been erased."""
        self.sql.run_many(
            """INSERT INTO search_index (target, session_id, revision, signature)
            SELECT target, session_id, revision, ? FROM transcripts WHERE target = ? AND session_id = ? AND revision = ?
            ON CONFLICT (target, session_id) DO UPDATE SET revision = excluded.revision, signature = excluded.signature""",
            ((one.signature, target, one.session_id, one.revision) for one in sessions),
        )


def _messages(bodies: Iterable[str]) -> Iterator[Message]:
    for body in bodies:
        yield from map(Message.parse, json.loads(body))
