"""Splits and joins the records of a file until each one can be decoded by itself."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from migrator.core.values import JsonObject
from migrator.formats.codecs import pydantic_ai
from migrator.formats.json_files import JsonRecord
from migrator.formats.lenient_json import as_object, first_present
from migrator.formats.traces.detect_format import detect_decoder
from migrator.formats.traces.request_logs import MESSAGE_LIST_KEYS, SESSION_KEYS, is_response

_PAGE_KEYS = ("data", "spans", "runs", "traces", "sessions", "conversations")


class _RowGroup(NamedTuple):
    """What consecutive rows, each one message or turn, must have in common to belong to one conversation."""

    list_key: str
    file: str
    array_id: int
    session_id: object


def regroup_records(records: Iterable[JsonRecord]) -> Iterator[JsonRecord]:
    """Open pages of records, join rows of messages or turns, and pair each response with the request before it."""
    return _pair_responses(_join_rows(_open_pages(records)))


def _open_pages(records: Iterable[JsonRecord]) -> Iterator[JsonRecord]:
    """Replace a page of an API, or an export that lists its records under one key, with those records."""
    for record in records:
        raw = as_object(record.value)
        if listed := _records_in_page(raw):
            yield from (replace(record, value=item) for item in listed)
        elif isinstance(record.value, list):  # the file is an array of conversations that are each an array
            has_turns = any("user_input" in as_object(item) for item in record.value)
            key = "turns" if has_turns else "messages"
            yield replace(record, value=_conversation(key, record.value))
        else:
            yield replace(record, value=raw or record.value)


def _conversation(list_key: str, rows: list[object]) -> JsonObject:
    """Return a list of messages or turns as one record.

    A list of Pydantic AI's may be a whole conversation or only its newest turn, so it is read as a logged request.
    """
    if rows and pydantic_ai.recognises(as_object(rows[0])):
        return {"request": {list_key: rows}}
    return {list_key: rows}


def _records_in_page(raw: JsonObject) -> list[object]:
    for key in _PAGE_KEYS:
        listed = raw.get(key)
        if isinstance(listed, list) and listed and detect_decoder(as_object(listed[0])):
            return listed
    return []


def _join_rows(records: Iterable[JsonRecord]) -> Iterator[JsonRecord]:
    """Join consecutive records that are each one message or turn into one record with a list of them."""
    for group, members in groupby(records, _row_group):
        if group is None:
            yield from members
            continue
        rows = list(members)
        value = _conversation(group.list_key, [row.value for row in rows])
        if group.session_id:
            value["session_id"] = group.session_id
        # Rows of several sessions may be mixed in a file, so rows that name their session may be only part of it.
        yield replace(rows[0], value=value, continues_session=bool(group.session_id))


def _row_group(record: JsonRecord) -> _RowGroup | None:
    """Return the group of a record that is one message or turn, and None for any other record."""
    raw = as_object(record.value)
    if record.array_id and pydantic_ai.recognises(raw):  # its older messages may name no conversation
        return _RowGroup("messages", record.file, record.array_id, None)
    if "user_input" in raw:
        list_key = "turns"
    elif _is_message(raw):
        list_key = "messages"
    else:
        return None
    return _RowGroup(list_key, record.file, record.array_id, first_present(raw, *SESSION_KEYS))


def _is_message(raw: JsonObject) -> bool:
    if pydantic_ai.recognises(raw):
        return True
    if not first_present(raw, "role", "from", "type") or is_response(raw):
        return False
    return detect_decoder(raw) in (None, "input")


def _pair_responses(records: Iterable[JsonRecord]) -> Iterator[JsonRecord]:
    """Join a request and the response that follows it into one `{request, response}` record."""
    previous: JsonRecord | None = None
    for record in records:
        if previous and _is_response_to(previous, record):
            previous = replace(
                previous, value={"request": as_object(previous.value), "response": record.value}
            )
            continue
        if previous:
            yield previous
        previous = record
    if previous:
        yield previous


def _is_response_to(request: JsonRecord, record: JsonRecord) -> bool:
    raw = as_object(record.value)
    if not is_response(raw) or detect_decoder(raw) == "exchange":
        return False
    return detect_decoder(as_object(request.value)) in MESSAGE_LIST_KEYS
