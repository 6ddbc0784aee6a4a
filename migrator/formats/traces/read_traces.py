"""Reads the sessions in trace files of any supported format."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from migrator.core.errors import InputError
from migrator.core.instructions import Instructions, PartialInstructions
from migrator.core.sessions import Trace, check_session_id
from migrator.core.values import JsonObject
from migrator.formats.json_files import ErrorHandler, JsonRecord, errors_at, raise_error
from migrator.formats.lenient_json import as_object, first_present, to_epoch_seconds
from migrator.formats.traces.adk_sessions import NO_EVENTS, decode_adk_session
from migrator.formats.traces.assemble_sessions import SessionAssembler, SessionFragment
from migrator.formats.traces.decode_trace import decode_trace
from migrator.formats.traces.detect_format import FORMATS, SPAN_DECODERS, choose_decoder
from migrator.formats.traces.disk_sort import DiskSorter
from migrator.formats.traces.file_warnings import FileWarnings
from migrator.formats.traces.match_templates import TemplateMatcher
from migrator.formats.traces.promptkit_runs import decode_promptkit
from migrator.formats.traces.read_files import RECORD_HINT, FileReader
from migrator.formats.traces.regroup_records import regroup_records
from migrator.formats.traces.request_logs import Conversation, decode_exchange, decode_request
from migrator.formats.traces.self_check.session_check import check_record
from migrator.formats.traces.spans import Span
from migrator.formats.traces.tables.columns import TableOptions
from migrator.formats.traces.trace_warnings import MAX_WARNINGS, TraceWarnings
from migrator.formats.traces.turn_lists import decode_turns
from migrator.formats.traces.twin_traces import TwinFilter


@dataclass(frozen=True, slots=True)
class TraceReader:
    """Reads trace files with the operator's options, and remembers the records that it skipped."""

    format: str | None = None
    skip_invalid: bool = False
    tables: TableOptions = field(default_factory=TableOptions)
    file_warnings: FileWarnings = field(default_factory=FileWarnings)
    doubts: TraceWarnings = field(default_factory=TraceWarnings)
    """A warning for each thing in the traces that could not be placed."""
    skipped: list[InputError] = field(default_factory=list)
    misfits: list[str] = field(default_factory=list)
    """A warning for each session whose prompt does not fit the template that was given."""

    def raise_or_skip(self, error: InputError) -> None:
        """Raise the error of a bad record, or only remember it if `skip_invalid` is set."""
        if not self.skip_invalid:
            raise error from None
        self.skipped.append(error.with_traceback(None))

    @property
    def warnings(self) -> list[str]:
        """One warning for each skipped record, doubt and misfit, up to a limit, and then a count of the rest."""
        warnings = [f"skipped {error}" for error in self.skipped[:MAX_WARNINGS]]
        more = len(self.skipped) - MAX_WARNINGS
        if more > 0:
            warnings.append(f"skipped {more:,} more")
        warnings += self.file_warnings
        warnings += self.doubts.listed()
        warnings += self.misfits[:MAX_WARNINGS]
        if len(self.misfits) > MAX_WARNINGS:
            warnings.append(f"{len(self.misfits) - MAX_WARNINGS:,} more prompts do not fit the template")
        return warnings

    def traces(
        self,
        paths: Sequence[Path],
        fallback: PartialInstructions | None = None,
        default: Instructions | None = None,
    ) -> Iterator[Trace]:
        """Yield each session in `paths`. A session that has no prompt gets the `fallback` instructions.

        One whose prompt was filled from the template in `fallback` or `default` gets that template, and its values.
        """
        given = fallback.applied_to(Instructions("")) if fallback else None
        matcher = TemplateMatcher([known for known in (given, default) if known], self.misfits)
        for trace in read_traces(
            paths,
            self.format,
            self.raise_or_skip,
            tables=self.tables,
            file_warnings=self.file_warnings,
            doubts=self.doubts,
        ):
            if trace.instructions.prompt.strip():
                trace = matcher.match(trace)
            elif fallback:
                trace = replace(trace, instructions=fallback.applied_to(trace.instructions))
            yield trace


def read_traces(
    paths: Sequence[Path],
    format_name: str | None = None,
    on_error: ErrorHandler = raise_error,
    *,
    tables: TableOptions | None = None,
    file_warnings: FileWarnings | None = None,
    doubts: TraceWarnings | None = None,
) -> Iterator[Trace]:
    """Yield each session in files, folders and stdin, once. `format_name`, a key of FORMATS, overrides detection."""
    file_warnings = file_warnings or FileWarnings()
    doubts = doubts or TraceWarnings()
    forced_decoder = FORMATS[format_name] if format_name else None
    found = False
    try:
        files = FileReader(format_name, tables or TableOptions(), on_error, file_warnings)
        with closing(SessionAssembler()) as assembler:
            records = regroup_records(files.records(paths))
            for fragment in _decode_records(records, forced_decoder, on_error, doubts):
                assembler.add(fragment)
            for trace in assembler.assemble(on_error, doubts.add):
                found = True
                yield trace
    except sqlite3.Error as error:
        hint = "Set TMPDIR to a folder with more room."
        raise InputError(f"The traces could not be sorted in a temporary file: {error}.", hint=hint) from None
    if not found:
        hint = "Your tracing tool may need to be told to capture the content of messages."
        hint = "\n".join([hint, *file_warnings, *doubts.listed()[:1]])
        raise InputError.at(", ".join(map(str, paths)), None, "there are no conversations here", hint=hint)


def _decode_records(
    records: Iterable[JsonRecord],
    forced_decoder: str | None,
    on_error: ErrorHandler,
    doubts: TraceWarnings,
) -> Iterator[SessionFragment]:
    """Decode each record. Spans are decoded last, a trace at a time, since one trace's spans may be far apart."""
    with closing(DiskSorter[JsonRecord]()) as spans, closing(TwinFilter()) as traces:
        for number, record in enumerate(records):
            with errors_at(record.file, record.line, RECORD_HINT, on_error):
                raw = as_object(record.value)
                decoder = choose_decoder(raw, forced_decoder)
                if decoder not in SPAN_DECODERS:
                    fragment = _decode_record(record, raw, decoder)
                    for warning in fragment.conversation.unplaced:
                        doubts.add(warning)
                    if decoder == "adk" and not raw.get("events"):
                        doubts.add(f"{record.file}:{record.line}: {NO_EVENTS}")
                    yield fragment
                    continue
                for trace_id, span in SPAN_DECODERS[decoder].split_into_spans(raw):
                    spans.add(_trace_key(decoder, trace_id, number), replace(record, value=span))
        for key, group in spans.groups():
            decoder, trace_id = _split_trace_key(key)
            for fragment, decoded in _decode_trace(list(group), decoder, trace_id, on_error, doubts):
                traces.add(fragment, decoded, decoder)
        yield from traces.fragments()


def _trace_key(decoder: str, trace_id: object, record_number: int) -> str:
    """Build the key that groups a trace's spans. Spans with no trace id are grouped by the record they came in."""
    key = f"{decoder} {_validate_id(trace_id) or ''}\0"
    if not trace_id:
        key += str(record_number)
    return key


def _split_trace_key(key: str) -> tuple[str, str]:
    decoder, _, trace_id = key.partition("\0")[0].partition(" ")
    return decoder, trace_id


def _decode_record(record: JsonRecord, raw: JsonObject, decoder: str) -> SessionFragment:
    """Decode a record that contains a conversation by itself. `raw` is its value as an object."""
    conversation = _decode_conversation(raw, decoder)
    unplaced = (f"{record.file}:{record.line}: {doubt}" for doubt in check_record(raw, conversation))
    conversation = replace(conversation, unplaced=tuple(unplaced))
    if decoder == "exchange" and not record.continues_session:
        return SessionFragment(
            _with_session_id(conversation, conversation.session_id),
            "call",
            record.file,
            record.line,
            time=_time_of_exchange(conversation),
            own_id=_validate_id(raw.get("id")),
        )
    session_id = raw.get("id")
    if session_id is None or decoder == "adk":  # ADK's `id` is unique only within its app and user
        session_id = conversation.session_id
    conversation = _with_session_id(conversation, session_id)
    if record.continues_session:
        return SessionFragment(conversation, "rows", record.file, record.line)
    return SessionFragment(conversation, "whole", record.file, record.line)


def _decode_conversation(raw: JsonObject, decoder: str) -> Conversation:
    match decoder:
        case "exchange":
            return decode_exchange(raw)
        case "turns":
            return decode_turns(raw)
        case "promptkit":
            return decode_promptkit(raw)
        case "adk":
            return decode_adk_session(raw)
    # Any other decoder is named after the key that has the list of messages.
    if decoder not in raw:
        raise ValueError(f"expected an object with a list under `{decoder}`")
    return decode_request(raw, decoder)


def _time_of_exchange(exchange: Conversation) -> float:
    logged_at = first_present(exchange.record, "timestamp", "start_time", "created_at")
    return to_epoch_seconds(logged_at or first_present(exchange.record["response"], "created", "created_at"))


def _decode_trace(
    records: list[JsonRecord], decoder: str, trace_id: str, on_error: ErrorHandler, doubts: TraceWarnings
) -> Iterator[tuple[SessionFragment, list[Span]]]:
    """Yield the conversation in one trace, with its spans, if they logged one."""
    file = records[0].file
    line = records[0].line
    with errors_at(file, line, RECORD_HINT, on_error):
        try:
            spans = list(SPAN_DECODERS[decoder].decode_spans([record.value for record in records]))
            conversation = decode_trace(spans, records, trace_id, doubts)
        except ValueError as error:
            raise ValueError(f"trace {trace_id or '(no id)'}: {error}") from None
        if conversation is None:
            return
        if trace_id:
            conversation = replace(conversation, record=conversation.record | {"trace_id": trace_id})
        conversation = _with_session_id(conversation, conversation.session_id)
        start = min(span.start for span in spans)
        yield SessionFragment(conversation, "call", file, line, time=start, own_id=trace_id), spans


def _with_session_id(conversation: Conversation, session_id: object) -> Conversation:
    return replace(conversation, session_id=_validate_id(session_id))


def _validate_id(logged: object) -> str | None:
    """Return a logged id as text, or None if there is none. Raises ValueError if it could not name a session."""
    if logged is None:
        return None
    if type(logged) is int:
        logged = str(logged)
    return check_session_id(logged)
