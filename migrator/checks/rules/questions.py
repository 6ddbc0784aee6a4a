"""Finds a question that the user has already answered."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from migrator.checks.rules.finding import make_finding, quoted
from migrator.checks.rules.prose import TooMuchToReadError, compiled, content_words, overlap
from migrator.checks.rules.text import Text
from migrator.checks.rules.topics import CHECKABLE, topics_asked, topics_given, with_related
from migrator.core.findings import Finding, FindingKind
from migrator.core.history import HistoryTurn

# People drop the question mark, but not the order of the words.
_REQUEST = re.compile(
    r"(?:please|kindly|you) (?:\w+ )?(?:provide|tell|give|share|specify|send me|enter|state|remind)\b"
    r"|let me know (?:wh(?!en)|how|your|the)|need (?:your|the|to know)\b|请(?:提供|告诉|问)"
    r"|^(?:(?:and|so|ok|okay|sure|in|on|at|for|from|to),? ){0,3}"
    r"(?:tell me|wh(?:at|ich|ere|en|om?)|how (?:many|much|long))\b(?! (?:a|an|you|i|we|it|the|your|they|means)\b)"
)
_YES_OR_NO = r"(?:do|does|did|is|are|would|will|shall|should|can|could|may) (?:i|you|we|it|th)"
# These invite something new, or check what was said, rather than ask for it again.
_NOT_AGAIN = re.compile(
    r"\b(?:else|other|another|different|new|instead|further|more|alternative|confirm\w*|verify|correct|right"
    r"|(?:how|what) about|help|assist|otr[oa]|autre|ander\w*|más)\b|其他|别的|还有"
)
_NO_ANSWER = r"\b(?:do ?n[o']t (?:know|have|remember|recall)|not sure|no idea|forgot|can't (?:find|rem))"
_MOST_QUESTIONS = 200
_KIND_OF_ID = r"(\w+) (?:id|number|code|reference)\b"
_ASKING_WORDS = content_words(
    "what which like want need prefer provide tell give share specify know let kindly looking remind again"
)


class _Question(NamedTuple):
    text: str
    topics: frozenset[str]
    about: frozenset[str]


def question_findings(
    was: HistoryTurn, old: Text, new: Text, recorded: Sequence[HistoryTurn], read: Callable[[str], Text]
) -> Iterator[Finding]:
    """Report the first question in `new` that the user has already answered in one of the `recorded` turns."""
    asked = _questions(new, every_form=False)
    if not asked:
        return
    # What the original asks here or in its next turn is not yet answered.
    originals = _questions(old)
    upcoming = [each for turn in recorded[was.number :][:1] for each in _questions(read(turn.reply_text))]
    open_topics = {topic for each in originals for topic in with_related(each.topics)}
    open_topics.update(*(each.topics for each in upcoming))
    for question in asked:
        similar = (overlap(question.about, each.about) >= 0.5 for each in originals + upcoming)
        if question.topics & open_topics or any(similar):
            continue
        # If the original asks for something that rules cannot place, this may be the same in other words.
        if not all(each.topics for each in originals) or (originals and question.about <= old.stems):
            continue
        if source := _answering_turn(question, recorded[: was.number], read):
            asks = quoted(question.text)
            description = f"The reply asks {asks}, which the user answered in turn {source.number}."
            quotes = {"user": source.user_text, "candidate": question.text}
            yield make_finding(was, FindingKind.REPEATED_QUESTION, description, **quotes)
            return


def _questions(text: Text, *, every_form: bool = True) -> list[_Question]:
    """List the sentences that ask for a detail. "Do you have a date?" counts only with `every_form`."""
    found = []
    for sentence in dict.fromkeys(text.sentences):
        lowered = sentence.lower()
        requests = _REQUEST.search(lowered)
        asks = requests or (lowered.endswith(("?", "؟")) and not compiled(_YES_OR_NO).match(lowered))
        if not (asks or every_form) or _NOT_AGAIN.search(lowered):
            continue
        topics = topics_asked(lowered) if asks or compiled(_YES_OR_NO).match(lowered) else frozenset()
        if topics or requests:
            found.append(_Question(sentence, topics, content_words(lowered) - _ASKING_WORDS))
    if len(found) > _MOST_QUESTIONS:
        why = f"A reply asks more than {_MOST_QUESTIONS} questions, which rules do not compare."
        raise TooMuchToReadError(why)
    return found


def _answering_turn(
    question: _Question, turns: Sequence[HistoryTurn], read: Callable[[str], Text]
) -> HistoryTurn | None:
    """Return the first turn in which the user gave what the question asks for."""
    for index, turn in enumerate(turns):
        said = read(turn.user_text)
        if compiled(_NO_ANSWER).search(said.lowered):
            continue
        earlier = _questions(read(turns[index - 1].reply_text)) if index else []
        if checkable := question.topics & CHECKABLE:
            # An account number is no answer to a question about an order number.
            wanted = _kinds_of_id(question.text)
            offered = _kinds_of_id(said.plain) or said.stems.union(*(each.about for each in earlier))
            answered = bool(checkable <= topics_given(said) and wanted <= offered)
        elif question.topics:
            answered = bool(question.topics & topics_given(said).union(*(each.topics for each in earlier)))
        else:
            # "What is your shoe size?" after "My shoe size is large."
            volunteered = compiled(r"\bmy ([\w ]{1,40}?) (?:is|are)\b").findall(said.lowered)
            subjects = [*map(content_words, volunteered), *(each.about for each in earlier)]
            answered = any(overlap(question.about, subject) >= 0.5 for subject in subjects)
        if answered:
            return turn
    return None


def _kinds_of_id(text: str) -> frozenset[str]:
    return content_words(" ".join(compiled(rf"\b{_KIND_OF_ID}").findall(text.lower())))
