"""Makes untrusted text safe to store and show, and formats counts, durations and URLs for people."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import pairwise

_TOKEN = re.compile(r"\w+\s*|\W\s*")
_MIN_SIMILARITY = 0.35
_SECONDS_PER_UNIT = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_SURROGATE = re.compile("[\ud800-\udfff]")
# Terminal controls, and the marks that reorder the text around them.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def well_formed(text: str) -> str:
    """Replaces halves of surrogate pairs, which JSON allows and UTF-8 does not."""
    if text.isascii():
        return text
    return _SURROGATE.sub("\ufffd", text)


def storable(text: str) -> str:
    """Replaces NULs and halves of surrogate pairs, which a database may refuse.

    JSON escapes both, so needs none of this.
    """
    return well_formed(text).replace("\0", "\ufffd")


def printable(text: str) -> str:
    """Spells out control characters as escapes, so that a terminal shows them and does not obey them."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def clip(text: str, limit: int = 120) -> str:
    """Puts `text` on one line, and shortens it to at most `limit` characters."""
    line = " ".join(text[: limit * 20].split())  # the slice spares splitting all of a huge text
    if len(line) <= limit:
        return line
    return line[: limit - 1].rstrip() + "…"


def plural(count: int, noun: str) -> str:
    """Returns a count with its noun, such as `1 session` or `2,000 sessions`."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def first_few(items: Sequence[str], limit: int = 3) -> str:
    """Lists the first `limit` items and counts the rest, such as `a, b, c and 4 more`."""
    text = ", ".join(items[:limit])
    if len(items) > limit:
        text += f" and {len(items) - limit:,} more"
    return text


def format_duration(seconds: float) -> str:
    """Formats a duration in its two largest units, such as `1h 12m`."""
    total = max(0, round(seconds))
    for (unit, size), (smaller_unit, smaller_size) in pairwise(_SECONDS_PER_UNIT.items()):
        if total < size:
            continue
        count, remainder = divmod(total, size)
        if remainder < smaller_size:
            return f"{count}{unit}"
        return f"{count}{unit} {remainder // smaller_size}{smaller_unit}"
    return f"{total}s"


def public_url(url: str) -> str:
    """Returns a URL that is safe to show: without its user, its password, and its query, which may contain one."""
    scheme, _, rest = url.partition("://")
    if scheme.startswith("sqlite"):
        return url
    after_credentials = rest.rpartition("@")[2]
    host_and_path = after_credentials.partition("?")[0]
    return f"{scheme}://{host_and_path}"


def word_changes(old: str, new: str) -> tuple[list[tuple[str, bool]], list[tuple[str, bool]]]:
    """Splits both texts into pieces for a word diff, and says of each piece whether it differs from the other text.

    If the texts have only a few stray words in common, each comes back as one piece that is not marked.
    """
    old_tokens = _TOKEN.findall(old)
    new_tokens = _TOKEN.findall(new)
    matcher = SequenceMatcher(None, list(map(str.strip, old_tokens)), list(map(str.strip, new_tokens)))
    if matcher.ratio() < _MIN_SIMILARITY:
        return [(old, False)], [(new, False)]
    old_pieces = []
    new_pieces = []
    for opcode, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        differs = opcode != "equal"
        old_pieces.append(("".join(old_tokens[old_start:old_end]), differs))
        new_pieces.append(("".join(new_tokens[new_start:new_end]), differs))
    return old_pieces, new_pieces
