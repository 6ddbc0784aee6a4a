"""Reads records as an import does, with no store."""

import json
from typing import NamedTuple

from migrator.formats.traces.read_traces import TraceReader


class Read(NamedTuple):
    sessions: list
    """The gist of each session's messages."""
    warnings: list
    traces: list


def _gist(message):
    return message.role, message.text, [(call.name, call.parsed) for call in message.calls]


def read_file(path):
    reader = TraceReader()
    traces = list(reader.traces([path]))
    sessions = [list(map(_gist, trace.transcript.history.messages)) for trace in traces]
    return Read(sessions, [warning.removeprefix(f"{path.parent}/") for warning in reader.warnings], traces)


def read(folder, records):
    path = folder / "traces.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return read_file(path)
