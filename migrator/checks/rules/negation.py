"""Finds where one text denies what another affirms."""

import re
from collections.abc import Iterator

from migrator.checks.rules.prose import compiled, content_words, vocabulary, words
from migrator.checks.rules.text import Text

_NEGATIONS = vocabulary(
    """not no never cannot none neither nor isn't aren't wasn't weren't don't doesn't didn't hasn't haven't
    won't can't couldn't wouldn't shouldn't nunca não non ne pas jamais nicht kein keine keinen niet geen не нет
    нельзя لا لم لن ليس 안 못 नहीं 不 没 沒 未 无 無"""
)
_OPPOSITES = vocabulary(
    "unavailable unable unsuccessful unpaid unconfirmed ineligible invalid inactive incomplete impossible"
)
_UNSPACED_NEGATIONS = "ไม่|ません|ない"
_FILLER = vocabulary("unfortunately sorry longer indeed already successfully 了 已")
# Words that deny without a "not", or that make a denial and an affirmation mean the same.
_HEDGES = vocabulary(
    "if unless only until whether except without once fail failed fails lack lacks zero 0 hesitate worry problem forget"
)
_CLAUSE_END = re.compile(r"[,;、]| (?:-|but|and|however|although|because|so|while) ")
_ANSWER = re.compile(
    r"(?:(?P<yes>yes|yeah|yep|sí|sim|oui|ja|да|はい|是的)|no|nope|não|non|nein|нет|いいえ|不是)(?:[,.!、。]|$)"
)


def find_contradiction(was: Text, now: Text) -> tuple[str, str] | None:
    """Return a clause of each text such that one denies the other, or None."""
    old = _ANSWER.match(was.lowered)
    new = _ANSWER.match(now.lowered)
    if old and new and bool(old["yes"]) != bool(new["yes"]):
        return was.plain, now.plain
    said = was.words | now.words
    if said.isdisjoint(_NEGATIONS | _OPPOSITES) and (was.plain + now.plain).isascii():
        return None
    before = dict(_statements(was, now))
    if not before:
        return None
    after = dict(_statements(now, was))
    for (about, denies), clause in before.items():
        opposite = (about, not denies)
        if opposite in after and opposite not in before and (about, denies) not in after:
            return clause, after[opposite]
    return None


def _statements(text: Text, other: Text) -> Iterator[tuple[tuple[frozenset[str], bool], str]]:
    """Yield ((topic words, whether denied), clause) for each clause whose words `other` mostly has too."""
    for sentence in text.sentences:
        if sentence.endswith("?") or not _HEDGES.isdisjoint(words(sentence)):
            continue
        for clause in _CLAUSE_END.split(sentence):
            normalized = clause
            if not clause.isascii():
                normalized = compiled(_UNSPACED_NEGATIONS).sub(" not ", clause).replace("ます", "")
            said = set(words(normalized))
            opposites = said & _OPPOSITES
            affirmed = (said - _NEGATIONS - _FILLER - opposites) | {word[2:] for word in opposites}
            about = content_words(" ".join(affirmed))
            shared = frozenset(word for word in about if word in other.stems or word in other.lowered)
            if about and len(shared) >= 0.75 * len(about):
                yield (shared, bool(opposites or said & _NEGATIONS)), clause.strip()
