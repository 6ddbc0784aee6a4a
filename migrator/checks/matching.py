"""Pairs the sessions of two recordings, and refuses two that are not of the same conversations."""

from collections.abc import Iterable
from itertools import count, zip_longest

from migrator.core.errors import InputError
from migrator.core.sessions import Trace
from migrator.text import plural

_HINT = "Both files must hold the same sessions, with the same user messages."


def match_traces(originals: list[Trace], candidates: list[Trace]) -> list[tuple[Trace, Trace]]:
    """By id, in the originals' order. Sessions that have no id are paired by their order."""
    ours, theirs = _keyed(originals), _keyed(candidates)
    for key, original in ours.items():
        if key not in theirs:
            raise _unmatched(original, candidates[0].file)
        _check_inputs(original, theirs[key])
    for key in theirs:
        if key not in ours:
            raise _unmatched(theirs[key], originals[0].file)
    return [(original, theirs[key]) for key, original in ours.items()]


def _keyed(traces: Iterable[Trace]) -> dict[str | int, Trace]:
    unnamed = count()
    return {trace.transcript.session_id if trace.named else next(unnamed): trace for trace in traces}


def _name(trace: Trace) -> str:
    return f"session {trace.transcript.session_id}" if trace.named else "this session"


def _unmatched(trace: Trace, other_file: str) -> InputError:
    return InputError.at(trace.file, trace.line, f"{_name(trace)} is not in {other_file}", hint=_HINT)


def _check_inputs(original: Trace, candidate: Trace) -> None:
    was, now = original.transcript.history.turns, candidate.transcript.history.turns
    there = f"{original.file}:{original.line}"
    for ours, theirs in zip(was, now, strict=False):
        texts = [turn.user_text.replace("\r\n", "\n").strip() for turn in (ours, theirs)]
        if texts[0] != texts[1]:
            column = next(n for n, (a, b) in enumerate(zip_longest(*texts), 1) if a != b)
            cause = f"{_name(candidate)}, turn {ours.number}: the user input differs from {there}, at character {column}"
            raise InputError.at(candidate.file, candidate.line, cause, hint=_HINT)
    if len(was) != len(now):
        cause = f"{_name(candidate)} has {plural(len(now), 'turn')}, and {len(was):,} at {there}"
        raise InputError.at(candidate.file, candidate.line, cause, hint=_HINT)
