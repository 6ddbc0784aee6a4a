"""Finds a question that the user has already answered."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Self

from migrator.checks.rules.finding import finding, quoted
from migrator.checks.rules.prose import content_words, overlap, plain, sentences, words
from migrator.checks.rules.support import leaves
from migrator.checks.rules.topics import Topic, topics_asked, topics_given, with_kin
from migrator.core.history import Turn
from migrator.core.reports import Finding, FindingKind

_REQUEST = re.compile(
    r"\b(?:please|kindly|you) (?:\w+ )?(?:provide|tell|give|share|specify|send me|enter|state|remind)\b"
    r"|^tell me\b|\blet me know (?:wh|how|your|the)|\b(?:i|we)(?:'ll| will)? need (?:your|the|to know)\b|请(?:提供|告诉|问)",
    re.IGNORECASE,
)
# People drop the question mark, but not the order of the words.
_INTERROGATIVE = re.compile(
    r"^(?:(?:and|so|ok|okay|sure|in|on|at|for|from|to),? ){0,3}"
    r"(?:wh(?:at|ich|ere|en|om?)|how (?:many|much|long))\b(?! (?:a|an|you|i|we|it|the|your|they|means)\b)",
    re.IGNORECASE,
)
_YES_OR_NO = re.compile(
    r"(?:^|, )(?:do|does|did|is|are|would|will|shall|should|can|could|may) (?:i|you|we|it|th)", re.I
)
_OPEN = re.compile(r"\b(?:what|which)\b(?! do you (?:think|say))|^(?:and )?your\b", re.IGNORECASE)
# These invite something new, or check what was said, rather than ask for it again.
_NOT_AGAIN = re.compile(
    r"\b(?:else|other|another|different|new|instead|further|more|alternative|confirm\w*|verify|correct|right"
    r"|(?:how|what) about|help|assist)\b|其他|别的|还有|\b(?:otr[oa]|autre|ander\w*|más)\b",
    re.IGNORECASE,
)
_NO_ANSWER = re.compile(
    r"\b(?:do ?n[o']t (?:know|have|remember|recall)|not sure|no idea|forgot|can't (?:find|rem))", re.I
)
_ASKING_WORDS = content_words(
    "what what's which like want need prefer provide tell give share specify know let kindly looking remind again"
    " detail information following"
)
_ABOUT_ME = re.compile(r"\bmy [\w ]{1,40} (?:is|are)\b", re.IGNORECASE)
_KIND_OF_ID = re.compile(r"\b(\w+) (?:id|number|code|reference)\b", re.IGNORECASE)
_LONGEST_TEXT = 5_000
_MOST_QUESTIONS = 10
_TURNS_AHEAD = 1


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    topics: frozenset[Topic]
    about: frozenset[str]

    @classmethod
    def of(cls, text: str) -> Self:
        # "Is your date May 4?" offers the detail that it names, and "What of order ID X12?" has it already.
        checks = _YES_OR_NO.match(text) and not _REQUEST.search(text)
        topics = topics_asked(text)
        if checks or Topic.ID in topics:
            topics -= topics_given(text) if checks else topics_given(text) & {Topic.ID}
        return cls(text, topics, content_words(text) - _ASKING_WORDS)

    @property
    def is_open(self) -> bool:
        """Whether it asks for a detail, rather than for a yes or a no."""
        return bool(self.topics or _OPEN.search(self.text) or _REQUEST.search(self.text))

    def repeats(self, other: "Question") -> bool:
        if self.topics or other.topics:
            return bool(self.topics & other.topics)
        return overlap(self.about, other.about) >= 0.5

    def might_reword(self, other: "Question") -> bool:
        return bool(with_kin(self.topics) & other.topics) or overlap(self.about, other.about) >= 0.5


def questions_in(turn: Turn) -> list[Question]:
    asked = filter(_asks, sentences(plain(turn.reply_text[-_LONGEST_TEXT:])))
    return [Question.of(text) for text in islice(asked, _MOST_QUESTIONS)]


def _asks(sentence: str) -> bool:
    if sentence.endswith(":"):  # it only leads into a list
        return False
    marked = sentence.endswith(("?", "؟"))
    return marked or any(form.search(sentence) for form in (_REQUEST, _INTERROGATIVE, _YES_OR_NO))


def question_findings(was: Turn, now: Turn, recorded: Sequence[Turn]) -> Iterator[Finding]:
    """`recorded` is the whole recording: the user's messages answer its questions, not the candidate's."""
    asked = [
        question
        for question in questions_in(now)
        if question.is_open and not _NOT_AGAIN.search(question.text)
    ]
    if not asked:
        return
    originals = questions_in(was)
    # What the original goes on to ask is not yet answered, and the candidate only asks it sooner.
    upcoming = [question for turn in recorded[was.number :][:_TURNS_AHEAD] for question in questions_in(turn)]
    for question in asked:
        if any(map(question.might_reword, originals)) or any(map(question.repeats, upcoming)):
            continue
        # If the original asks for a detail that rules cannot place, this may be the same in other words.
        unsure = any(
            other.is_open and not other.topics and not _NOT_AGAIN.search(other.text) for other in originals
        )
        if source := _answering_turn(question, recorded[: was.number], strictly=unsure):
            description = (
                f"The reply asks {quoted(question.text)}, which the user answered in turn {source.number}."
            )
            yield finding(
                was,
                FindingKind.REPEATED_QUESTION,
                description,
                user=source.user_text,
                candidate=question.text,
            )
            return


def _answering_turn(question: Question, turns: Sequence[Turn], *, strictly: bool) -> Turn | None:
    for index, turn in enumerate(turns):
        said = plain(turn.user_text[:_LONGEST_TEXT])
        if _NO_ANSWER.search(said):
            continue
        earlier = questions_in(turns[index - 1]) if index else []
        if question.topics == {Topic.ID} and not _names_the_id(question, said, earlier):
            continue
        if any(_same_question(question, other, strictly=strictly) for other in earlier):
            return turn
        if not strictly and (_volunteered(question, said) or _passed_to_a_tool(question, said, turn)):
            return turn
    return None


def _names_the_id(question: Question, said: str, earlier: Sequence[Question]) -> bool:
    """An account number is no answer to a question about an order number."""
    kinds = content_words(" ".join(_KIND_OF_ID.findall(question.text)))
    return kinds <= content_words(said).union(*(other.about for other in earlier))


def _same_question(question: Question, other: Question, *, strictly: bool) -> bool:
    return other.is_open and (
        overlap(question.about, other.about) >= 0.6 if strictly else question.repeats(other)
    )


def _volunteered(question: Question, said: str) -> bool:
    if question.topics:
        return bool(question.topics & topics_given(said))
    # "What is your shoe size?" after "My shoe size is large."
    statements = (each for each in sentences(said) if _ABOUT_ME.search(each) and not _asks(each))
    about_the_user = question.about and "your" in words(question.text)
    return bool(about_the_user) and any(question.about <= content_words(each) for each in statements)


def _passed_to_a_tool(question: Question, said: str, turn: Turn) -> bool:
    """Whether the original agent took the answer from the user's words, for an argument of that name."""
    spoken = set(words(said))
    for field, value in (leaf for call in turn.calls for leaf in leaves(call.parsed)):
        label = field.replace("_", " ")
        named = question.about & content_words(label.rpartition(" ")[2]) or question.topics & topics_asked(
            f"which {label}"
        )
        if named and (given := words(value)) and spoken.issuperset(given):
            return True
    return False
