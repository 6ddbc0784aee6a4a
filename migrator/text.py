"""Conversation text is data: these helpers keep it so when it is shown."""

import re
from difflib import SequenceMatcher

_TOKEN = re.compile(r"\w+\s*|\W\s*")
_LEAST_ALIKE = 0.35
_SURROGATE = re.compile("[\ud800-\udfff]")
# Terminal controls, and the marks that reorder the text around them.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def well_formed(text: str) -> str:
    """`text` without halves of surrogate pairs, which JSON allows and UTF-8 does not."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def storable(text: str) -> str:
    """As any database takes it. JSON needs none of this, since it escapes both."""
    return well_formed(text).replace("\0", "\ufffd")


def printable(text: str) -> str:
    """`text` with whatever a terminal would obey spelled out as an escape."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def clip(text: str, limit: int = 120) -> str:
    """`text` on one line of at most `limit` characters."""
    line = " ".join(text[: limit * 20].split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def span(seconds: float) -> str:
    """A length of time in its two largest units, such as `1h 12m`."""
    left = max(0, round(seconds))
    for unit, size, smaller, smaller_size in (
        ("d", 86400, "h", 3600),
        ("h", 3600, "m", 60),
        ("m", 60, "s", 1),
    ):
        if left >= size:
            rest = left % size // smaller_size
            return f"{left // size}{unit} {rest}{smaller}" if rest else f"{left // size}{unit}"
    return f"{left}s"


def public_url(url: str) -> str:
    """Without the user, the password and the query, which may hold one."""
    scheme, _, rest = url.partition("://")
    return url if scheme.startswith("sqlite") else f"{scheme}://{rest.rpartition('@')[2].partition('?')[0]}"


def word_changes(old: str, new: str) -> tuple[list[tuple[str, bool]], list[tuple[str, bool]]]:
    """Each text in runs, with whether the run differs. Texts with only stray words in common are left unmarked."""
    before, after = _TOKEN.findall(old), _TOKEN.findall(new)
    matcher = SequenceMatcher(None, [token.strip() for token in before], [token.strip() for token in after])
    if matcher.ratio() < _LEAST_ALIKE:
        return [(old, False)], [(new, False)]
    runs = matcher.get_opcodes()
    return (
        [("".join(before[start:end]), kind != "equal") for kind, start, end, _, _ in runs],
        [("".join(after[start:end]), kind != "equal") for kind, _, _, start, end in runs],
    )
