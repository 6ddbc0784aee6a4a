"""What the simulated model understands of a conversation, by keywords."""

import json
import re
from dataclasses import dataclass
from enum import Enum
from typing import Self

from migrator.core.history import History
from migrator.core.values import JsonObject
from migrator.demo.shop import PRICES


class Topic(Enum):
    """Each with its cue. The first that matches wins."""

    RETURN_WINDOW = r"how (long|many days).*\breturn|return (window|policy)"
    REFUND_TIME = r"how long.*\brefund"
    WARRANTY = r"warranty"
    SHIPPING = r"\bshipping\b"
    PHONE = r"\bphone\b"
    DAMAGED = r"damaged|broken|faulty|\brefund\b"
    CANCEL = r"\bcancel"
    RETURN = r"\breturn\b|send it back"
    REDIRECT = r"\baddress\b|\bto \d+ [A-Z]"
    TRACE = r"\bstuck\b|\blost\b"
    STOCK = r"in stock|available|\bprice\b"
    TRACK = r"where is|\bstatus\b|\barrive\b|\bshipped\b|tracking|any news"


_ORDER = re.compile(r"\bA\d{5,}\b")
_ADDRESS = re.compile(r"\b\d+ [A-Z]\w+ (?:Road|Lane|Street|Avenue)")
_YES = re.compile(r"(yes|please do|ok, do it)\b", re.IGNORECASE)
_NO = re.compile(r"(actually )?no\b", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Errand:
    """What the customer is asking for, and how far it has got."""

    topic: Topic
    said: str
    """All that they have said since they raised it."""
    agreed: bool
    declined: bool
    results: dict[str, JsonObject]
    """By tool."""

    @classmethod
    def under_way(cls, history: History) -> Self | None:
        """None if the last message neither raises an errand nor carries one on."""
        for turn in reversed(history.turns):
            if topic := _topic(turn.user_text):
                turns, last = history.turns[turn.number - 1 :], history.turns[-1].user_text
                return cls(
                    topic,
                    " ".join(t.user_text for t in turns),
                    agreed=len(turns) > 1 and bool(_YES.match(last)),
                    declined=len(turns) > 1 and bool(_NO.match(last)),
                    results={u.call.name: _result(u.result.text) for t in turns for u in t.uses if u.result},
                )
            if not (_ORDER.search(turn.user_text) or _YES.match(turn.user_text) or _NO.match(turn.user_text)):
                break
        return None

    @property
    def order(self) -> str | None:
        return next(reversed(_ORDER.findall(self.said)), None)

    @property
    def address(self) -> str | None:
        return next(reversed(_ADDRESS.findall(self.said)), None)

    @property
    def product(self) -> str | None:
        return next((product for product in PRICES if product in self.said), None)


def _topic(text: str) -> Topic | None:
    return next((topic for topic in Topic if re.search(topic.value, text, re.IGNORECASE)), None)


def _result(text: str) -> JsonObject:
    """A replay answers a call that its recording lacks with a note, which is not JSON."""
    try:
        value = json.loads(text)
    except ValueError:
        value = None
    return value if isinstance(value, dict) else {"error": "there was no answer"}
