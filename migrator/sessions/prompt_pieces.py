"""Lines up the prompts of several sessions, to find the text that they share and the gaps in which they differ."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import NamedTuple

_WEEKDAY = r"(?:(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|Mon|Tue|Wed|Thu|Fri|Sat|Sun)"
_MONTH = (
    r"(?:January|February|March|April|May|June|July|August|September|October|November|December"
    r"|(?:Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec)\.?)"
)
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_DATE = (
    rf"(?:{_WEEKDAY},? )?(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d"
    rf"|{_DAY} (?:of )?{_MONTH}(?:,? \d{{4}})?|{_MONTH} \d{{4}}|{_MONTH} +{_DAY}(?:,? \d{{4}})?)"
    rf"(?: \({_WEEKDAY}\))?|(?<=oday is ){_WEEKDAY}"
)
_TIME = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?(?:[+-]\d\d:?\d\d)?)?(?: ?[AaPp][Mm])?(?:Z| UTC| GMT)?"
MOMENT = re.compile(rf"(?<!\w)(?:(?P<date>{_DATE})(?:(?:T|,? | at ){_TIME})?|{_TIME})(?!\w)")
"""A date, a time of day, or both."""

_TOKEN = re.compile(r"\w+(?:['@.+/-]\w+)*|\W")


@dataclass(frozen=True, slots=True)
class FilledPrompt:
    """A prompt as one session had it, with the text of each slot whose value the app gave."""

    text: str
    given: dict[str, str]


@dataclass(slots=True)
class Pieces:
    """Several prompts, cut into shared texts and the gaps between them. There is one gap fewer than there are texts."""

    shared: list[str]
    gaps: list[list[str]]
    """What each prompt has in each gap."""

    def merge(self, index: int) -> None:
        """Makes one gap of a gap, the next one, and the text between them."""
        between = self.shared.pop(index + 1)
        following = self.gaps.pop(index + 1)
        self.gaps[index] = [a + between + b for a, b in zip(self.gaps[index], following, strict=True)]

    def close(self, index: int) -> None:
        """Turns a gap that is the same in every prompt into shared text."""
        self.shared[index] += self.gaps.pop(index)[0] + self.shared.pop(index + 1)

    def widen(self, index: int, before: str, after: str) -> None:
        """Moves the end of the text before a gap, and the start of the text after it, into the gap."""
        self.shared[index] = self.shared[index].removesuffix(before)
        self.shared[index + 1] = self.shared[index + 1].removeprefix(after)
        self.gaps[index] = [before + value + after for value in self.gaps[index]]


class _Token(NamedTuple):
    key: str
    """What it is compared by: its text, or for a value, the kind of value that it is."""
    start: int
    end: int
    is_value: bool = False


def cut_into_pieces(prompts: Sequence[FilledPrompt]) -> Pieces:
    """Finds the words that all the prompts have in the same order. Dates, times and given values are never among them."""
    tokens = [list(_tokenize(prompt)) for prompt in prompts]
    first = tokens[0]
    counterparts = [_counterparts(first, other) for other in tokens]
    pieces = Pieces([""], [])
    ends = [0] * len(prompts)

    def add_gap(starts: list[int]) -> None:
        gap = [prompt.text[end:start] for prompt, end, start in zip(prompts, ends, starts, strict=True)]
        if any(gap):
            pieces.gaps.append(gap)
            pieces.shared.append("")

    for index, token in enumerate(first):
        if token.is_value or not all(index in found for found in counterparts):
            continue
        add_gap([found[index].start for found in counterparts])
        pieces.shared[-1] += token.key
        ends = [found[index].end for found in counterparts]
    add_gap([len(prompt.text) for prompt in prompts])
    return pieces


def _tokenize(prompt: FilledPrompt) -> Iterator[_Token]:
    """Yields a token for each value, and for each word and other character around the values."""
    position = 0
    for value in sorted(_find_values(prompt), key=lambda token: (token.start, -token.end)):
        if value.start >= position:
            yield from _words(prompt.text, position, value.start)
            yield value
            position = value.end
    yield from _words(prompt.text, position, len(prompt.text))


def _words(text: str, start: int, end: int) -> Iterator[_Token]:
    return (_Token(match[0], *match.span()) for match in _TOKEN.finditer(text, start, end))


def _find_values(prompt: FilledPrompt) -> Iterator[_Token]:
    for name, value in prompt.given.items():
        if value.strip():
            # The guards are ASCII, since a script without spaces has letters right beside a value.
            for match in re.finditer(rf"(?<!\w){re.escape(value)}(?!\w)", prompt.text, re.ASCII):
                yield _Token(f"slot {name}", *match.span(), is_value=True)
    for match in MOMENT.finditer(prompt.text):
        yield _Token("a moment", *match.span(), is_value=True)


def _counterparts(first: list[_Token], other: list[_Token]) -> dict[int, _Token]:
    """Returns the token of `other` that matches each token of `first`, by its index, if there is one."""
    first_keys = [token.key for token in first]
    other_keys = [token.key for token in other]
    # Most of a prompt is in its common start and end, which are far quicker to compare than the middle.
    head = _common_length(first_keys, other_keys)
    tail = _common_length(first_keys[head:][::-1], other_keys[head:][::-1])
    matcher = SequenceMatcher(
        None, first_keys[head : len(first) - tail], other_keys[head : len(other) - tail]
    )
    middle = [(head + a, head + b, size) for a, b, size in matcher.get_matching_blocks()]
    blocks = [(0, 0, head), *middle, (len(first) - tail, len(other) - tail, tail)]
    return {a + offset: other[b + offset] for a, b, size in blocks for offset in range(size)}


def _common_length(first: list[str], other: list[str]) -> int:
    differing = (index for index, (a, b) in enumerate(zip(first, other, strict=False)) if a != b)
    return next(differing, min(len(first), len(other)))
