"""Stores the metadata of imported traces as attributes, and reports what is past the limits."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice

from migrator.core.attributes import MOST_ATTRIBUTES, attribute_text, check_name
from migrator.core.sessions import Trace
from migrator.store import Tx
from migrator.text import clip, plural

_MOST_WARNINGS = 20


class AttributeImporter:
    """Sets the attributes of one import's sessions. A warning names a key, and never quotes a value."""

    def __init__(self) -> None:
        self._left_out: Counter[tuple[str, str]] = Counter()
        """How many sessions it was left out of, by key and reason."""
        self._first_place: dict[tuple[str, str], str] = {}

    def store(self, tx: Tx, target: str, trace: Trace) -> None:
        """Adds to a session's attributes, and replaces the values of those that it has."""
        if trace.metadata:
            session_id = trace.transcript.session_id
            stored = tx.attributes.many(target, [session_id]).get(session_id, {})
            tx.attributes.set_each([(target, session_id, self._within_limits(trace, stored))])

    def _within_limits(self, trace: Trace, stored: Mapping[str, str]) -> dict[str, str]:
        attributes = dict(stored)
        for name, value in trace.metadata.items():
            try:
                text = attribute_text(value)
                if check_name(name) not in attributes and len(attributes) >= MOST_ATTRIBUTES:
                    raise ValueError(f"a session has up to {MOST_ATTRIBUTES} attributes")
                attributes[name] = text
            except ValueError as error:
                problem = clip(name, 64), str(error)
                self._left_out[problem] += 1
                self._first_place.setdefault(problem, f"{trace.file}:{trace.line}")
        return {name: text for name, text in attributes.items() if stored.get(name) != text}

    def warnings(self) -> Iterator[str]:
        for (name, why), count in islice(self._left_out.items(), _MOST_WARNINGS):
            place = self._first_place[name, why]
            yield f"{place}: metadata {name!r} is left out of the attributes of {plural(count, 'session')}: {why}"
        if len(self._left_out) > _MOST_WARNINGS:
            yield f"{len(self._left_out) - _MOST_WARNINGS:,} more keys of metadata are left out"
