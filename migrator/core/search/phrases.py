"""Finds a phrase in a conversation, as a person would type it: in any case, and with any spacing."""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

from migrator.core.errors import InputError
from migrator.core.messages import Message
from migrator.core.values import to_json

LONGEST_PHRASE = 1000

# Models write typographic dashes and quotes, which nobody types. The dot is what is left over from folding `İ`.
_AS_TYPED = str.maketrans(
    {
        **dict.fromkeys("\u2010\u2012\u2013\u2014\u2212", "-"),
        **dict.fromkeys("\u2018\u2019", "'"),
        **dict.fromkeys("\u201c\u201d", '"'),
        **dict.fromkeys("\u00ad\u200b\ufeff\u0307"),
        "\u0131": "i",
    }
)
_JSON_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/nrt])+')
_NUMBER_SIGN = re.compile(r"^#(?=\w)")
_ASCII_WORD = re.compile("[a-z0-9]+")


def fold(text: str) -> str:
    """Returns the form in which texts are compared."""
    if not text.isascii():
        folded = unicodedata.normalize("NFKC", text).casefold().translate(_AS_TYPED)
        text = unicodedata.normalize("NFC", folded)
    return " ".join(text.casefold().split())


def searchable_texts(messages: Iterable[Message]) -> Iterator[str]:
    """Yields, folded, all that was said in the messages, and their tool calls and results."""
    for message in messages:
        yield fold(message.text)
        if message.refusal:
            yield fold(message.refusal)
        of_tools = [f"{call.name}({call.arguments})" for call in message.calls]
        of_tools += map(to_json, message.hosted_actions)
        yield from map(fold, of_tools)
        if message.role == "tool":
            of_tools.append(message.text)
        yield from (fold(_unescape(text)) for text in of_tools if "\\" in text)


def _unescape(text: str) -> str:
    """Replaces JSON's escapes with their characters. A tool's arguments and results are usually JSON."""
    return _JSON_ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), text)


@dataclass(frozen=True, slots=True)
class Phrase:
    """The text that is searched for. It matches anywhere in a message, also inside a word, and has no syntax."""

    folded: str

    @classmethod
    def of(cls, typed: str) -> Self:
        """Reads a phrase. The `#` before an order number is dropped, since tools are given the number without it."""
        if len(typed) > LONGEST_PHRASE:
            raise InputError(f"The text to search for has at most {LONGEST_PHRASE:,} characters.")
        folded = _NUMBER_SIGN.sub("", fold(typed))
        if not folded:
            raise InputError("The text to search for is blank.")
        return cls(folded)

    @property
    def longest_ascii_word(self) -> str:
        """Returns its longest run of plain letters and digits, or "" if it has none."""
        return max(_ASCII_WORD.findall(self.folded), key=len, default="")

    def is_in(self, messages: Iterable[Message]) -> bool:
        return any(self.folded in text for text in searchable_texts(messages))
