"""Pairs up the sessions of two trace files, and refuses files that are not of the same conversations."""

from collections.abc import Iterable
from itertools import count, zip_longest

from migrator.core.errors import InputError
from migrator.core.sessions import Trace
from migrator.text import plural

_HINT = "Both files must contain the same sessions, with the same user messages."


def match_traces(originals: list[Trace], candidates: list[Trace]) -> list[tuple[Trace, Trace]]:
    """Pair each original with the candidate that has its id. Sessions with no id are paired by their order."""
    original_by_key = _by_key(originals)
    candidate_by_key = _by_key(candidates)
    for key, original in original_by_key.items():
        if key not in candidate_by_key:
            raise _unmatched(original, candidates[0].file)
        _require_same_user_messages(original, candidate_by_key[key])
    for key, candidate in candidate_by_key.items():
        if key not in original_by_key:
            raise _unmatched(candidate, originals[0].file)
    return [(original, candidate_by_key[key]) for key, original in original_by_key.items()]


def _by_key(traces: Iterable[Trace]) -> dict[str | int, Trace]:
    """Index traces by session id, and number those that have none."""
    unnamed = count()
    by_key: dict[str | int, Trace] = {}
    for trace in traces:
        if trace.named:
            by_key[trace.transcript.session_id] = trace
        else:
            by_key[next(unnamed)] = trace
    return by_key


def _name(trace: Trace) -> str:
    if trace.named:
        return f"session {trace.transcript.session_id}"
    return "this session"


def _unmatched(trace: Trace, other_file: str) -> InputError:
    return InputError.at(trace.file, trace.line, f"{_name(trace)} is not in {other_file}", hint=_HINT)


def _require_same_user_messages(original: Trace, candidate: Trace) -> None:
    old_turns = original.transcript.history.turns
    new_turns = candidate.transcript.history.turns
    there = f"{original.file}:{original.line}"
    for was, now in zip(old_turns, new_turns, strict=False):
        texts = [turn.user_text.replace("\r\n", "\n").strip() for turn in (was, now)]
        if texts[0] != texts[1]:
            column = next(n for n, (a, b) in enumerate(zip_longest(*texts), 1) if a != b)
            problem = f"{_name(candidate)}, turn {was.number}: the user input differs from {there}, at character {column}"
            raise InputError.at(candidate.file, candidate.line, problem, hint=_HINT)
    if len(old_turns) != len(new_turns):
        problem = (
            f"{_name(candidate)} has {plural(len(new_turns), 'turn')}, and {len(old_turns):,} at {there}"
        )
        raise InputError.at(candidate.file, candidate.line, problem, hint=_HINT)
