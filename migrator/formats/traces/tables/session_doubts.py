"""Finds signs that a session's rows do not mean what they were read as."""

import re
from collections.abc import Iterator

from migrator.formats.lenient_json import as_object
from migrator.formats.traces.tables.columns import plain_word
from migrator.formats.traces.tables.rows import MessageRow, role_words

_TOOL_WORDS = {word for word, role in role_words({}).items() if role in ("call", "tool")}
_KIND_COLUMN = re.compile(r".*(type|kind|event)")
_PARENT_COLUMN = re.compile(r"parent(message)?(id|uuid)?")
_DELETED_COLUMN = re.compile(r"(is)?(deleted|hidden|removed|discarded|superseded)(at|on)?")
_REPLY_COLUMN = re.compile(r"(ai|bot|agent|assistant|model)?(response|reply|answer|output|completion)(text)?")
_OWNER_COLUMN = re.compile(r"(user|customer|account|tenant)(id)?")
_QUOTED = re.compile(r'".*"')


def doubt_session(rows: list[MessageRow]) -> Iterator[str]:
    """Yield the cause of each warning about one session's rows."""
    for name in {name: None for row in rows for name in row.others}:
        if doubt := _doubt_column(name, rows):
            yield f"the column `{name}` was not read, and {doubt}"
    texts = [
        row.cells["content"] for row in rows if row.role in ("user", "assistant") and "content" in row.cells
    ]
    if len(texts) > 1 and all(map(_is_wrapped_in_json, texts)):
        yield "every text of this session is JSON, which was kept as it is; export the text inside it"


def _doubt_column(name: str, rows: list[MessageRow]) -> str:
    word = plain_word(name)
    filled = [row for row in rows if name in row.others]
    said = [row for row in filled if row.role in ("user", "assistant") and not row.makes_call]
    if _KIND_COLUMN.fullmatch(word) and any(plain_word(row.others[name]) in _TOOL_WORDS for row in said):
        return "marks as a tool's a row that was read as a message; export one column with every row's role"
    if _PARENT_COLUMN.fullmatch(word) and len({(row.role, row.others[name]) for row in said}) < len(said):
        return "gives two messages one parent, so two branches may be mixed; export only the current one"
    if _DELETED_COLUMN.fullmatch(word) and len({row.others.get(name) for row in rows}) > 1:
        return "may mark messages that were deleted; export only those that were not"
    if _REPLY_COLUMN.fullmatch(word) and all(row.role in ("user", "system") for row in rows):
        return "may have the replies, which this session lacks; export a row for each message"
    if _OWNER_COLUMN.fullmatch(word) and len({row.others[name] for row in said if row.role == "user"}) > 1:
        return "differs between this session's questions, so two conversations may share an id"
    return ""


def _is_wrapped_in_json(text: str) -> bool:
    """Return whether a text is as a database exports a column of JSON: in quotes, or in an object."""
    return bool(_QUOTED.fullmatch(text)) or not as_object(text).keys().isdisjoint(("text", "content"))
