"""Tells which sorts of detail, such as a date or a name, a question asks for and a user's message gives."""

from migrator.checks.rules.facts import FactKind
from migrator.checks.rules.prose import compiled
from migrator.checks.rules.text import Text

# A question names what it wants: "which day", "your preferred day", or only "Day?".
_NAMING = (
    r"\b(?:what|what's|which|your|any|the|preferred|specific|particular)\b"
    r"(?=((?: (?!with |for |to )[\w'-]+){1,4}))|^(\w+)\?"
)
_NOUNS = {
    "date": "date dates day",
    "time": "time",
    "place": "city town country area place location address destination",
    "amount": "amount budget",
    "person": "name",
    "sort": "kind type sort category",
    "id": "id number code reference",
    "email": "email e-mail",
    "phone": "phone telephone mobile",
}
_WHEN = r"when\b(?! (?:you|i|we|it|the|they)\b(?! (?:want|plan|would|will|need)))|cuándo|quand|wann\b"
_WHEN += "|когда|什么时候|いつ|언제"
_PHRASES = {
    "date": rf"{_WHEN}|qué (?:día|fecha)|quelle date|welche[mn] tag|哪天|几号|日期",
    "time": rf"{_WHEN}|qué hora|quelle heure|wie viel uhr|几点|何時",
    "duration": r"how (?:long|many (?:minutes|hours|days|nights|weeks|months|years))|多久|几天",
    "place": r"where\b|dónde|où|wohin|где|куда|哪里|哪个城市|地址|どこ|어디",
    "count": r"how many|number of|cuánt[oa]s|combien|wie viele|сколько|(?:几|多少)[个位张人]|何[人名個枚]",
    "amount": "how much|多少钱|金额|いくら",
    "person": r"whom?\b|quién|кто|кому|谁|姓名|名字|名前",
    "id": r"n[uú]m[eé]ro de|nummer\b|[单编账]号|番号",
}
CHECKABLE = frozenset({"id", "email", "phone"})
"""These count as answered only if the message contains one, since the rules can see that."""
# One question can stand for another: "Until when?" for "How long?", and "How much?" for "How many?".
_RELATED = ({"date", "time"}, {"date", "duration"}, {"count", "amount"}, {"count", "duration"})
_GIVEN_BY = {
    "date": r"(?i)\b(?:today|tonight|tomorrow|\w+day|\d\d?(?:st|nd|rd|th) of)\b|[今明后]天|明日",
    "person": r"\b(?i:my name is|i am|i'm|this is) [A-Z]|我叫",
    "place": r"\b(?:in|at|from|to|near|around) [A-Z][a-zA-Z]",
    "id": r"\d{4}",
    "email": r"\w@\w",
}


def with_related(topics: frozenset[str]) -> frozenset[str]:
    return topics.union(*(related for related in _RELATED if related & topics))


def topics_asked(question: str) -> frozenset[str]:
    """Return the sorts of detail that a lower-case question asks for."""
    named = set(" ".join(map("".join, compiled(_NAMING).findall(question))).split())
    topics = {topic for topic, nouns in _NOUNS.items() if not named.isdisjoint(nouns.split())}
    topics |= {topic for topic, pattern in _PHRASES.items() if compiled(pattern).search(question)}
    # A phone number and a number of seats are no ids, and an email address is no place.
    if topics & {"phone", "count"}:
        topics.discard("id")
    if "email" in topics:
        topics.discard("place")
    return frozenset(topics)


def topics_given(said: Text) -> set[str]:
    given = {topic for topic, pattern in _GIVEN_BY.items() if compiled(pattern).search(said.plain)}
    for fact in said.facts:
        if fact.kind is FactKind.CONTACT and fact.readings[0].isdecimal():
            given.add("phone")
        elif fact.kind is not FactKind.ID or len(fact.readings[0]) > 4:
            given.add("count" if fact.kind is FactKind.NUMBER else fact.kind.value)
    return given
