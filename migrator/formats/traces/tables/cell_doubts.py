"""Finds signs that a cell of CSV does not have the text that was said."""

import re
from collections.abc import Mapping

from migrator.formats.lenient_json import parse_if_json

_SPREADSHEET_ERRORS = frozenset({"#NAME?", "#VALUE!", "#REF!", "#ERROR!", "#DIV/0!", "#NUM!", "#N/A"})
_SPREADSHEET_CELL_LIMIT = 32_767
_TEXT_FIELDS = ("content", "result", "arguments", "tool_calls", "prompt")
_ESCAPE = re.compile(r"\\[\\ntr0]")
"""What PostgreSQL's COPY and MySQL write for a backslash, a line break, a tab and so on."""


def doubt_cells(cells: Mapping[str, str], separator: str, *, has_tool: bool) -> str:
    """Say why a row's text may not be what was said, or return "". `cells` are as they were written, by field."""
    text = cells["content"]
    if text == "NULL" and not has_tool:
        return "the text is NULL, which was read as no text"
    if text in _SPREADSHEET_ERRORS:
        return "the text is a spreadsheet's error, as when it takes a message for a formula; export it again"
    if _SPREADSHEET_CELL_LIMIT in map(len, cells.values()):
        return "a cell has 32,767 characters, which is where Excel cuts text short"
    if _has_another_row(text, cells, separator):
        return "the text has a line like a row of its own, so a quote that opens it may have joined two rows"
    may_be_dump = separator == "\t" or "\\N" in cells.values()
    if any(_seems_escaped(cells.get(field, ""), may_be_dump=may_be_dump) for field in _TEXT_FIELDS):
        return (
            "the text contains \\n, \\\\ or another backslash escape, which was kept as it is;"
            " if a database wrote it, export as CSV with no escapes"
        )
    return ""


def _has_another_row(text: str, cells: Mapping[str, str], separator: str) -> bool:
    if "\n" not in text or not cells.get("session"):
        return False
    lines = (line.split(separator) for line in text.split("\n")[1:] if cells["session"] in line)
    return any(cells["session"] in line and len(line) >= len(cells) for line in lines)


def _seems_escaped(cell: str, *, may_be_dump: bool) -> bool:
    """Return whether every backslash in a cell could be an escape. Any other shows that they are plain text."""
    if "\\" not in cell or cell == "\\N":
        return False
    if "\n" in cell:  # MySQL's INTO OUTFILE keeps a line break, and puts a backslash before it
        return cell.count("\\\n") == cell.count("\n")
    if not may_be_dump or "\\" in _ESCAPE.sub("", cell):
        return False
    is_json = isinstance(parse_if_json(cell), dict | list)  # which has escapes of its own
    return "\\\\" in cell or not is_json
