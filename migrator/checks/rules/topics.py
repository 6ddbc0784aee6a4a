"""The sorts of detail that any agent asks for, and how to tell that a user has given one."""

import re
from enum import Enum, auto

from migrator.checks.rules.facts import Kind, facts_in
from migrator.checks.rules.names import capitalised_names


class Topic(Enum):
    DATE = auto()
    TIME = auto()
    DURATION = auto()
    PLACE = auto()
    COUNT = auto()
    AMOUNT = auto()
    PERSON = auto()
    SORT = auto()
    ID = auto()
    EMAIL = auto()
    PHONE = auto()


def _naming(nouns: str) -> str:
    """A question that names what it wants: "which day", "your preferred day", or only "Day?"."""
    opener = "what|what's|which|your|any|the|preferred|specific|particular"
    return rf"\b(?:{opener})(?: (?!with |for |to )[\w'-]+){{0,3}} (?:{nouns})\b|^(?:{nouns})\?"


_WHEN = (
    r"\bwhen\b(?! (?:you|i|we|it|the|they)\b(?! (?:want|plan|would|will|need)))",
    r"\b(?:cuándo|quand|wann|quando|когда)\b|什么时候|いつ|언제",
)
# English first, then other languages.
_ASKS = {
    Topic.DATE: (
        *_WHEN,
        _naming("dates?|day"),
        r"\b(?:qué (?:día|fecha)|quelle date|welche[mn] tag)|哪天|几号|日期",
    ),
    Topic.TIME: (*_WHEN, _naming("time"), r"\b(?:qué hora|quelle heure|wie viel uhr)|几点|何時"),
    Topic.DURATION: (r"\bhow (?:long|many (?:minutes|hours|days|nights|weeks|months|years))\b", "多久|几天"),
    Topic.PLACE: (
        r"\bwhere\b",
        _naming("city|town|country|area|place|location|(?<!mail )address|destination"),
        r"\b(?:dónde|où|wo|wohin|onde|где|куда)\b|哪里|哪个城市|地址|どこ|어디",
    ),
    Topic.COUNT: (
        r"\b(?:how many|number of)\b",
        r"\b(?:cuánt[oa]s|combien|wie viele|quant[oa]s|сколько)\b|(?:几|多少)[个位张人]|何[人名個枚]",
    ),
    Topic.AMOUNT: (r"\bhow much\b", _naming("amount|budget"), "多少钱|金额|いくら"),
    Topic.PERSON: (r"\bwhom?\b", _naming("name"), r"\b(?:quién|wer|wem|кто|кому)\b|谁|姓名|名字|名前"),
    Topic.SORT: (_naming("kind|type|sort|category"),),
    Topic.ID: (
        _naming("id|(?<!phone )(?<!the )(?<!what )number(?! of)|code|reference"),
        r"\bn[uú]m[eé]ro de|nummer\b|[单编账]号|番号",
    ),
    Topic.EMAIL: (_naming("e-?mail"), "邮箱"),
    Topic.PHONE: (_naming("phone|telephone|mobile"), "电话|手机号"),
}
_PATTERNS = {topic: re.compile("|".join(forms), re.IGNORECASE) for topic, forms in _ASKS.items()}
# One question can stand for another: "Until when?" for "How long?", and "How much?" for "How many?".
_KIN = (
    {Topic.DATE, Topic.TIME},
    {Topic.DATE, Topic.DURATION},
    {Topic.COUNT, Topic.AMOUNT},
    {Topic.COUNT, Topic.DURATION},
)
_GIVES = {
    Kind.DATE: Topic.DATE,
    Kind.WEEKDAY: Topic.DATE,
    Kind.TIME: Topic.TIME,
    Kind.DURATION: Topic.DURATION,
    Kind.AMOUNT: Topic.AMOUNT,
    Kind.ID: Topic.ID,
}
_RELATIVE_DAY = re.compile(
    r"\b(?:today|tonight|tomorrow|\d\d?(?:st|nd|rd|th) of)\b|[今明后]天|明日", re.IGNORECASE
)
_OWN_NAME = re.compile(r"\b(?i:my name is|i am|i'm|this is) [A-Z]|我叫")
_BEFORE_A_PLACE = ("in", "at", "from", "to", "near", "around")


def with_kin(topics: frozenset[Topic]) -> frozenset[Topic]:
    return topics.union(*(kin for kin in _KIN if kin & topics))


def topics_asked(question: str) -> frozenset[Topic]:
    return frozenset(topic for topic, pattern in _PATTERNS.items() if pattern.search(question))


def topics_given(said: str) -> set[Topic]:
    given = set()
    for fact in facts_in(said):
        if fact.kind is Kind.CONTACT:
            given.add(Topic.EMAIL if "@" in fact.text else Topic.PHONE)
        elif fact.kind is Kind.NUMBER and fact.text.isdecimal() and len(fact.text) >= 4:
            given.add(Topic.ID)
        elif fact.kind is Kind.NUMBER:
            given.add(Topic.COUNT)
        elif fact.kind in _GIVES:
            given.add(_GIVES[fact.kind])
    if _RELATIVE_DAY.search(said):
        given.add(Topic.DATE)
    if _OWN_NAME.search(said):
        given.add(Topic.PERSON)
    if any(name.after in _BEFORE_A_PLACE for name in capitalised_names(said)):
        given.add(Topic.PLACE)
    return given
