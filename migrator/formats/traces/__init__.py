"""Reads sessions out of whatever a tracing system or a log exported."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from migrator.core.errors import InputError
from migrator.core.sessions import Trace, check_session_id
from migrator.core.values import JsonObject
from migrator.formats.json_files import JsonRecord
from migrator.formats.json_files import ErrorHandler
from migrator.formats.json_files import errors_at
from migrator.formats.json_files import expand_folders
from migrator.formats.json_files import read_records
from migrator.formats.json_files import raise_error
from migrator.formats.lenient_json import as_text, fields, first, seconds_of
from migrator.formats.traces import conversations, langfuse, langsmith, otel
from migrator.formats.traces.assemble_sessions import Extent, Piece, SessionAssembler
from migrator.formats.traces.conversations import Conversation
from migrator.formats.traces.detection import FORMATS, gathered, reader_of
from migrator.formats.traces.disk_sort import DiskSorter
from migrator.formats.traces.main_conversation import conversation_in

_HINT = 'A record should be a conversation such as {"id": "s-1", "messages": [...]}, or an export that `--format` lists.'
_SPLITTERS = {"otel": otel.split, "langfuse": langfuse.split, "langsmith": langsmith.split}
_SPAN_DECODERS = {"otel": otel.decode, "langfuse": langfuse.decode, "langsmith": langsmith.decode}
_DECODERS = {
    "exchange": conversations.decode_exchange,
    "turns": conversations.decode_turns,
    "promptkit": conversations.decode_promptkit,
}


def read_traces(
    paths: Sequence[Path], named: str | None = None, refuse: ErrorHandler = raise_error
) -> Iterator[Trace]:
    """Each session in files, folders and stdin, once. `named` is a key of FORMATS, to use instead of detection."""
    records = (record for path in expand_folders(paths) for record in _records_of(path, refuse))
    found = False
    try:
        with closing(SessionAssembler()) as sessions:
            for piece in _pieces(gathered(records), FORMATS[named] if named else None, refuse):
                sessions.add(piece)
            for trace in sessions.traces(refuse):
                found = True
                yield trace
    except sqlite3.Error as error:
        hint = "Set TMPDIR to a folder with more room."
        raise InputError(f"The traces could not be sorted in a temporary file: {error}.", hint=hint) from None
    if not found:
        hint = "A tracer may need to be told to capture the content of messages."
        raise InputError.at(", ".join(map(str, paths)), None, "there are no conversations here", hint=hint)


def _records_of(path: Path, refuse: ErrorHandler) -> Iterator[JsonRecord]:
    record = None
    for record in read_records(path, _HINT, refuse):
        yield record
    if record is None:
        refuse(InputError.at(path, None, "there are no conversations in this file", hint=_HINT))


def _pieces(records: Iterable[JsonRecord], forced: str | None, refuse: ErrorHandler) -> Iterator[Piece]:
    with closing(DiskSorter[JsonRecord]()) as spans:
        for number, record in enumerate(records):
            with errors_at(record.file, record.line, _HINT, refuse):
                raw = fields(record.value)
                reader = _reader(raw, forced)
                if reader not in _SPLITTERS:
                    yield _piece(record, reader)
                    continue
                for trace_id, span in _SPLITTERS[reader](raw):
                    spans.add(
                        f"{reader} {_checked(trace_id) or ''}\0{'' if trace_id else number}",
                        replace(record, value=span),
                    )
        for key, grouped in spans.groups():
            reader, _, trace_id = key.partition("\0")[0].partition(" ")
            yield from _of_a_trace(list(grouped), reader, trace_id, refuse)


def _reader(raw: JsonObject, forced: str | None) -> str:
    detected = reader_of(raw)
    if forced in conversations.LISTS:  # a vendor's name also covers a log of its requests
        return "exchange" if detected == "exchange" else forced
    if reader := forced or detected:
        return reader
    if conversations.is_response(raw):
        raise ValueError("this is a model's response, and the record before it is not its request")
    raise ValueError("expected an object with a `messages` list, or a record in another known format")


def _piece(record: JsonRecord, reader: str) -> Piece:
    raw = fields(record.value)
    if reader not in _DECODERS and reader not in raw:
        raise ValueError(f"expected an object with a list under `{reader}`")
    said = _DECODERS[reader](raw) if reader in _DECODERS else conversations.decode_request(raw, reader)
    extent: Extent = "rows" if record.part else "call" if reader == "exchange" else "whole"
    if extent == "call":
        at = seconds_of(
            first(said.record, "timestamp", "start_time", "created_at")
            or first(said.record["response"], "created", "created_at")
        )
        return Piece(
            _named(said, said.session_id), extent, record.file, record.line, at, _checked(raw.get("id"))
        )
    given = raw.get("id")
    return Piece(_named(said, said.session_id if given is None else given), extent, record.file, record.line)


def _of_a_trace(
    records: list[JsonRecord], reader: str, trace_id: str, refuse: ErrorHandler
) -> Iterator[Piece]:
    file, line = records[0].file, records[0].line
    with errors_at(file, line, _HINT, refuse):
        try:
            spans = list(_SPAN_DECODERS[reader]([record.value for record in records]))
            said = conversation_in(spans)
        except ValueError as error:
            raise ValueError(f"trace {trace_id or '(no id)'}: {error}") from None
        if said:
            said = replace(said, record=said.record | ({"trace_id": trace_id} if trace_id else {}))
            yield Piece(
                _named(said, said.session_id), "call", file, line, min(s.start for s in spans), trace_id
            )


def _named(said: Conversation, given: object) -> Conversation:
    return replace(said, session_id=_checked(given))


def _checked(given: object) -> str | None:
    return None if given is None else check_session_id(as_text(given) if type(given) is int else given)
