"""Sorts the reasons that APIs give for the end of a reply."""

import re
from typing import Literal

Finish = Literal["stop", "cut_off", "refusal"]

_FINISHED = re.compile(
    r"|null|none|normal|done|finish(ed)?|completed?|end(_?turn)?|eos(_token)?|stop(ped|_sequence|_word)?"
    r"|(tool|function)_?(calls?|use)"
)
_FILTERED = re.compile(r"filter|refusal|safety|prohibited|blocklist|spii|guardrail|sensitive")
_UNFINISHED = re.compile(r"recitation|malformed|unexpected|language|other|max_tokens")


def read_finish(reason: object, upstream_reason: object = None) -> Finish:
    """Say how a reply ended. A reason that is not known to be a normal end counts as cut off, so it cannot pass.

    A gateway may report a normal end, and give the model's own `upstream_reason` beside it.
    """
    given = str(reason or "").lower()
    both = f"{given} {upstream_reason or ''}".lower()
    if _UNFINISHED.search(both):
        return "cut_off"
    if _FILTERED.search(both):
        return "refusal"
    if _FINISHED.fullmatch(given):
        return "stop"
    return "cut_off"
