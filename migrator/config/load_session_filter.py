"""Prepares a runbook's `sessions` key for validation: reads its file of ids, and undoes YAML's guesses at types."""

import csv
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor

from migrator.config.document import Document, KeyPath, read_text
from migrator.config.load_instructions import is_file
from migrator.core.attributes import attribute_text
from migrator.core.errors import InputError

_HEADER = re.compile(r"((session|thread|conversation)[ _-]?)?ids?|sessions?", re.IGNORECASE)
_COMMENT = re.compile(r"#(\s|$)")
_SEPARATORS = ",;\t"


class _AsWritten(SafeConstructor):
    """Keeps numbers, dates and truth values as the text that the file has."""


for _kind in ("bool", "int", "float", "timestamp"):
    _AsWritten.add_constructor(f"tag:yaml.org,2002:{_kind}", SafeConstructor.construct_yaml_str)


def with_sessions_as_written(document: Document) -> Document:
    """Return the runbook with `sessions.ids` as a list of text. Refuse a value that YAML reads as another."""
    sessions = document.data.get("sessions") if isinstance(document.data, dict) else None
    if not isinstance(sessions, dict) or sessions.keys().isdisjoint(("where", "exclude", "ids")):
        return document
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _AsWritten
    written = yaml.load(read_text(document.path))["sessions"]
    for key in ("where", "exclude"):
        _check_spelling(document, ["sessions", key], sessions.get(key), written.get(key))
    if "ids" not in sessions:
        return document
    ids = written["ids"]
    if isinstance(ids, str):
        ids = read_session_ids(_ids_file(document, ids))
    return replace(document, data=document.data | {"sessions": sessions | {"ids": ids}})


def _check_spelling(document: Document, key_path: KeyPath, read: Any, written: Any) -> None:
    """Refuse a value such as 007 or 1.10, where only the author knows whether the app sends text or a number."""
    if isinstance(read, dict):
        for name in read.keys() & written.keys():
            _check_spelling(document, [*key_path, name], read[name], written[name])
    elif isinstance(read, list):
        for index, pair in enumerate(zip(read, written, strict=True)):
            _check_spelling(document, [*key_path, index], *pair)
    else:
        with suppress(ValueError):  # Validation names what is no value at all.
            text = attribute_text(read)
            if text != attribute_text(written):
                hint = f'Write "{written}" in quotes for that text, or else write {text}.'
                raise document.error(key_path, f"YAML reads {written} as {text}", hint)


def _ids_file(document: Document, name: str) -> Path:
    path = document.path.parent / name
    if not is_file(path):
        hint = f"Paths are relative to the runbook. For one session, write a list: ids: [{name}]"
        raise document.error(["sessions", "ids"], f"ids: there is no file {path}", hint)
    return path


def read_session_ids(path: Path) -> list[str]:
    """Read a file with an id on each line, which may be a spreadsheet's one column, with its heading and quotes."""
    ids = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        cell = line.strip().strip(_SEPARATORS).strip()
        if not cell or _COMMENT.match(cell):
            continue
        session_id = _unquote(cell)
        if session_id is None:
            hint = "Keep only the column of ids. Put an id that contains `,` or `;` in double quotes."
            raise InputError.at(path, number, "there should be one id on each line", hint=hint)
        if session_id:
            ids.append(session_id)
    if ids and _HEADER.fullmatch(ids[0]):
        del ids[0]
    if not ids:
        raise InputError.at(path, None, "lists no session ids")
    return ids


def _unquote(cell: str) -> str | None:
    """Return the id that a line holds, or None if it holds several values."""
    if not cell.startswith('"'):
        return cell if set(cell).isdisjoint(_SEPARATORS) else None
    with suppress(csv.Error):
        first, *others = next(csv.reader([cell], strict=True))
        if not any(others):
            return first.strip()
    return None
