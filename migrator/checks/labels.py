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
    """One for each of `traces`, and no other."""
    known = {trace.transcript.session_id for trace in traces}
    labels: dict[str, Label] = {}
    for record in read_records(path, _HINT):
        line, raw = record.line, record.value
        try:
            label = Label.model_validate(raw)
        except ValidationError as error:
            fault = error.errors()[0]
            cause = f"{'.'.join(map(str, fault['loc'])) or 'the line'}: {fault['msg'].lower()}"
            raise InputError.at(path, line, cause, hint=_HINT) from None
        if label.id in labels or label.id not in known:
            cause = "is labelled twice" if label.id in labels else f"is not in {traces[0].file}"
            raise InputError.at(path, line, f"session {label.id} {cause}")
        labels[label.id] = label
    for trace in traces:
        if (session_id := trace.transcript.session_id) not in labels:
            cause = (
                f"session {session_id} has no label in {path}"
                if trace.named
                else "a labelled session needs an `id`"
            )
            raise InputError.at(trace.file, trace.line, cause, hint=_HINT)
    return labels
