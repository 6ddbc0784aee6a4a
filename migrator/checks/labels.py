"""Reads the labels of a calibration set."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from migrator.checks.calibration import Label
from migrator.core.errors import InputError
from migrator.core.sessions import Trace
from migrator.formats.json_files import read_records

_HINT = 'Each line should label one pair, such as {"id": "s-1", "regressed": true, "kind": "changed_fact"}.'


def read_labels(path: Path, traces: Sequence[Trace]) -> dict[str, Label]:
    """Read the labels, by session id. There must be exactly one for each of `traces`, and no other."""
    known = {trace.transcript.session_id for trace in traces}
    labels: dict[str, Label] = {}
    for record in read_records(path, _HINT):
        label = _parse_label(path, record.line, record.value)
        if label.id in labels:
            raise InputError.at(path, record.line, f"session {label.id} is labelled twice")
        if label.id not in known:
            raise InputError.at(path, record.line, f"session {label.id} is not in {traces[0].file}")
        labels[label.id] = label
    for trace in traces:
        session_id = trace.transcript.session_id
        if session_id in labels:
            continue
        problem = "a labelled session needs an `id`"
        if trace.named:
            problem = f"session {session_id} has no label in {path}"
        raise InputError.at(trace.file, trace.line, problem, hint=_HINT)
    return labels


def _parse_label(path: Path, line: int | None, value: object) -> Label:
    try:
        return Label.model_validate(value)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"])) or "the line"
        raise InputError.at(path, line, f"{key}: {fault['msg'].lower()}", hint=_HINT) from None
