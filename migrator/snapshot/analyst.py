"""Has the analyst write a summary's meaning, with exactly one chance to repair it."""

import json
import re
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Literal

from migrator.core.errors import RejectedError
from migrator.core.history import History
from migrator.core.instructions import Instructions
from migrator.core.models import Model, Request
from migrator.core.values import JsonObject
from migrator.formats.structured import MalformedError, Shape, as_data, plain_message
from migrator.snapshot.meaning import Meaning

_SHAPE = Shape(Meaning)
_DECLINES = re.compile(
    r"\bI(?: can['’]?t| cannot| won['’]t| will not| must decline|(?: am|['’]m) (?:unable|not able))\b"
)


@dataclass(frozen=True, slots=True)
class Failure:
    kind: Literal["refused", "rejected", "malformed"]
    raw_output: str
    invalid_fields: list[str] = field(default_factory=list)


async def summarize(
    analyst: Model, instructions: Instructions, history: History
) -> tuple[Meaning, str] | Failure:
    """The meaning, with the raw output that it was read from."""
    conversation = {
        "agent_instructions": instructions.prompt,
        "agent_tools": sorted(instructions.tool_names),
        "before_first_turn": list(map(plain_message, history.preamble)),
        "turns": [
            {"turn": t.number, "messages": list(map(plain_message, t.messages))} for t in history.turns
        ],
    }
    first = await _ask(analyst, _prompt("summarize") + json.dumps(_SHAPE.strict_schema), conversation)
    if not isinstance(first, Failure) or first.kind != "malformed":
        return first
    repair = {
        "raw_output": first.raw_output,
        "invalid_fields": first.invalid_fields,
        "schema": _SHAPE.strict_schema,
        "conversation": conversation,
    }
    return await _ask(analyst, _prompt("repair"), repair)


def _prompt(name: str) -> str:
    return files("migrator.snapshot").joinpath("prompts", f"{name}.md").read_text("utf-8")


async def _ask(analyst: Model, prompt: str, data: JsonObject) -> tuple[Meaning, str] | Failure:
    try:
        reply = await analyst.complete(Request(Instructions(prompt), (as_data(data),), _SHAPE.strict_schema))
    except RejectedError as error:
        return Failure("rejected", str(error))
    raw = reply.message.text or reply.message.refusal
    if reply.finish == "refusal":
        return Failure("refused", raw)
    try:
        return _SHAPE.parse(raw), raw
    except MalformedError as error:
        refused = "{" not in raw and _DECLINES.search(raw[:300])
        return Failure("refused", raw) if refused else Failure("malformed", raw, error.fields)
