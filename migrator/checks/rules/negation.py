"""Where one text denies what another affirms."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from migrator.checks.rules.prose import content_words, sentences

_NEGATION = re.compile(
    r"\b(?:not|no|never|cannot|none|neither|nor|\w{2,6}n't"
    r"|nunca|não|non|ne|pas|jamais|nicht|kein\w{0,2}|niet|geen|не|нет|нельзя|لا|لم|لن|ليس|안|못)\b|\bn'"
    r"|\bun(?=available|able|successful|paid|confirmed)|\bin(?=eligible|valid|active|complete)|\bim(?=possible)"
    r"|नहीं|ไม่|[不没沒未]|[无無](?=法)|ません|ない",
    re.IGNORECASE,
)
# Words that deny without a "not", or that make a denial and an affirmation mean the same.
_HEDGED = re.compile(
    r"\b(?:if|unless|only|until|whether|except|without|once|fail\w*|lacks?|zero|0|hesitate|worry|problem|forget)\b",
    re.IGNORECASE,
)
_CLAUSE_END = re.compile(r"[,;:、]| - |\b(?:but|and|however|although|because|so|while)\b", re.IGNORECASE)
_FILLER = re.compile(
    r"\b(?:unfortunately|sorry|longer|indeed|already|successfully)\b|ます|[了已]", re.IGNORECASE
)
_ANSWER = re.compile(
    r"(?:(?P<yes>yes|yeah|yep|sí|sim|oui|ja|да|はい|是的)|no|nope|não|non|nein|нет|いいえ|不是)(?:[,.!、。]|$)",
    re.IGNORECASE,
)
_MOST_CLAUSES = 200


@dataclass(frozen=True, slots=True)
class _Clause:
    text: str
    about: frozenset[str]
    denies: bool

    def matches(self, other: "_Clause") -> bool:
        """Whether the two say the same thing, apart from any negation."""
        shorter, longer = sorted((self.about, other.about), key=len)
        return shorter <= longer and len(shorter) >= 0.75 * len(longer)


def reversal(was: str, now: str) -> tuple[str, str] | None:
    """A statement from each plain text, such that one is the other denied."""
    if not (_NEGATION.search(was) or _NEGATION.search(now)):
        return None
    before, after = (list(islice(_clauses(text), _MOST_CLAUSES)) for text in (was, now))
    for old in before:
        matching = [new for new in after if new.matches(old)]
        if matching and all(new.denies != old.denies for new in matching):
            new = matching[0]
            if not any(other.denies == new.denies and other.matches(new) for other in before):
                return old.text, new.text
    return None


def opposite_answers(was: str, now: str) -> bool:
    """Whether one plain text opens with a yes and the other with a no."""
    old, new = _ANSWER.match(was), _ANSWER.match(now)
    return bool(old and new and bool(old["yes"]) != bool(new["yes"]))


def _clauses(text: str) -> Iterator[_Clause]:
    for sentence in sentences(text):
        if sentence.endswith("?") or _HEDGED.search(sentence):
            continue
        for clause in _CLAUSE_END.split(sentence):
            affirmed, negations = _NEGATION.subn(" ", clause)
            if about := content_words(_FILLER.sub(" ", affirmed)):
                yield _Clause(clause.strip(), about, negations > 0)
