"""The names in a reply: what is capitalised, and in any script or case, what a tool has named."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from migrator.checks.rules.calendar import CALENDAR_WORDS
from migrator.checks.rules.prose import FUNCTION_WORDS, sentences, stem, vocabulary, words
from migrator.checks.rules.support import Phrase

_CAPITALISED = r"[A-ZÀ-ÖØ-ÞΑ-ΩА-ЯЁ][^\W\d_]{1,30}+(?:['-][^\W\d_]{1,30}+)?+(?!\w)"
_RUN = re.compile(rf"(?<![\w'-]){_CAPITALISED}(?: {_CAPITALISED}){{0,7}}+")
# German capitalises every noun, so there a capital says nothing.
_GERMAN = vocabulary("der das und ist nicht sie ihre ihr ich wir wurde für eine ein sind haben")
_NOT_NAMES = FUNCTION_WORDS | CALENDAR_WORDS | vocabulary("id no not pm usd eur gbp mr mrs ms dr true false")
_LONGEST_PHRASE = 12


@dataclass(frozen=True, slots=True)
class Name:
    text: str
    words: Phrase
    after: str
    """The word before it, which hints at its role: "to", "from", "called"."""

    def within(self, others: Collection[str]) -> bool:
        return all(word in others or stem(word) in others for word in self.words)

    def abbreviates(self, other: "Name") -> bool:
        """As "NYC" does "New York", and "Rob" does "Robert"."""
        short, initials = "".join(self.words), "".join(word[0] for word in other.words)
        return (len(initials) > 1 and short.startswith(initials)) or "".join(other.words).startswith(short)


def capitalised_names(text: str) -> Iterator[Name]:
    if len(_GERMAN.intersection(words(text))) > 1:
        return
    for sentence in sentences(text):
        for run in _RUN.finditer(sentence):
            before = words(sentence[max(0, run.start() - 30) : run.start()])
            opens = not before or sentence[run.start() - 2] in ':;!?."'
            # A label or a heading is capitalised for its place, as the first word of a sentence is.
            if sentence.startswith(":", run.end()) or len(run[0]) == len(sentence):
                continue
            parts = words(run[0])[opens:]
            if kept := tuple(word.removesuffix("'s") for word in parts if word not in _NOT_NAMES):
                yield Name(run[0], kept, before[-1] if before else "")


def known_names(text: str, known: Collection[Phrase]) -> Iterator[Name]:
    """The values of tools' fields that `text` repeats, taking the longest where they overlap."""
    said = words(text)
    openers = {phrase[0] for phrase in known if phrase}
    position = 0
    while position < len(said):
        lengths = range(_LONGEST_PHRASE, 0, -1) if said[position] in openers else ()
        phrases = (tuple(said[position : position + length]) for length in lengths)
        phrase = next((phrase for phrase in phrases if phrase in known), ())
        if any(word.isalpha() and word not in _NOT_NAMES for word in phrase):
            spelled = ("" if all(len(word) == 1 for word in phrase) else " ").join(phrase)
            yield Name(spelled, phrase, said[position - 1] if position else "")
        position += len(phrase) or 1
