"""Asks the analyst model to summarize a session, in parts if need be, with one chance to repair each answer."""

import json
import math
import re
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Literal

from migrator.core.errors import RejectedError
from migrator.core.history import History
from migrator.core.instructions import Instructions
from migrator.core.models import Model, Request
from migrator.core.snapshots import split_turn_line, turn_line
from migrator.core.values import JsonObject
from migrator.formats.model_json import AnswerSchema, MalformedAnswerError, json_user_message, strip_thinking
from migrator.snapshots.parts import Part, describe_gaps, join_summaries, next_part
from migrator.snapshots.summary_fields import Meaning

_SHAPE = AnswerSchema(Meaning)
_DECLINES = re.compile(
    r"\bI(?: can['’]?t| cannot| won['’]t| will not| must decline|(?: am|['’]m) (?:unable|not able))\b"
)
_MIN_PART_SIZE = 500
"""If a part with so few characters is rejected, the API objects to something other than its length."""


@dataclass(frozen=True, slots=True)
class SummaryDraft:
    """A draft is what the analyst or the extractor wrote about a session, before code adds the facts."""

    meaning: Meaning
    raw_output: str = ""
    caveats: list[str] = field(default_factory=list)
    """Each says how what the analyst saw falls short of the whole session."""


@dataclass(frozen=True, slots=True)
class AnalystFailure:
    """Says why the analyst gave no summary."""

    kind: Literal["refused", "rejected", "malformed"]
    raw_output: str
    invalid_fields: list[str] = field(default_factory=list)
    cut_off: bool = False
    """True if the answer ended at the limit on a reply's length."""


async def summarize(
    analyst: Model, instructions: Instructions, history: History
) -> SummaryDraft | AnalystFailure:
    """Summarize a session whole, or else in parts that are halved until the analyst's API accepts them.

    Each server has its own words for a request that is too long, so any rejection is treated as meaning that.
    """
    summaries: list[tuple[Part, Meaning]] = []
    raw_outputs = []
    max_size = math.inf
    first_turn = 1
    while first_turn <= len(history.turns):
        part = next_part(first_turn, instructions, history, max_size)
        half = min(part.size, max_size) / 2
        can_shrink = half >= _MIN_PART_SIZE
        answer = await _summarize_part(analyst, part, can_split=can_shrink and len(part.turns) > 1)
        if isinstance(answer, SummaryDraft):
            summaries.append((part, _number_lines(answer.meaning, part.turns)))
            raw_outputs.append(answer.raw_output)
            first_turn = part.turns.stop
        elif answer.kind == "rejected" and can_shrink:
            max_size = half
        else:
            return answer
    caveats = describe_gaps([part for part, _ in summaries])
    return SummaryDraft(join_summaries(summaries), "\n".join(raw_outputs), caveats)


async def _summarize_part(analyst: Model, part: Part, *, can_split: bool) -> SummaryDraft | AnalystFailure:
    """Ask for one part's summary, and then for one repair if the answer is malformed."""
    answer = await _ask(analyst, _load_prompt("summarize") + json.dumps(_SHAPE.strict_schema), part.document)
    if isinstance(answer, SummaryDraft) or answer.kind != "malformed":
        return answer
    if answer.cut_off and can_split:  # a repair would run into the same limit
        return AnalystFailure("rejected", answer.raw_output)
    repair = {
        "raw_output": answer.raw_output,
        "invalid_fields": answer.invalid_fields,
        "schema": _SHAPE.strict_schema,
        "conversation": part.document,
    }
    return await _ask(analyst, _load_prompt("repair"), repair)


def _number_lines(meaning: Meaning, turns: range) -> Meaning:
    """Give each line its turn's number: the one that it has, or else the one after the line before."""
    lines = [split_turn_line(line) for line in meaning.conversation_context]
    # An analyst may count each part's turns from 1.
    counts_from_one = turns.start > 1 and lines[0][0] == 1 and len(lines) == len(turns)
    number = turns.start - 1
    numbered = []
    for given, text in lines:
        if given is None or counts_from_one:
            number += 1
        else:
            number = given
        numbered.append(turn_line(number, text))
    return meaning.model_copy(update={"conversation_context": numbered})


def _load_prompt(name: str) -> str:
    return files("migrator.snapshots").joinpath("prompts", f"{name}.md").read_text("utf-8")


async def _ask(analyst: Model, prompt: str, data: JsonObject) -> SummaryDraft | AnalystFailure:
    try:
        reply = await analyst.complete(
            Request(Instructions(prompt), (json_user_message(data),), _SHAPE.strict_schema)
        )
    except RejectedError as error:
        return AnalystFailure("rejected", str(error))
    raw = reply.message.text or reply.message.refusal
    if reply.finish == "refusal":
        return AnalystFailure("refused", raw)
    try:
        return SummaryDraft(_SHAPE.parse(raw), raw)
    except MalformedAnswerError as error:
        answer = strip_thinking(raw)
        if "{" not in answer and _DECLINES.search(answer[:300]):
            return AnalystFailure("refused", raw)
        return AnalystFailure("malformed", raw, error.fields, cut_off=reply.finish == "cut_off")
