"""Finds, among the spans of one trace, the conversation that the user had with the top agent."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from migrator.core.history import History
from migrator.core.instructions import Instructions
from migrator.core.messages import Message
from migrator.formats.codecs import neutral
from migrator.formats.lenient_json import fields
from migrator.formats.lenient_json import parse_if_json
from migrator.formats.traces.conversations import Conversation
from migrator.formats.traces.joining import carried_on, relinked, whole_replies
from migrator.formats.traces.spans import Span


@dataclass(slots=True)
class _Thread:
    """Model calls that carry each other on. A guardrail, a router or a sub-agent has a thread of its own."""

    depth: int
    instructions: Instructions
    messages: list[Message]
    model: str = ""


class _Tree:
    def __init__(self, spans: list[Span]) -> None:
        self._by_id = {span.id: span for span in spans}
        ordered = sorted(self._by_id.values(), key=lambda span: (span.start, len(self.above(span))))
        self.spans = [span for span in ordered if not any(up.kind == "tool" for up in self.above(span))]
        """Without those inside a tool: whatever a tool asks a model is not the conversation."""

    def above(self, span: Span) -> list[Span]:
        """Nearest first."""
        found: dict[str, Span] = {}
        while span.parent and span.parent in self._by_id and span.parent not in found:
            span = self._by_id[span.parent]
            found[span.id] = span
        return list(found.values())


def conversation_in(spans: list[Span]) -> Conversation | None:
    """None if the trace logged no messages."""
    tree = _Tree(spans)
    threads, outer = _threads(tree), next(_outer(tree), None)
    if not threads and not outer:
        return None
    final = outer.messages[-1].text if outer else None
    handed_down = {
        value
        for thread in threads
        for message in thread.messages
        for call in message.calls
        for value in fields(call.arguments).values()
        if isinstance(value, str)
    }

    def rank(thread: _Thread) -> tuple[int, ...]:
        """Where an export lacks parents, a sub-agent still shows by being asked what a call's argument says."""
        asked = next((message.text for message in thread.messages if message.role == "user"), "")
        calls = any(message.calls for message in thread.messages)
        delegated = asked in handed_down and not (calls and thread is threads[0])
        ends_it = thread.messages[-1].text == final
        return -thread.depth, not delegated, ends_it, len(thread.messages), bool(thread.instructions.tools)

    top = max(reversed(threads), key=rank, default=outer)
    assert top is not None
    messages = max(top.messages, outer.messages if outer and outer.depth < 0 else [], key=len)
    named = next((span.session_id for span in tree.spans if span.session_id), None)
    record = {"model": top.model} if top.model else {}
    return Conversation(top.instructions, _with_results(relinked(messages), tree), record, named)


def _threads(tree: _Tree) -> list[_Thread]:
    calls = [
        (span, asked) for span in tree.spans if span.kind == "model" and (asked := span.asked()).messages
    ]
    # A framework and the client under it may both log one call. The client's is what was sent.
    doubled = {up.id for span, _ in calls for up in tree.above(span)}
    threads: list[_Thread] = []
    for span, asked in calls:
        if span.id not in doubled:
            above = tree.above(span)
            depth, said = (
                sum(up.kind == "agent" for up in above),
                whole_replies(asked.messages + span.answered()),
            )
            _add(threads, _Thread(depth, _told(asked.instructions, above), said, span.model), asked)
    return threads


def _told(told: Instructions, above: list[Span]) -> Instructions:
    """Some frameworks log the prompt and tools on the agent's span alone."""
    for span in above:
        if not (told.prompt and told.tools):
            with suppress(ValueError):
                own = span.asked().instructions
                told = Instructions(told.prompt or own.prompt, told.tools or own.tools)
        if span.kind == "agent":
            break
    return told


def _add(threads: list[_Thread], call: _Thread, asked: Conversation) -> None:
    has_history = any(message.role != "user" for message in asked.messages)
    for thread in reversed(threads):
        same_agent = thread.depth == call.depth and call.instructions.prompt in (
            thread.instructions.prompt,
            "",
        )
        # After a handoff, another agent carries the same history on.
        if (same_agent or (has_history and call.depth <= thread.depth)) and (
            joined := carried_on(thread.messages, call.messages, may_retry=True)
        ):
            thread.messages = joined
            return
        if same_agent and (asked.messages[0].role != "user" or call.instructions.prompt):
            repeats_the_call = asked.messages[0].calls and thread.messages[-1].calls
            thread.messages += call.messages[1:] if repeats_the_call else call.messages
            return
    threads.append(call)


def _outer(tree: _Tree) -> Iterator[_Thread]:
    """What the spans round the model calls logged, outermost first.

    A graph's whole state has depth -1, since it may hold more than the model saw.
    """
    for span in tree.spans:
        if span.kind in ("agent", "other") and span.output is not None:
            with suppress(ValueError):  # such a span may log anything at all
                asked, answered = span.asked(), span.answered()
                if "messages" in fields(span.output) and any(message.role == "user" for message in answered):
                    state = replace(span, input=span.output).asked()
                    told = state.instructions if state.instructions.prompt else asked.instructions
                    yield _Thread(-1 if len(tree.above(span)) < 2 else 0, told, state.messages)
                elif answered and any(message.role == "user" for message in asked.messages):
                    yield _Thread(0, asked.instructions, asked.messages + answered)


def _with_results(messages: list[Message], tree: _Tree) -> list[Message]:
    """A result that no later model call repeats is only on its tool's span."""
    tools = [span for span in tree.spans if span.kind == "tool" and span.output is not None]
    history, found = History.of(messages), list(messages)
    latest = history.turns[-1].position if history.turns else 0
    results = []
    for use in history.uses:
        by_id = (span for span in tools if span.call_id and span.call_id == use.call.id)
        by_name = (span for span in tools if not span.call_id and span.name == use.call.name)
        if span := next(by_id, None) or (next(by_name, None) if use.position >= latest else None):
            tools.remove(span)
            if use.result is None:
                output = span.output if isinstance(span.output, str) else parse_if_json(span.output)
                results.append((use.position, Message.parse(neutral.tool_result(use.call.id, output))))
    for position, result in reversed(results):
        found.insert(position + 1, result)
    return found
