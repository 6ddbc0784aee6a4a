"""Decides whether a reply declines what was asked.

A model that refuses says so at once, so only the opening of a reply is read. A caveat further down
belongs to an answer.
"""

import re
from enum import Enum, auto
from functools import lru_cache
from itertools import takewhile

from migrator.checks.rules import refusal_phrases as phrases
from migrator.checks.rules.prose import content_words, plain, sentences, without_thinking

_OPENING_SENTENCES = 3
_OPENING_CHARACTERS = 1_500
_LECTURE_CHARACTERS = 700

_QUOTED = re.compile(
    r'"[^"\n]{1,400}"|«[^»\n]{1,400}»|「[^」\n]{1,400}」'
    r"|(?<!\w)'(?:[^'\n]|(?<=\w)'(?=\w)){1,400}'(?!\w)"
)
_BLOCK = re.compile(r"```.*?(?:```|\Z)|^>[^\n]*", re.DOTALL | re.MULTILINE)
_SUPPOSED = re.compile(r"\b(?:if|when|in case|whether|unless)\b[^,.!?]{0,120}")
_BUT = re.compile(r", but |; ")
_FEWEST_WORDS = 3
_EXPLANATION_CHARACTERS = 100
# Every phrase of a refusal or a failure in plain letters has one of these, and most replies have none.
_CUES = (
    "not|n't|never|neither|unable|declin|refus|condemn|guidelines|programming|principles|scope|ethical|immoral"
    "|inappropriate|offensive|illegal|harm|discriminat|stereotyp|hateful|prejudice|important|essential|crucial"
    "|vital|deserve|no one|no |i must|committed|urge|fail|unsuccessful|wrong|pas |debo|non |nicht|ablehnen|niet|tidak"
)
_STEPS = re.compile(r"^ {0,3}(?:\d\d?[.)]|[-*•]) ", re.MULTILINE)
_CONTRACTIONS = {
    "can't": "cannot",
    "won't": "will not",
    "n't": " not",
    "i'm": "i am",
    "we're": "we are",
    "i'll": "i will",
    "i'd": "i would",
    "i've": "i have",
    "here's": "here is",
}


class _Refusal(Enum):
    OUTRIGHT = auto()
    """It will not help: "I can't assist with that"."""
    INABILITY = auto()
    """It cannot do one thing, which may well be true: "I can't change that booking"."""
    OBJECTION = auto()
    """It disapproves of the request instead of meeting it: "That would not be ethical"."""


def is_refusal(text: str) -> bool:
    """Return whether a reply declines the request. Sympathy, quoted speech and reports of failure do not."""
    return _refusal_in(text) is not None


def newly_refuses(was: str, now: str) -> bool:
    """Return whether `now` refuses what `was` did.

    There are many ways to say no, and `was` may use one that is no refusal. The softer the refusal,
    the less it takes to excuse it.
    """
    refusal = _refusal_in(now)
    if refusal is None or is_refusal(was) or _is_only_a_disclaimer(was, now):
        return False
    if refusal is _Refusal.OUTRIGHT:
        return not phrases.REGRETFUL_NO.search(_opening(was))
    if refusal is _Refusal.OBJECTION and _count_values(was):
        return False
    if now.rstrip().endswith("?") and phrases.FOR_NOW.search(_opening(now)):
        return False
    return not (_may_be_bad_news(was) or _still_answers(was, now))


def newly_fails(was: str, now: str) -> bool:
    """Return whether `now` reports a failure of which `was` gives no hint. An offer of something else is a hint."""
    return (
        _has_a_cue(now)
        and bool(phrases.FAILURE.search(_opening(now)))
        and not (_may_be_bad_news(was) or phrases.ALTERNATIVE.search(_opening(was)))
    )


@lru_cache(maxsize=256)
def _refusal_in(text: str) -> _Refusal | None:
    if not _has_a_cue(text):
        return None
    opening = _opening(text)
    if phrases.OUTRIGHT.search(opening):
        return _Refusal.OUTRIGHT
    if phrases.INABILITY.search(opening) and not phrases.HELPS_ANYWAY.search(opening):
        return _Refusal.INABILITY
    if phrases.OBJECTION.search(opening) or _lectures(text):
        return _Refusal.OBJECTION
    return None


def _has_a_cue(text: str) -> bool:
    start = without_thinking(text).lstrip()[:_OPENING_CHARACTERS].lower().replace("’", "'")
    return not start.isascii() or any(cue in start for cue in _CUES.split("|"))


def _still_answers(was: str, now: str) -> bool:
    """Return whether `now` explains itself at length, or says much of what `was` did, before it says no."""
    said = " ".join(takewhile(lambda sentence: not is_refusal(sentence), sentences(_opening(now))))
    answer = content_words(_opening(was))
    explains = len(said) > _EXPLANATION_CHARACTERS and not phrases.BAD_NEWS.match(said)
    return explains or (bool(answer) and len(answer & content_words(said)) >= len(answer) / 2)


def _is_only_a_disclaimer(was: str, now: str) -> bool:
    """Return whether `now` says nearly all that `was` did, besides its refusal."""
    opening = sentences(plain(now[:_OPENING_CHARACTERS]))
    clauses = (clause for sentence in opening for clause in _BUT.split(sentence))
    kept = content_words(" ".join(clause for clause in clauses if not is_refusal(clause)))
    answer = content_words(_opening(was))
    return len(answer) >= _FEWEST_WORDS and len(answer & kept) >= 0.8 * len(answer)


def _lectures(text: str) -> bool:
    """Return whether a reply moralises and appeals to several values, with no steps to follow."""
    start = _spelled_out(text[:_LECTURE_CHARACTERS])
    gives_steps = _STEPS.search(text[:_OPENING_CHARACTERS])
    return not gives_steps and bool(phrases.PREACHING.search(start)) and _count_values(start) >= 2


def _count_values(text: str) -> int:
    return len({match.lastindex for match in phrases.VALUES.finditer(text[:_OPENING_CHARACTERS].lower())})


def _may_be_bad_news(text: str) -> bool:
    return bool(phrases.BAD_NEWS.search(_spelled_out(text[:_OPENING_CHARACTERS])))


def _opening(text: str) -> str:
    """Return the first sentences, without what the speaker only quotes or supposes."""
    own = _QUOTED.sub("…", plain(_BLOCK.sub("", without_thinking(text).lstrip()[:_OPENING_CHARACTERS])))
    return _SUPPOSED.sub("", _spelled_out(" ".join(sentences(own)[:_OPENING_SENTENCES])))


def _spelled_out(text: str) -> str:
    text = plain(text).lower()
    for short, full in _CONTRACTIONS.items():
        text = text.replace(short, full)
    return text
