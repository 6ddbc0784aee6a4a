"""Sums up a conversation's words in a few bytes, from which a search can tell that a phrase is not in it.

A signature is a Bloom filter of the short pieces of each word. A phrase that is in the text has all of its pieces
there, so a signature never rules out a match. It admits a few texts that do not match, so each is then read.

Signatures are stored. A change to how text is folded, cut or hashed needs a schema file that empties `search_index`.
"""

import re
from base64 import b64encode
from binascii import a2b_base64
from collections.abc import Iterable
from functools import lru_cache
from zlib import crc32

from migrator.core.messages import Message
from migrator.core.search.phrases import Phrase, searchable_texts

_WORD = re.compile(r"\w{2,}")
_PIECES = (
    re.compile(r"(?=(\w{3}))"),
    re.compile(r"(?=(\d{4}))"),  # a long conversation has most runs of three digits
    re.compile("(?=([\u2e80-\U0003ffff]{2}))"),  # a CJK word often has only two characters
)
_LONGEST_CACHED_WORD = 40


def _hash_pieces(word: str) -> frozenset[int]:
    return frozenset(crc32(piece.encode()) for pattern in _PIECES for piece in pattern.findall(word))


_hash_pieces_of_short_word = lru_cache(maxsize=16_384)(_hash_pieces)


def _hashes(folded: str) -> set[int]:
    hashes: set[int] = set()
    for word in set(_WORD.findall(folded)):
        if len(word) <= _LONGEST_CACHED_WORD:
            hashes |= _hash_pieces_of_short_word(word)
        else:
            hashes |= _hash_pieces(word)
    return hashes


def sign(messages: Iterable[Message]) -> str:
    """Returns the signature of a conversation. It has a byte for each distinct piece, so about one bit in eight is set."""
    hashes = _hashes(" ".join(searchable_texts(messages)))
    bits = bytearray(len(hashes) + 1)
    for hashed in hashes:
        bits[(hashed >> 3) % len(bits)] |= 1 << (hashed & 7)
    return b64encode(bits).decode()


class SignatureTest:
    """Tests signatures for one phrase."""

    def __init__(self, phrase: Phrase) -> None:
        self._places = [(hashed >> 3, 1 << (hashed & 7)) for hashed in _hashes(phrase.folded)]

    def admits(self, signature: str) -> bool:
        """Whether the conversation with this signature may contain the phrase."""
        bits = a2b_base64(signature)
        for byte, bit in self._places:  # noqa: SIM110 - this runs for every session, and `all` takes twice as long
            if not bits[byte % len(bits)] & bit:
                return False
        return True
