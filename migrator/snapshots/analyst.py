"""Has the analyst write a summary's meaning, in parts if need be, with exactly one chance to repair each."""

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
from migrator.formats.model_json import MalformedError, Shape, after_thinking, as_data
from migrator.snapshots.meaning import Meaning
from migrator.snapshots.parts import Part, caveats, join, part_from

_SHAPE = Shape(Meaning)
_DECLINES = re.compile(
    r"\bI(?: can['’]?t| cannot| won['’]t| will not| must decline|(?: am|['’]m) (?:unable|not able))\b"
)
_LEAST_ROOM = 500
"""Characters. An API that rejects a part this short objects to something other than its length."""


@dataclass(frozen=True, slots=True)
class Written:
    """A summary's meaning, with the raw output that it was read from."""

    meaning: Meaning
    raw_output: str = ""
    caveats: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Failure:
    """Why the analyst gave no summary."""

    kind: Literal["refused", "rejected", "malformed"]
    raw_output: str
    invalid_fields: list[str] = field(default_factory=list)
    cut_off: bool = False


async def summarize(analyst: Model, instructions: Instructions, history: History) -> Written | Failure:
    """Summarize a session whole, or else in parts that are halved until the analyst takes them.

    Each server has its own words for a request that is too long, so any rejection is taken for one.
    """
    done: list[tuple[Part, Meaning]] = []
    raw_outputs = []
    room = math.inf
    first = 1
    while first <= len(history.turns):
        part = part_from(first, instructions, history, room)
        half = min(part.size, room) / 2
        can_shrink = half >= _LEAST_ROOM
        answer = await _summarize_part(analyst, part, can_split=can_shrink and len(part.turns) > 1)
        if isinstance(answer, Written):
            done.append((part, _numbered(answer.meaning, part.turns)))
            raw_outputs.append(answer.raw_output)
            first = part.turns.stop
        elif answer.kind == "rejected" and can_shrink:
            room = half
        else:
            return answer
    return Written(join(done), "\n".join(raw_outputs), caveats([part for part, _ in done]))


async def _summarize_part(analyst: Model, part: Part, *, can_split: bool) -> Written | Failure:
    first = await _ask(analyst, _prompt("summarize") + json.dumps(_SHAPE.strict_schema), part.document)
    if isinstance(first, Written) or first.kind != "malformed":
        return first
    if first.cut_off and can_split:  # a repair would run into the same limit
        return Failure("rejected", first.raw_output)
    repair = {
        "raw_output": first.raw_output,
        "invalid_fields": first.invalid_fields,
        "schema": _SHAPE.strict_schema,
        "conversation": part.document,
    }
    return await _ask(analyst, _prompt("repair"), repair)


def _numbered(meaning: Meaning, turns: range) -> Meaning:
    """Give each line its turn's number: the one that it has, or else the one after the line before."""
    lines = [split_turn_line(line) for line in meaning.conversation_context]
    # An analyst may count each part's turns from 1.
    restarts = lines[0][0] == 1 and len(lines) == len(turns)
    number = turns.start - 1
    numbered = []
    for given, text in lines:
        number = number + 1 if given is None or (restarts and turns.start > 1) else given
        numbered.append(turn_line(number, text))
    return meaning.model_copy(update={"conversation_context": numbered})


def _prompt(name: str) -> str:
    return files("migrator.snapshots").joinpath("prompts", f"{name}.md").read_text("utf-8")


async def _ask(analyst: Model, prompt: str, data: JsonObject) -> Written | Failure:
    try:
        reply = await analyst.complete(Request(Instructions(prompt), (as_data(data),), _SHAPE.strict_schema))
    except RejectedError as error:
        return Failure("rejected", str(error))
    raw = reply.message.text or reply.message.refusal
    if reply.finish == "refusal":
        return Failure("refused", raw)
    try:
        return Written(_SHAPE.parse(raw), raw)
    except MalformedError as error:
        answer = after_thinking(raw)
        if "{" not in answer and _DECLINES.search(answer[:300]):
            return Failure("refused", raw)
        return Failure("malformed", raw, error.fields, cut_off=reply.finish == "cut_off")
