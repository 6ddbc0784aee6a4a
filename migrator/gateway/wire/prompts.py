"""Finds a known prompt inside the system text of a request, to which a framework may have added.

A prompt is made of whole lines, so one that is quoted inside a sentence is not found. Each template costs a few
passes over the text, however nearly it matches.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

from migrator.core.templates import AmbiguousSlotsError, fits, literal_text, recover_slots

PART_SEPARATOR = "\n\n"
_ADK_SUFFIX = '\n\nYou are an agent. Your internal name is "'
_PARAGRAPH_BREAK = re.compile(r"\n[ \t]*\n")
_LINE_BREAK = re.compile(r"\n")
_BLANK = " \t\n\ufeff"
_Span = tuple[int, int]


@dataclass(frozen=True, slots=True)
class PromptMatch:
    """Where a known prompt is in a request."""

    template: str
    """The known prompt, as it was given."""
    text: str
    """The app's prompt: the template as the app filled it, without what a framework put around it."""
    slots: dict[str, str]
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class _Template:
    text: str
    literals: tuple[str, ...]
    size: int
    """How many of its characters are not slots."""

    @property
    def has_slots(self) -> bool:
        return len(self.literals) > 1


def find_prompt(parts: Sequence[str], templates: Iterable[str]) -> PromptMatch | None:
    """Finds the template with the most text of its own. Positions count in the parts joined by `PART_SEPARATOR`.

    Raises AmbiguousSlotsError if that template fits in more than one way.
    """
    given = PART_SEPARATOR.join(parts)
    plain_parts = [part.replace("\r\n", "\n") for part in parts]
    known = sorted(map(_read_template, dict.fromkeys(templates)), key=lambda one: -one.size)
    for template in known:
        span = _locate(template, plain_parts)
        if span is None:
            continue
        start, end = _span_with_returns(span, given)
        text = given[start:end]
        if slots := recover_slots(template.text, text):
            return PromptMatch(template.text, text, slots, start, end)
        template_text, slots = _with_slots(known, text) or (template.text, {})
        return PromptMatch(template_text, text, slots, start, end)
    return None


@lru_cache(maxsize=256)
def _read_template(text: str) -> _Template:
    literals = literal_text(text)
    return _Template(text, tuple(literals), len("".join(literals).strip()))


def _with_slots(known: list[_Template], text: str) -> tuple[str, dict[str, str]] | None:
    """Returns a known template with slots that fits the text, and the slots' values.

    The best match may be a prompt that was stored with its slots already filled in, which gives no values.
    """
    for template in known:
        try:
            if template.has_slots and (slots := recover_slots(template.text, text)):
                return template.text, slots
        except AmbiguousSlotsError:
            continue
    return None


def _locate(template: _Template, parts: list[str]) -> _Span | None:
    """Returns where the template is in the joined parts, or None.

    It looks in the narrowest places first, so that a slot at either end does not take in a framework's text.
    """
    if not template.size:
        return None
    text = PART_SEPARATOR.join(parts)
    for regions in _regions(parts, text):
        found = [span for region in regions if (span := _locate_in(template, text, region))]
        if len(found) > 1:
            raise AmbiguousSlotsError("the prompt is there more than once")
        if found:
            return found[0]
    return None


def _regions(parts: list[str], text: str) -> Iterator[list[_Span]]:
    """Yields each part, and then all of them as one, which is how Pydantic AI's prompt comes."""
    each = []
    start = 0
    for part in parts:
        each.append((start, start + len(part.partition(_ADK_SUFFIX)[0])))
        start += len(part) + len(PART_SEPARATOR)
    yield each
    if each != [(0, len(text))]:
        yield [(0, len(text))]


def _locate_in(template: _Template, whole: str, region: _Span) -> _Span | None:
    text = whole[region[0] : region[1]]
    offset = region[0] + len(text) - len(text.lstrip(_BLANK))
    text = text.strip(_BLANK)
    if max(template.literals, key=len).strip() not in text:
        return None
    if template.literals == (text,):
        return offset, offset + len(text)
    span = _only_fit(template, text) if template.has_slots else _only_copy(template.literals[0], text)
    return span and (offset + span[0], offset + span[1])


def _edges(text: str, breaks: re.Pattern[str]) -> tuple[list[int], list[int]]:
    """Returns where the text of each paragraph or line starts, and where it ends."""
    starts = []
    ends = []
    position = 0
    for piece in breaks.split(text):
        if piece := piece.strip(_BLANK):
            position = text.index(piece, position)
            starts.append(position)
            position += len(piece)
            ends.append(position)
    return starts, ends


def _only_copy(literal: str, text: str) -> _Span | None:
    starts, ends = _edges(text, _LINE_BREAK)
    is_end = set(ends).__contains__
    copies = (start for start in starts if is_end(start + len(literal)) and text.startswith(literal, start))
    match list(islice(copies, 2)):
        case []:
            return None
        case [start]:
            return start, start + len(literal)
    raise AmbiguousSlotsError("the prompt is there more than once")


def _only_fit(template: _Template, text: str) -> _Span | None:
    """Returns the span of the text that fits the template. Raises AmbiguousSlotsError if several do.

    Any span but the widest lies within the one with the next start or the next end, so only those two are tried.
    """
    starts = list(islice(_possible_starts(template.literals, text), 2))
    ends = list(islice(_possible_ends(template.literals, text), 2))
    if not starts or not ends or not fits(template.text, text[starts[0] : ends[0]]):
        return None
    if starts[1:] and fits(template.text, text[starts[1] : ends[0]]):
        raise AmbiguousSlotsError("it is not clear where the prompt starts")
    if ends[1:] and fits(template.text, text[starts[0] : ends[1]]):
        raise AmbiguousSlotsError("it is not clear where the prompt ends")
    return starts[0], ends[0]


def _possible_starts(literals: Sequence[str], text: str) -> Iterable[int]:
    """Returns the positions at which the template could start in the text, first to last.

    A slot at its start may hold several lines, and several paragraphs if the slot has a line to itself.
    """
    if first := literals[0].rstrip():
        return (start for start in _edges(text, _LINE_BREAK)[0] if text.startswith(first, start))
    if literals[1].startswith("\n"):
        return [0]
    return _edges(text, _PARAGRAPH_BREAK)[0]


def _possible_ends(literals: Sequence[str], text: str) -> Iterable[int]:
    """Returns the positions at which the template could end, last to first. It mirrors `_possible_starts`."""
    if last := literals[-1].lstrip():
        return (end for end in reversed(_edges(text, _LINE_BREAK)[1]) if text.endswith(last, 0, end))
    if literals[-2].endswith("\n"):
        return [len(text)]
    return reversed(_edges(text, _PARAGRAPH_BREAK)[1])


def _span_with_returns(span: _Span, given: str) -> _Span:
    """Moves a span to where it is in the text that still has its carriage returns."""
    removed = [found.start() - count for count, found in enumerate(re.finditer("\r\n", given))]
    start, end = span
    return start + bisect_left(removed, start), end + bisect_left(removed, end)
