"""Which encoding a file was saved in."""

import codecs

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)

NOT_TEXT = "this is not UTF-8 or UTF-16 text; save it as UTF-8"


def encoding_of(head: bytes) -> str:
    """By the byte-order mark, or by where the zero bytes fall. Anything else must be UTF-8: we do not guess."""
    for mark, name in _MARKS:
        if head.startswith(mark):
            return name
    if len(head) >= 2 and head[:2].count(0) == 1:
        return "utf-16-be" if head[0] == 0 else "utf-16-le"
    return "utf-8-sig"
