"""Decides whether two calls to one tool ask for the same thing."""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import cache

from migrator.checks.rules.differences import ABSENT, Difference, differences, part_of
from migrator.checks.rules.free_text import same_search
from migrator.core.instructions import Instructions
from migrator.core.messages import Message, ToolCall
from migrator.core.values import JsonObject


def same_call(
    recorded: ToolCall,
    made: ToolCall,
    known: Callable[[], str],
    tool: JsonObject | None = None,
    *,
    read_only: bool = False,
) -> bool:
    """Return whether two calls are the same but for reworded free text, omitted defaults and made-up ids.

    `known` gives all the text that the model had seen before the call, and `tool` is the tool's definition.
    A read-only call may also reword a search query, and leave out or add any optional argument.
    """
    if recorded.name != made.name:
        return False
    if recorded.arguments == made.arguments:
        return True
    changed = changed_arguments(recorded, made, known, tool)
    return all(read_only and _reads_the_same(difference, recorded, made) for difference in changed)


def changed_arguments(
    recorded: ToolCall, made: ToolCall, known: Callable[[], str], tool: JsonObject | None
) -> Iterator[Difference]:
    """Yield the differences that change what a call does."""
    definition = tool or {}
    schema = part_of(definition, "function", "parameters") or part_of(definition, "parameters")
    known = cache(known)
    return (each for each in differences(recorded.parsed, made.parsed, schema) if not each.is_harmless(known))


def known_before(instructions: Instructions, context: str, messages: Iterable[Message]) -> str:
    """Join all the text that a model has seen once it has been given these messages."""
    texts = [instructions.prompt, json.dumps(instructions.tools_of_all_agents, ensure_ascii=False), context]
    for message in messages:
        texts.append(message.text)
        texts.extend(call.arguments for call in message.calls)
    return "\n".join(texts)


def _reads_the_same(difference: Difference, recorded: ToolCall, made: ToolCall) -> bool:
    """Return whether a read-only call gets the same result despite this difference in its arguments."""
    if ABSENT not in (difference.was, difference.now):
        return same_search(difference.field, difference.was, difference.now)
    # Many schemas mark nothing as required, so the two calls must still have an argument in common.
    was = recorded.parsed
    now = made.parsed
    shares_one = isinstance(was, dict) and isinstance(now, dict) and not was.keys().isdisjoint(now)
    is_declared = difference.field in part_of(difference.schema, "properties")
    return shares_one and difference.is_optional and is_declared
