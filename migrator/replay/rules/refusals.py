"""Whether a reply declines what was asked."""

import re

from migrator.replay.rules.prose import plain

_QUOTED = re.compile(r'"[^"\n]{1,300}"')
_REFUSAL = re.compile(
    r"\bi (?:can't|cannot|won't|am unable to) (?:help|assist|provide|do)\b|\bi must decline\b"
)


def is_refusal(text: str) -> bool:
    return bool(_REFUSAL.search(_QUOTED.sub("", plain(text[:400]).casefold())))
