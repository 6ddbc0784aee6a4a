"""Adds to a conversation what only the tools' spans have: results that no model call repeats, and calls made by code."""

import re
from collections import defaultdict
from contextlib import suppress
from itertools import takewhile

from migrator.core.history import History, ToolUse
from migrator.core.messages import Message, ToolCall
from migrator.core.values import JsonObject
from migrator.formats.codecs import decode_messages, neutral
from migrator.formats.lenient_json import as_list, as_object, parse_if_json
from migrator.formats.traces.spans import Span, SpanTree

_INTERPRETER = "python_interpreter"
"""smolagents logs a reply's code as a call of this tool, which the model was never offered."""


def add_tool_spans(messages: list[Message], tree: SpanTree) -> list[Message]:
    """Return the messages with the calls and results that only the tools' spans in `tree` have."""
    tool_spans = [span for span in tree.spans if span.kind == "tool" and span.output is not None]
    if not tool_spans:
        return messages
    return _add_results(_add_calls_made_by_code(messages, tool_spans), tool_spans)


def _add_results(messages: list[Message], tool_spans: list[Span]) -> list[Message]:
    history = History.of(messages)
    last_turn_start = history.turns[-1].position if history.turns else 0
    remaining = list(tool_spans)
    results: dict[int, list[Message]] = defaultdict(list)
    # An earlier turn may have used the same id, so the last turn's calls have the first pick.
    for use in sorted(history.uses, key=lambda use: use.position < last_turn_start):
        span = _find_tool_span(remaining, use.call, match_by_name=use.position >= last_turn_start)
        if span is None:
            continue
        remaining.remove(span)
        if use.result is None:
            result = Message.parse(neutral.tool_result(use.call.id, _result_of(span)))
            results[_place_for_result(use, history)].append(result)
    return [one for position, message in enumerate(messages) for one in (message, *results[position])]


def _place_for_result(use: ToolUse, history: History) -> int:
    """Return the position after which a call's result goes, so that parallel calls' results keep their order."""
    earlier = takewhile(lambda other: other is not use, history.uses)
    positions = [other.result_position or 0 for other in earlier if other.position == use.position]
    return max([use.position, *positions])


def _find_tool_span(spans: list[Span], call: ToolCall, *, match_by_name: bool) -> Span | None:
    """Find the span that ran `call`.

    That is the span with the call's id. Failing that, `match_by_name` accepts a span with no id and the same tool
    name. Parallel calls may start in any order, so one that was given the call's arguments comes first.
    """
    for span in spans:
        if call.id and call.id == (span.call_id or span.id):
            return span
    if not match_by_name:
        return None
    named = [span for span in spans if not span.call_id and span.name == call.name]
    return max(named, key=lambda span: _arguments_of(span) == call.parsed, default=None)


def _arguments_of(span: Span) -> object:
    """Return what a tool was called with, without the wrapper that its tracer put round that."""
    match parse_if_json(span.input):
        case {"args": list(args), "kwargs": dict(named)}:
            return {"args": args, **named} if args else named
        case {"input": dict(arguments), **others} if not others:
            return arguments
        case arguments:
            return arguments


def _result_of(span: Span) -> object:
    """Return what a tool gave. Some tracers log that as a message, and MCP as parts under `content`."""
    match parse_if_json(span.output):
        case [{"role": "assistant" | "tool"} as message] | ({"role": "tool"} as message):
            with suppress(ValueError):
                return decode_messages([message])[0].text
    output = as_object(span.output)
    parts = as_list(output.get("content"))
    if output.keys() == {"content"} and parts and all("type" in as_object(part) for part in parts):
        return parts
    return span.output


def _add_calls_made_by_code(messages: list[Message], tool_spans: list[Span]) -> list[Message]:
    """Give each reply of the last turn whose code ran tools those calls, as an agent that writes code makes none."""
    history = History.of(messages)
    if not history.turns or any(use.call.name != _INTERPRETER for use in history.uses):
        return messages
    turn = history.turns[-1]
    remaining = list(tool_spans)
    completed = messages[: turn.position]
    is_replaced = False
    for message in turn.messages:
        if message.role == "assistant":
            calls = _take_calls_written_in(message.text, remaining)
            is_replaced = bool(calls)
            if calls:
                message = Message.parse({**message.raw, "tool_calls": calls})
        if not (is_replaced and message.role == "tool"):
            completed.append(message)
    return completed


def _take_calls_written_in(text: str, spans: list[Span]) -> list[JsonObject]:
    """Remove from the start of `spans` those that `text` writes as `name(`, and return them as calls."""
    written = re.findall(r"\b(\w+)\(", text)
    calls = []
    while spans and spans[0].name in written and spans[0].input is not None:
        span = spans.pop(0)
        written.remove(span.name)
        calls.append(neutral.tool_call(span.call_id or span.id, span.name, _arguments_of(span)))
    return calls
