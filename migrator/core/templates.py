"""Fills the `{{slot}}` placeholders of a prompt, and recovers their values from a prompt that an app has filled.

Literal text is found with ordered `str.find`. A regular expression with a group for each slot takes seconds on a
long prompt that nearly matches.
"""

import json
import re
from collections.abc import Mapping
from functools import lru_cache

_SLOT = re.compile(r"\{\{([A-Za-z_][A-Za-z0-9_]*)\}\}")
_Span = tuple[int, int]


class AmbiguousSlotsError(ValueError):
    """A prompt fits its template in more than one way. The message names slots, and never quotes their values."""


def normalize_prompt(prompt: str) -> str:
    """Removes what editors change unasked: a byte order mark, the kind of line ending, and space at either end."""
    if "\r" in prompt:  # far quicker than a `replace` that finds nothing
        prompt = prompt.replace("\r\n", "\n").replace("\r", "\n")
    return prompt.removeprefix("\ufeff").strip()


@lru_cache(maxsize=128)
def _pieces(template: str) -> tuple[str, ...]:
    """Returns a template's literal text and its slots' names, in turn. Every request asks this of the same few."""
    return tuple(_SLOT.split(normalize_prompt(template)))


def slot_names(template: str) -> frozenset[str]:
    return frozenset(_pieces(template)[1::2])


def literal_text(template: str) -> list[str]:
    """Returns the text before, between and after the slots of a template. An end that is a slot gives ""."""
    return list(_pieces(template)[::2])


def fill_slots(template: str, values: Mapping[str, object]) -> str:
    """Fills a template in one pass, so that a value is never read as a slot. A slot with no value stays as it is."""

    def fill(slot: re.Match[str]) -> str:
        value = values.get(slot[1], slot[0])
        if isinstance(value, str):
            return value
        return json.dumps(value, ensure_ascii=False)

    return _SLOT.sub(fill, template) if slot_names(template) else template


def recover_slots(template: str, prompt: str) -> dict[str, str] | None:
    """Returns the values that turn `template` into `prompt`, or None if no values do.

    Raises AmbiguousSlotsError if several sets of values do, as when a value contains the text that follows its slot.
    """
    literals = literal_text(template)
    names = _pieces(template)[1::2]
    if not names:
        return {} if normalize_prompt(prompt) == literals[0] else None
    if not "".join(literals).strip():
        return None  # a template of slots alone fits any text, and so identifies none
    text = _with_empty_ends_restored(prompt, literals)
    earliest = _earliest_spans(literals, text)
    if earliest is None:
        return None
    latest = _latest_spans(literals, text)
    if unsure := [name for name, one, other in zip(names, earliest, latest, strict=True) if one != other]:
        raise AmbiguousSlotsError(f"it is not clear where {{{{{unsure[0]}}}}} ends")
    values: dict[str, str] = {}
    for name, (start, end) in zip(names, earliest, strict=True):
        if values.setdefault(name, text[start:end]) != text[start:end]:
            return None
    return values


def fits(template: str, prompt: str) -> bool:
    """Whether some values turn `template` into `prompt`, even if it is not clear which."""
    try:
        return recover_slots(template, prompt) is not None
    except AmbiguousSlotsError:
        return True


def starts_with_template(template: str, prompt: str) -> bool:
    """Whether `prompt` fits `template`, alone or with more paragraphs after it, such as a handover note."""
    template = normalize_prompt(template)
    return bool(template) and (fits(template, prompt) or fits(template + "\n\n{{_rest}}", prompt))


def _with_empty_ends_restored(prompt: str, literals: list[str]) -> str:
    """Normalizes a prompt, and puts back the space that this strips beside an empty first or last slot."""
    text = normalize_prompt(prompt)
    after_first_slot = literals[1]
    if not literals[0] and after_first_slot not in text and text.startswith(after_first_slot.lstrip()):
        text = after_first_slot.removesuffix(after_first_slot.lstrip()) + text
    before_last_slot = literals[-2]
    if not literals[-1] and before_last_slot not in text and text.endswith(before_last_slot.rstrip()):
        text += before_last_slot.removeprefix(before_last_slot.rstrip())
    return text


def _earliest_spans(literals: list[str], text: str) -> list[_Span] | None:
    """Returns where each slot's value is if every literal is taken at its first place, or None if one has no place."""
    first, *inner, last = literals
    start = len(first)
    limit = len(text) - len(last)
    if start > limit or not text.startswith(first) or not text.endswith(last):
        return None
    spans = []
    for literal in inner:
        found = text.find(literal, start, limit)
        if found < 0:
            return None
        spans.append((start, found))
        start = found + len(literal)
    return [*spans, (start, limit)]


def _latest_spans(literals: list[str], text: str) -> list[_Span]:
    """Returns where each slot's value is if every literal is taken at its last place. The text is known to fit."""
    first, *inner, last = literals
    end = len(text) - len(last)
    spans = []
    for literal in reversed(inner):
        found = text.rfind(literal, len(first), end)
        spans.append((found + len(literal), end))
        end = found
    return [(len(first), end), *reversed(spans)]
