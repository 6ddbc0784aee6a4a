"""Derives the signals `refusal` and `tool_error` from transcripts, reading each turn once."""

import asyncio
import logging
from collections.abc import Iterable, Mapping, Sequence

from migrator.checks.rules.refusals import is_refusal
from migrator.core.errors import OutageError
from migrator.core.history import HistoryTurn
from migrator.core.runs import Run
from migrator.core.sessions import ReadResult, Transcript
from migrator.core.signals import REFUSAL, TOOL_ERROR
from migrator.formats.tool_outcomes import outcome_of
from migrator.rollout.context import RunContext
from migrator.store import Tx
from migrator.store.tables.live_turns import LiveTurn

log = logging.getLogger("migrator.driver")

DERIVED_SIGNALS = (REFUSAL, TOOL_ERROR)

_SESSIONS_AT_ONCE = 64
_SOURCE_LAG_SECONDS = 60
"""A framework may store a turn after the hook has ended it. One that is still missing after this is given up."""

_Derived = tuple[str, str, bool]
"""A turn's id, a signal's name, and its value."""


async def derive_signals(context: RunContext, run: Run, turns: Iterable[LiveTurn], now: float) -> None:
    """Reads the turns' transcripts, and stores their signals. If the source is down, the next look tries again."""
    by_session: dict[str, list[LiveTurn]] = {}
    for turn in turns:
        by_session.setdefault(turn.session_id, []).append(turn)
    session_ids = sorted(by_session)
    read_only = frozenset(run.migration.read_only_tools)
    for start in range(0, len(session_ids), _SESSIONS_AT_ONCE):
        batch = session_ids[start : start + _SESSIONS_AT_ONCE]
        try:
            transcripts = await context.source.read_many(batch)
        except OutageError as error:
            log.warning("The watch cannot read transcripts: %s", error)
            return
        wanted = [turn for session_id in batch for turn in by_session[session_id]]
        values = await asyncio.to_thread(_derive, wanted, transcripts, read_only)
        done = {turn_id for turn_id, _, _ in values}
        done.update(
            turn.id for turn in wanted if turn.failed or (turn.ended_at or now) < now - _SOURCE_LAG_SECONDS
        )
        if done:
            await context.store.write(_store, values, sorted(done))


def _store(tx: Tx, values: Sequence[_Derived], turn_ids: Sequence[str]) -> None:
    tx.live_turns.add_derived(values, turn_ids)


def _derive(
    turns: Sequence[LiveTurn], transcripts: Mapping[str, ReadResult], read_only: frozenset[str]
) -> list[_Derived]:
    answers = {
        session_id: _answers_by_start(transcript)
        for session_id, transcript in transcripts.items()
        if isinstance(transcript, Transcript)
    }
    values = []
    for turn in turns:
        parts = answers.get(turn.session_id, {}).get(turn.started_at)
        if parts:
            values.append((turn.id, REFUSAL, any(map(_refuses, parts))))
            values.append((turn.id, TOOL_ERROR, any(_has_tool_error(part, read_only) for part in parts)))
    return values


def _answers_by_start(transcript: Transcript) -> dict[float, list[HistoryTurn]]:
    """Groups a transcript's answered turns by when the hook's turn that served them began."""
    answers: dict[float, list[HistoryTurn]] = {}
    for turn in transcript.history.answered_turns:
        if served := transcript.served_turn_at(turn.position):
            answers.setdefault(served.started_at, []).append(turn)
    return answers


def _refuses(turn: HistoryTurn) -> bool:
    return any(reply.refusal for reply in turn.replies) or is_refusal(turn.reply_text)


def _has_tool_error(turn: HistoryTurn, read_only: frozenset[str]) -> bool:
    return any(use.result and outcome_of(use, read_only).status == "failure" for use in turn.uses)
