"""Cuts the long parts out of a JSON text, so that texts which have a part in common can store it once.

A part that is cut out is a *piece*. What is left is a *layout*: the text with each piece's hash in its place. A text
from which nothing was cut is its own layout, and that is how earlier releases stored every snapshot.

Where the cuts fall decides only how much is shared. Wherever they fall, the pieces join up to the same text.
"""

import json
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from migrator.core.values import sha256

MARK = "\x1f"
"""Stands on both sides of a hash. JSON never contains it unescaped."""
_SHORTEST_PIECE = 512
"""A shorter part stays in the layout, since the rows that keep track of a piece take about half this."""
_LONGEST_PIECE = 16_384
_MOST_PIECES_OF_A_PART = 32
"""A huge part gets longer pieces, which keeps its layout short and the search for them quick."""
_MOST_PIECES_SOUGHT = 1000
"""Each search may read the whole text, and users' turns wait meanwhile."""
_UP_TO_A_LIST_OR_LONG_STRING = re.compile(rf'(?:[^"\[]+|"[^"\\]{{0,{_SHORTEST_PIECE}}}"|\[\])*')
_DECODER = json.JSONDecoder()


def hash_piece(piece: str) -> str:
    return sha256(piece)[:32]


def hashes_in(layout: object) -> list[str]:
    """Returns the hashes of the pieces that a stored layout names, in order. One that is not text names none."""
    if not isinstance(layout, str):
        return []
    return layout.split(MARK)[1::2]


def put_together(layout: object, pieces: Mapping[str, str]) -> str | None:
    """Returns the text that a stored layout stands for, or None if it is not text or one of its pieces is missing."""
    if not isinstance(layout, str):
        return None
    parts = layout.split(MARK)
    try:
        parts[1::2] = [pieces[hashed] for hashed in parts[1::2]]
    except KeyError:
        return None
    return "".join(parts)


def cut_up(text: str, earlier: Iterable[str]) -> tuple[str, dict[str, str]]:
    """Returns the layout of a JSON text, and its pieces by their hashes.

    `earlier` has the pieces of an earlier version of the text. Those that it still contains are used again, so a
    list that has grown adds only its new items.
    """
    unused = deque(islice(earlier, _MOST_PIECES_SOUGHT))
    layout = []
    pieces = {}
    for part in _parts(text):
        if len(part) < _SHORTEST_PIECE:
            layout.append(part)
            continue
        for piece in _cut_around(part, unused):
            if len(piece) < _SHORTEST_PIECE:
                layout.append(piece)
            else:
                hashed = hash_piece(piece)
                pieces[hashed] = piece
                layout.append(f"{MARK}{hashed}{MARK}")
    return "".join(layout), pieces


def _parts(text: str) -> Iterator[str]:
    """Splits a JSON text into its outermost lists, its long strings, and what lies between them.

    A list or string ends before its closing character, so that it is also the beginning of one that has grown.
    """
    done = 0
    position = 0
    while skipped := _UP_TO_A_LIST_OR_LONG_STRING.match(text, position):
        start = skipped.end()
        if start == len(text):
            break
        try:
            _, position = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError):  # the rest cannot be read, and stays one part
            break
        yield text[done:start]
        done = position - 1
        yield text[start:done]
    yield text[done:]


def _cut_around(part: str, unused: deque[str]) -> Iterator[str]:
    """Splits a part into those of the `unused` pieces that it contains, and new ones. It takes the former out."""
    done = 0
    for _ in range(len(unused)):
        piece = unused.popleft()
        start = part.find(piece, done)
        if start < 0:
            unused.append(piece)
            continue
        yield from _cut_evenly(part[done:start])
        yield piece
        done = start + len(piece)
    yield from _cut_evenly(part[done:])


def _cut_evenly(text: str) -> list[str]:
    """Splits a long text, so that a later change in one place leaves most of its pieces as they are."""
    size = max(_LONGEST_PIECE, len(text) // _MOST_PIECES_OF_A_PART + 1)
    return [text[start : start + size] for start in range(0, len(text), size)]
