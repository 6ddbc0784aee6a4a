"""How the arguments of two calls to one tool differ."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from migrator.checks.rules.changes import Reply, changes
from migrator.checks.rules.negation import reversal
from migrator.checks.rules.prose import UNSPACED, vocabulary, words
from migrator.checks.rules.support import Support
from migrator.core.messages import ToolCall
from migrator.core.text import well_formed

_EXACT_FIELDS = vocabulary(
    """name names title subject address street city location destination recipient id key token password
    path url file email command cmd code script sql query pattern"""
)
_PROSE_FIELDS = vocabulary(
    """body comment comments content description details explanation feedback instructions justification
    memo message note notes reason summary text thought"""
)
_CODE = re.compile(r"[={}<>|\\]|\w\(|\s--?[a-z]|\b(?:SELECT|UPDATE|DELETE|INSERT|DROP)\b")
_A_FILE = re.compile(r"(?:path|file|file_?name)$", re.IGNORECASE)
_FILE_CONTENT = vocabulary("content contents text body")
_UNSPACED = re.compile(f"[{UNSPACED}]")
_ABSENT = object()


@dataclass(frozen=True, slots=True)
class Difference:
    field: str
    was: object
    now: object
    verbatim: bool = False

    @property
    def only_reworded(self) -> bool:
        """Whether both are free text, and rules find no fact in which they differ."""
        if self.verbatim or not (isinstance(self.was, str) and isinstance(self.now, str)):
            return False
        if not (_is_prose(self.field, self.was) and _is_prose(self.field, self.now)):
            return False
        was, now = Reply(self.was), Reply(self.now)
        return not (changes(was, now, Support(self.was)) or reversal(was.text, now.text))

    def quote(self, value: object) -> str:
        shown = "(not given)" if value is _ABSENT else json.dumps(value, ensure_ascii=False)
        return well_formed(f"{self.field}={shown}")


def differences(was: ToolCall, now: ToolCall) -> Iterator[Difference]:
    """Each innermost value that differs. It does not recurse, as a model can nest JSON to any depth."""
    stack = [("arguments", was.parsed, now.parsed)]
    names_a_file = isinstance(given := stack[0][1], dict) and any(map(_A_FILE.search, given))
    while stack:
        field, old, new = stack.pop()
        if isinstance(old, dict) and isinstance(new, dict):
            stack.extend((key, old.get(key, _ABSENT), new.get(key, _ABSENT)) for key in reversed(old | new))
        elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
            stack.extend((field, *items) for items in zip(reversed(old), reversed(new), strict=True))
        elif old is not new and old != new:
            yield Difference(well_formed(field), old, new, names_a_file and field in _FILE_CONTENT)


def _is_prose(field: str, value: str) -> bool:
    """In doubt it is not: a changed title that passed as a rewording would be a wrong write unseen."""
    label = words(re.sub("(?<=[a-z])(?=[A-Z])", " ", field))
    if _CODE.search(value) or _EXACT_FIELDS.intersection(label[-1:]):
        return False
    parts = value.split()
    length = len(parts) + len(_UNSPACED.findall(value)) // 2
    if sum(part[0].isupper() or part[0].isdigit() for part in parts[1:]) > 0.6 * len(parts):
        return False
    if _PROSE_FIELDS.intersection(label):
        return length >= 3
    ends_a_sentence = value.rstrip().endswith((".", "!", "?", "。", "！", "？"))
    return not _EXACT_FIELDS.intersection(label) and length >= (5 if ends_a_sentence else 10)
