"""Finds, among the spans of one trace, the conversation that the user had with the top agent.

A trace may also contain the model calls of guardrails, routers and sub-agents. The calls are first joined into
candidate conversations, and then the likeliest candidate is chosen.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

from migrator.core.history import History
from migrator.core.instructions import Instructions
from migrator.core.messages import Message, ToolCall
from migrator.core.values import JsonObject
from migrator.formats.codecs import neutral
from migrator.formats.lenient_json import as_object
from migrator.formats.traces.merge_histories import (
    merge_overlapping,
    merge_parallel_calls,
    pair_results_by_order,
)
from migrator.formats.traces.request_logs import Conversation
from migrator.formats.traces.spans import Span


@dataclass(slots=True)
class _CandidateConversation:
    """A history that may be the user's: a series of model calls that continue each other, or an outer span's log."""

    depth: int
    """How many agent spans enclose it."""
    instructions: Instructions
    messages: list[Message]
    model: str = ""
    is_graph_state: bool = False
    """Whether it is the whole state of the top graph, which may contain more than the model saw."""


class _SpanTree:
    """The spans of one trace, linked to their parents."""

    def __init__(self, spans: list[Span]) -> None:
        self._by_id = {span.id: span for span in spans}
        ordered = sorted(self._by_id.values(), key=lambda span: (span.start, len(self.ancestors(span))))
        self.spans = [span for span in ordered if not self._is_inside_tool(span)]
        """The spans in order of time, without those inside a tool: what a tool asks a model is not the conversation."""

    def ancestors(self, span: Span) -> list[Span]:
        """List the spans that enclose `span`, nearest first."""
        found: dict[str, Span] = {}
        while span.parent and span.parent in self._by_id and span.parent not in found:
            span = self._by_id[span.parent]
            found[span.id] = span
        return list(found.values())

    def metadata(self) -> JsonObject:
        """Merge the metadata of every span but the tools'. An outer span's comes first, and wins."""
        merged: JsonObject = {}
        described = [span for span in self.spans if span.metadata and span.kind != "tool"]
        for span in sorted(described, key=lambda span: len(self.ancestors(span))):
            merged |= {name: value for name, value in span.metadata.items() if name not in merged}
        return merged

    def _is_inside_tool(self, span: Span) -> bool:
        return any(ancestor.kind == "tool" for ancestor in self.ancestors(span))


def find_main_conversation(spans: list[Span]) -> Conversation | None:
    """Return the user's conversation in one trace, or None if the trace logged no messages."""
    tree = _SpanTree(spans)
    candidates = _join_model_calls(tree)
    outer = _outermost_conversation(tree)
    if candidates:
        main = _choose_candidate(candidates, outer)
    elif outer:
        main = outer
    else:
        return None
    messages = main.messages
    if outer and outer.is_graph_state and len(outer.messages) > len(messages):
        messages = outer.messages
    messages = _add_tool_results(pair_results_by_order(messages), tree)
    session_id = next((span.session_id for span in tree.spans if span.session_id), None)
    record = {"model": main.model} if main.model else {}
    return Conversation(main.instructions, messages, record, session_id, metadata=tree.metadata())


def _choose_candidate(
    candidates: list[_CandidateConversation], outer: _CandidateConversation | None
) -> _CandidateConversation:
    """Choose the candidate that is likeliest to be the user's conversation. The latest wins a tie."""
    final_text = outer.messages[-1].text if outer else None
    argument_texts = _tool_argument_texts(candidates)

    def rank(candidate: _CandidateConversation) -> tuple[int, ...]:
        messages = candidate.messages
        question = next((message.text for message in messages if message.role == "user"), "")
        may_be_delegator = candidate is candidates[0] and any(message.calls for message in messages)
        # Even in an export with no parent ids, a sub-agent shows by being asked what a tool call's argument says.
        is_sub_agent = question in argument_texts and not may_be_delegator
        gives_final_answer = messages[-1].text == final_text
        has_tools = bool(candidate.instructions.tools)
        return -candidate.depth, not is_sub_agent, gives_final_answer, len(messages), has_tools

    return max(reversed(candidates), key=rank)


def _tool_argument_texts(candidates: list[_CandidateConversation]) -> set[str]:
    """Collect every string that was passed as an argument of a tool call."""
    texts: set[str] = set()
    for candidate in candidates:
        for message in candidate.messages:
            for call in message.calls:
                texts.update(value for value in as_object(call.arguments).values() if isinstance(value, str))
    return texts


def _join_model_calls(tree: _SpanTree) -> list[_CandidateConversation]:
    """Join the model calls that continue each other. A guardrail, a router or a sub-agent is a separate candidate."""
    calls = [(span, span.decode_input()) for span in tree.spans if span.kind == "model"]
    calls = [(span, request) for span, request in calls if request.messages]
    # A framework and the client under it may both log one call. The client's inner span has what was sent.
    enclosing_ids = {ancestor.id for span, _ in calls for ancestor in tree.ancestors(span)}
    candidates: list[_CandidateConversation] = []
    for span, request in calls:
        if span.id in enclosing_ids:
            continue
        ancestors = tree.ancestors(span)
        call = _CandidateConversation(
            depth=sum(ancestor.kind == "agent" for ancestor in ancestors),
            instructions=_inherit_instructions(request.instructions, ancestors),
            messages=merge_parallel_calls(request.messages + span.decode_output()),
            model=span.model,
        )
        _extend_or_add(candidates, call, request.messages)
    return candidates


def _inherit_instructions(instructions: Instructions, ancestors: list[Span]) -> Instructions:
    """Fill in a missing prompt or tools from the spans up to the nearest agent's, where some frameworks log them."""
    for span in ancestors:
        if not (instructions.prompt and instructions.tools):
            with suppress(ValueError):
                inherited = span.decode_input().instructions
                prompt = instructions.prompt or inherited.prompt
                instructions = Instructions(prompt, instructions.tools or inherited.tools)
        if span.kind == "agent":
            break
    return instructions


def _extend_or_add(
    candidates: list[_CandidateConversation], call: _CandidateConversation, sent: list[Message]
) -> None:
    """Extend the latest candidate that `call` continues, or else add it as a new one. `sent` is the call's input."""
    has_history = any(message.role != "user" for message in sent)
    prompt = call.instructions.prompt
    for candidate in reversed(candidates):
        same_agent = call.depth == candidate.depth and prompt in (candidate.instructions.prompt, "")
        # After a handoff, another agent continues the same history.
        may_be_handoff = has_history and call.depth <= candidate.depth
        if same_agent or may_be_handoff:
            merged = merge_overlapping(candidate.messages, call.messages, may_retry=True)
            if merged:
                candidate.messages = merged
                return
        if same_agent and (sent[0].role != "user" or prompt):
            repeats_tool_call = sent[0].calls and candidate.messages[-1].calls
            if repeats_tool_call:
                candidate.messages += call.messages[1:]
            else:
                candidate.messages += call.messages
            return
    candidates.append(call)


def _outermost_conversation(tree: _SpanTree) -> _CandidateConversation | None:
    """Return the conversation in the first agent, chain or graph span that logged one."""
    for span in tree.spans:
        if span.kind not in ("agent", "other") or span.output is None:
            continue
        with suppress(ValueError):  # such a span may log anything at all
            request = span.decode_input()
            output = span.decode_output()
            if "messages" in as_object(span.output) and _has_user_message(output):
                state = replace(span, input=span.output).decode_input()
                instructions = state.instructions if state.instructions.prompt else request.instructions
                is_top_graph = len(tree.ancestors(span)) < 2
                return _CandidateConversation(0, instructions, state.messages, is_graph_state=is_top_graph)
            if output and _has_user_message(request.messages):
                return _CandidateConversation(0, request.instructions, request.messages + output)
    return None


def _has_user_message(messages: list[Message]) -> bool:
    return any(message.role == "user" for message in messages)


def _add_tool_results(messages: list[Message], tree: _SpanTree) -> list[Message]:
    """Insert the tool results that no later model call repeats, and that are therefore only on the tools' spans."""
    tool_spans = [span for span in tree.spans if span.kind == "tool" and span.output is not None]
    history = History.of(messages)
    last_turn_start = history.turns[-1].position if history.turns else 0
    results = []
    for use in history.uses:
        span = _find_tool_span(tool_spans, use.call, match_by_name=use.position >= last_turn_start)
        if span is None:
            continue
        tool_spans.remove(span)
        if use.result is None:
            result = Message.parse(neutral.tool_result(use.call.id, span.output))
            results.append((use.position, result))
    completed = list(messages)
    for position, result in reversed(results):
        completed.insert(position + 1, result)
    return completed


def _find_tool_span(spans: list[Span], call: ToolCall, *, match_by_name: bool) -> Span | None:
    """Find the span that ran `call`.

    That is the span with the call's id. Failing that, `match_by_name` accepts a span with no id and the same tool name.
    """
    for span in spans:
        if span.call_id and span.call_id == call.id:
            return span
    if match_by_name:
        for span in spans:
            if not span.call_id and span.name == call.name:
                return span
    return None
