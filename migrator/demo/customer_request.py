"""Works out by keywords what a customer is asking the simulated model for."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Self

from migrator.core.history import History, HistoryTurn
from migrator.core.values import JsonObject
from migrator.demo.shop import PRICES


class Topic(Enum):
    """A topic is what a customer asks about. Its value is a pattern, and the first topic that matches wins."""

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
class CustomerRequest:
    """A customer request is what the customer is asking for, and how far the agent has got with it."""

    topic: Topic
    said: str
    """Everything that the customer has said since making the request."""
    agreed: bool
    declined: bool
    results: dict[str, JsonObject]
    """The results of the tools called since then, by the tool's name."""

    @classmethod
    def find_current(cls, history: History) -> Self | None:
        """Return the request that the last user message makes or continues, or None if it does neither."""
        for turn in reversed(history.turns):
            if topic := _find_topic(turn.user_text):
                return cls._from_turns(topic, history.turns[turn.number - 1 :])
            if not _answers_a_question(turn.user_text):
                break
        return None

    @classmethod
    def _from_turns(cls, topic: Topic, turns: Sequence[HistoryTurn]) -> Self:
        results = {}
        for turn in turns:
            for use in turn.uses:
                if use.result:
                    results[use.call.name] = _parse_result(use.result.text)
        is_follow_up = len(turns) > 1
        last = turns[-1].user_text
        return cls(
            topic,
            " ".join(turn.user_text for turn in turns),
            agreed=is_follow_up and bool(_YES.match(last)),
            declined=is_follow_up and bool(_NO.match(last)),
            results=results,
        )

    @property
    def order(self) -> str | None:
        return next(reversed(_ORDER.findall(self.said)), None)

    @property
    def address(self) -> str | None:
        return next(reversed(_ADDRESS.findall(self.said)), None)

    @property
    def product(self) -> str | None:
        return next((product for product in PRICES if product in self.said), None)


def _answers_a_question(text: str) -> bool:
    return bool(_ORDER.search(text) or _YES.match(text) or _NO.match(text))


def _find_topic(text: str) -> Topic | None:
    return next((topic for topic in Topic if re.search(topic.value, text, re.IGNORECASE)), None)


def _parse_result(text: str) -> JsonObject:
    """Parse a tool's result. In a replay, a call that was never recorded gets a note that is not JSON."""
    try:
        value = json.loads(text)
    except ValueError:
        value = None
    if isinstance(value, dict):
        return value
    return {"error": "there was no answer"}
