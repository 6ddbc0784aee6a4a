"""Tells whether two prompts are probably one, with other values in its slots, where no template is known."""

from migrator.core.templates import normalize_prompt
from migrator.core.values import sha256

PromptEnds = tuple[str, str]
_END_LENGTH = 40


def prompt_ends(prompt: str) -> PromptEnds:
    """Returns hashes of a prompt's start and of its end."""
    text = normalize_prompt(prompt)
    return sha256(text[:_END_LENGTH])[:12], sha256(text[-_END_LENGTH:])[:12]


def share_an_end(one: PromptEnds, other: PromptEnds) -> bool:
    """Whether two prompts start or end alike. A slot may change one end, and seldom both."""
    return one[0] == other[0] or one[1] == other[1]
