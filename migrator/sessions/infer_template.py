"""Finds the one template that the prompts of several sessions were filled from.

In doubt, text goes into a slot. A slot that is too wide still gives each session its own prompt, whereas a user's
word that stayed in the template would be sent to everyone.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import count

from migrator.core.templates import AmbiguousSlotsError, fill_slots, recover_slots, slot_names
from migrator.sessions.prompt_pieces import MOMENT, FilledPrompt, Pieces, cut_into_pieces

_MOST_WORDS_IN_A_PHRASE = 4
"""A longer value is free text, such as notes or a retrieved page, in which a few words can agree by chance."""

_WORD = re.compile(r"\w+")
_HEADING = re.compile(r"[^\W\d]\w*[\"'*]*\s*[:=>]|\n#+ \w")
_LABEL = re.compile(r"(?:^|[\n.,;(<]\s*)[-*# ]*([A-Za-z][A-Za-z_ ]{0,23})[\"'*]*[:=>]\s*[\"']?\Z")
_NAME_BEFORE = re.compile(r"(?<=[\w,:=] )(?:[A-Z\d][\w'-]* )+\Z")
_NAME_AFTER = re.compile(r"(?: [A-Z\d][\w'-]*)*")
_SENTENCE_BREAK = re.compile(r"(?s).*(?:\n|[.!?:](?: |\Z)|[>\u3002\uff1a])")
_REST_OF_SENTENCE = re.compile(r"[^\n<]*?(?:[.!?](?=\s)|\u3002|(?=[\n<])|\Z)")


def infer_template(prompts: Sequence[FilledPrompt], prefix: str = "") -> str | None:
    """Returns a template from which each prompt can be recovered in exactly one way, or None if there is none.

    A slot whose values the app gave has the app's name for it. The names of the others begin with `prefix`.
    """
    pieces = cut_into_pieces(prompts)
    _close_false_gaps(pieces, prompts)
    _merge_gaps(pieces, prompts)
    _widen_gaps(pieces, prompts)
    _merge_gaps(pieces, prompts)
    slots = ["{{" + name + "}}" for name in _name_gaps(pieces, prompts, prefix)]
    template = "".join(text + slot for text, slot in zip(pieces.shared, [*slots, ""], strict=True))
    if pieces.gaps and not _WORD.search("".join(pieces.shared)):
        return None
    return template if explains(template, prompts) else None


def explains(template: str, prompts: Iterable[FilledPrompt]) -> bool:
    """Whether each prompt is the template with its slots filled, in exactly one way."""
    for prompt in prompts:
        try:
            values = recover_slots(template, prompt.text)
        except AmbiguousSlotsError:
            return False
        if values is None or fill_slots(template, values).strip() != prompt.text:
            return False
    return True


def _given_name(gap: list[str], prompts: Sequence[FilledPrompt]) -> str | None:
    """Returns the slot for which the app gave exactly these values, if there is one."""
    for name in prompts[0].given:
        if gap == [prompt.given.get(name) for prompt in prompts]:
            return name
    return None


def _is_explained(gap: list[str], prompts: Sequence[FilledPrompt]) -> bool:
    """Whether it is known where a gap's values begin and end."""
    return _given_name(gap, prompts) is not None or all(map(MOMENT.fullmatch, gap))


def _is_free_text(gap: list[str]) -> bool:
    return any("\n" in value or len(value.split()) > _MOST_WORDS_IN_A_PHRASE for value in gap)


def _close_false_gaps(pieces: Pieces, prompts: Sequence[FilledPrompt]) -> None:
    """Puts back the words that every prompt has, and that only happen to be some session's value for a slot."""
    for index, gap in reversed(list(enumerate(pieces.gaps))):
        has_value = all(any(text and text in gap[0] for text in p.given.values()) for p in prompts)
        if len(set(gap)) == 1 and not has_value and not MOMENT.search(gap[0]):
            pieces.close(index)


def _merge_gaps(pieces: Pieces, prompts: Sequence[FilledPrompt]) -> None:
    """Merges neighbouring gaps for as long as the text between some two does not reliably separate them."""
    index = 0
    while index + 1 < len(pieces.gaps):
        if _separates(pieces.gaps[index], pieces.shared[index + 1], pieces.gaps[index + 1], prompts):
            index += 1
        else:
            pieces.merge(index)
            index = max(index - 1, 0)


def _separates(left: list[str], text: str, right: list[str], prompts: Sequence[FilledPrompt]) -> bool:
    """Whether a shared text marks the end of one gap and the start of the next, and is not shared by chance."""
    stretches = (a + text + b for a, b in zip(left, right, strict=True))
    if not text or any(stretch.find(text) != stretch.rfind(text) for stretch in stretches):
        return False
    unexplained = [gap for gap in (left, right) if not _is_explained(gap, prompts)]
    if not unexplained:
        return True
    words = len(_WORD.findall(text))
    if any(map(_is_free_text, unexplained)):
        return words > _MOST_WORDS_IN_A_PHRASE or bool(_HEADING.search(text))
    return words > 0


def _widen_gaps(pieces: Pieces, prompts: Sequence[FilledPrompt]) -> None:
    """Widens free text to whole sentences, and a name to all of its words, since two users may share a part."""
    for index, gap in enumerate(pieces.gaps):
        if _is_explained(gap, prompts):
            continue
        before, after = pieces.shared[index : index + 2]
        if _is_free_text(gap):
            start = before.removeprefix(_matched(_SENTENCE_BREAK.match(before)))
            pieces.widen(index, start, _rest_of_sentence(gap, after))
        elif all(gap):
            pieces.widen(index, _matched(_NAME_BEFORE.search(before)), _matched(_NAME_AFTER.match(after)))


def _rest_of_sentence(gap: list[str], after: str) -> str:
    if all(value.rstrip(" ").endswith(("\n", ".", "!", "?")) for value in gap if value):
        return ""
    return _matched(_REST_OF_SENTENCE.match(after))


def _matched(match: re.Match[str] | None) -> str:
    return match[0] if match else ""


def _name_gaps(pieces: Pieces, prompts: Sequence[FilledPrompt], prefix: str) -> list[str]:
    taken = {name for prompt in prompts for name in prompt.given} | slot_names("".join(pieces.shared))
    names = []
    for before, gap in zip(pieces.shared, pieces.gaps, strict=False):
        name = _given_name(gap, prompts)
        # A value that never varied, and is in several places, may be the prompt's own word in some of them.
        if name is None or (len(set(gap)) == 1 and pieces.gaps.count(gap) > 1):
            name = unused_name(prefix + _describe_gap(before, gap), taken)
        names.append(name)
    return names


def _describe_gap(before: str, gap: list[str]) -> str:
    """Returns a name for a gap: `date`, `time`, the label in front of it, or else `text`."""
    if moment := MOMENT.fullmatch(gap[0]):
        return "date" if moment["date"] else "time"
    if label := _LABEL.search(before):
        return "_".join(label[1].lower().split())
    return "text"


def unused_name(stem: str, taken: set[str]) -> str:
    """Returns `stem`, numbered if it is taken, and adds the result to `taken`."""
    numbered = (f"{stem}_{number}" for number in count(2))
    name = stem
    while name in taken:
        name = next(numbered)
    taken.add(name)
    return name
