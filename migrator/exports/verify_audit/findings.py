"""Collects what a verification finds wrong, and what it cannot check."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum

from migrator.text import plural

# The errors that reading an edited row can raise. SQLite lets a column have a value of any type, and JSON can be
# edited into any shape.
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, RecursionError)
_NO_SEAL = "which an earlier migrator stored without a seal"


class Gap(Enum):
    """Something that cannot be verified, because the store has no second record to compare it with.

    Each value is the noun that is counted, and the sentence that the count goes into.
    """

    TURN = "turn", "The text of {} that the hook recorded and no snapshot contains."
    FIRST_PIN = "session", "Which of the target's defaults {} began on, where no run or snapshot records it."
    ROLLBACK_COPY = "snapshot", "Whether anyone replaced {} taken after a rollback, hash and all."
    RUN = "run", f"The whole runbook and the waves of {{}}, {_NO_SEAL}."
    MOVE = "move", f"The handover notes of {{}}, {_NO_SEAL}."
    CHECK = "check", f"All but the verdict and score of {{}}, {_NO_SEAL}."
    IMPORT = "session", f"The imported or restored messages of {{}}, {_NO_SEAL}."
    PIN = "session", f"The pins of {{}}, {_NO_SEAL}."
    DEFAULT = "target", f"The first default of {{}}, {_NO_SEAL}."
    REMOVAL = "transcript", f"The removal of {{}}, {_NO_SEAL}."


class Findings:
    """The problems that a verification has found so far, and the gaps that it has met."""

    def __init__(self) -> None:
        self.problems: list[str] = []
        self._gaps: Counter[Gap] = Counter()

    def problem(self, sentence: str) -> None:
        self.problems.append(sentence)

    def gap(self, gap: Gap, count: int = 1) -> None:
        self._gaps[gap] += count

    @property
    def unchecked(self) -> list[str]:
        """Returns a sentence for each kind of gap that was met."""
        sentences = []
        for gap in Gap:
            noun, sentence = gap.value
            if self._gaps[gap]:
                sentences.append(sentence.format(plural(self._gaps[gap], noun)))
        return sentences

    @contextmanager
    def reading(self, subject: str) -> Iterator[None]:
        """Reports a malformed row that the block reads as a problem, so that the rest of the store is still checked."""
        try:
            yield
        except MALFORMED:
            self.problem(f"{subject} is damaged, and could not be checked in full.")
