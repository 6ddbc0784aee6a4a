"""Finds, among the spans of one trace, the conversation that the user had with the top agent.

A trace may also contain the model calls of guardrails, routers and sub-agents. The calls are first joined into
candidate conversations, and then the likeliest candidate is chosen.
"""

from contextlib import suppress
from dataclasses import dataclass, field, replace

from migrator.core.instructions import Instructions
from migrator.core.messages import Message
from migrator.core.values import JsonObject
from migrator.formats.lenient_json import as_object, without_keys
from migrator.formats.traces.merge_histories import (
    merge_after_summary,
    merge_overlapping,
    merge_parallel_calls,
    pair_results_by_order,
)
from migrator.formats.traces.request_logs import MESSAGE_LIST_KEYS, PROMPT_KEYS, Conversation
from migrator.formats.traces.span_inputs import decode_input
from migrator.formats.traces.span_outputs import decode_output
from migrator.formats.traces.spans import Span, SpanTree, is_named_as_side_call
from migrator.formats.traces.tool_spans import add_tool_spans

_NOT_SETTINGS = ("model", *MESSAGE_LIST_KEYS, *PROMPT_KEYS, "tools", "functions")


@dataclass(slots=True)
class _CandidateConversation:
    """A history that may be the user's: a series of model calls that continue each other, or an outer span's log."""

    depth: int
    """How many agent spans enclose it."""
    instructions: Instructions
    messages: list[Message]
    span: Span
    """The span of its latest model call, or the outer span that logged it."""
    record: JsonObject = field(default_factory=dict)
    """The model and settings of its first call."""
    is_side_call: bool = False
    """Whether its prompt or the names of its spans say that it is for a guardrail, a router or a title."""
    is_graph_state: bool = False
    """Whether it is the whole state of the top graph, which may contain more than the model saw."""


def find_main_conversation(tree: SpanTree) -> Conversation | None:
    """Return the user's conversation in one trace, or None if the trace logged no messages."""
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
    messages = add_tool_spans(pair_results_by_order(messages), tree)
    session_id = next((span.session_id for span in tree.spans if span.session_id), None)
    vendors_conversation = _sent_with(main.span, "conversation")
    return Conversation(
        main.instructions,
        messages,
        main.record,
        session_id or as_object(vendors_conversation).get("id") or vendors_conversation,
        metadata=tree.metadata(),
        response_id=_api_response(main.span).get("id"),
    )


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
        return (
            -candidate.depth,
            not is_sub_agent,
            gives_final_answer,
            has_tools or not candidate.is_side_call,
            len(messages),
            has_tools,
        )

    return max(reversed(candidates), key=rank)


def _tool_argument_texts(candidates: list[_CandidateConversation]) -> set[str]:
    """Collect every string that was passed as an argument of a tool call."""
    texts: set[str] = set()
    for candidate in candidates:
        for message in candidate.messages:
            for call in message.calls:
                texts.update(value for value in as_object(call.arguments).values() if isinstance(value, str))
    return texts


def _join_model_calls(tree: SpanTree) -> list[_CandidateConversation]:
    """Join the model calls that continue each other. A guardrail, a router or a sub-agent is a separate candidate."""
    candidates: list[_CandidateConversation] = []
    for span, request, replies in _decode_model_calls(tree):
        if not request.messages:
            _continue_sibling(candidates, span, replies)
            continue
        ancestors = tree.ancestors(span)
        instructions = _inherit_instructions(request.instructions, ancestors)
        call = _CandidateConversation(
            depth=len(tree.agents(span)),
            instructions=instructions,
            messages=merge_parallel_calls(request.messages + replies),
            span=span,
            record=_model_and_settings(span),
            is_side_call=is_named_as_side_call(
                [span, *ancestors], instructions.prompt or request.messages[0].text
            ),
        )
        if candidates and _is_next_step(candidates[-1], call, request.messages, tree):
            candidates[-1].messages += replies
            candidates[-1].span = span
        else:
            _extend_or_add(candidates, call, request.messages)
    return candidates


def _decode_model_calls(tree: SpanTree) -> list[tuple[Span, Conversation, list[Message]]]:
    """Decode each model call once, as its span, its request and its replies. Raises ValueError, naming the span.

    A framework and the client under it may both log one call. The inner span has what was sent, if it has any input.
    """
    calls = []
    for span in tree.spans:
        if span.kind == "model":
            try:
                calls.append((span, decode_input(span), decode_output(span)))
            except ValueError as error:
                raise ValueError(f"{span.label}: {error}") from None
    with_input = [span for span, request, _ in calls if request.messages]
    wrapper_ids = {ancestor.id for span in with_input for ancestor in tree.ancestors(span)}
    calls = [call for call in calls if call[0].id not in wrapper_ids]
    call_ids = {span.id for span, request, _ in calls if request.messages}
    return [
        call for call in calls if not any(ancestor.id in call_ids for ancestor in tree.ancestors(call[0]))
    ]


def _model_and_settings(span: Span) -> JsonObject:
    record = {
        "model": span.model,
        "model_settings": without_keys(span.settings, _NOT_SETTINGS),
        "previous_response_id": _sent_with(span, "previous_response_id"),
    }
    return {key: value for key, value in record.items() if value}


def _sent_with(span: Span, key: str) -> object:
    """Return a parameter of a call to the Responses API, which is among its settings or echoed in its response."""
    return span.settings.get(key) or _api_response(span).get(key)


def _api_response(span: Span) -> JsonObject:
    """Return the Responses API's response to a call, or nothing if another API was called or it was not logged."""
    response = span.response or as_object(span.output)
    return response if response.get("object") == "response" else {}


def _continue_sibling(candidates: list[_CandidateConversation], span: Span, replies: list[Message]) -> None:
    """Add the replies of a call that logged no input to the latest candidate under the same parent."""
    siblings = [candidate for candidate in candidates if candidate.span.parent == span.parent]
    if siblings and replies:
        candidate = max(reversed(siblings), key=lambda sibling: not sibling.is_side_call)
        candidate.messages += replies
        candidate.span = span


def _is_next_step(
    earlier: _CandidateConversation, call: _CandidateConversation, sent: list[Message], tree: SpanTree
) -> bool:
    """Return whether a call follows on from tool calls, though its tracer logged only the user's message again.

    It would be a retry, except that a tool has run since, or that another agent has taken over.
    """
    if sent[-1].role != "user" or not earlier.messages[-1].calls or call.depth != earlier.depth:
        return False
    asked = [message.text for message in earlier.messages if message.role == "user"]
    if asked != [message.text for message in sent if message.role == "user"]:
        return False
    if tree.agents(earlier.span) != tree.agents(call.span):
        return True
    if call.instructions.prompt not in (earlier.instructions.prompt, ""):
        return False
    return any(
        span.kind == "tool" and earlier.span.start <= span.start <= call.span.start for span in tree.spans
    )


def _inherit_instructions(instructions: Instructions, ancestors: list[Span]) -> Instructions:
    """Fill in a missing prompt or tools from the spans up to the nearest agent's, where some frameworks log them."""
    for span in ancestors:
        if not (instructions.prompt and instructions.tools):
            with suppress(ValueError):
                inherited = decode_input(span).instructions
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
        merged = None
        if same_agent or may_be_handoff:
            merged = merge_overlapping(candidate.messages, call.messages, may_retry=True)
        if same_agent and not merged:
            merged = merge_after_summary(candidate.messages, call.messages)
        if same_agent and not merged and (sent[0].role != "user" or prompt):
            repeats_tool_call = sent[0].calls and candidate.messages[-1].calls
            merged = candidate.messages + call.messages[1 if repeats_tool_call else 0 :]
        if merged:
            candidate.messages = merged
            candidate.span = call.span
            return
    candidates.append(call)


def _outermost_conversation(tree: SpanTree) -> _CandidateConversation | None:
    """Return the conversation in the first agent, chain or graph span that logged one."""
    for span in tree.spans:
        if span.kind not in ("agent", "other") or span.output is None:
            continue
        with suppress(ValueError):  # such a span may log anything at all
            request = decode_input(span)
            output = decode_output(span)
            if "messages" in as_object(span.output) and _has_user_message(output):
                state = decode_input(replace(span, input=span.output))
                instructions = state.instructions if state.instructions.prompt else request.instructions
                is_top_graph = len(tree.ancestors(span)) < 2
                return _CandidateConversation(
                    0, instructions, state.messages, span, is_graph_state=is_top_graph
                )
            if output and _has_user_message(request.messages):
                return _CandidateConversation(0, request.instructions, request.messages + output, span)
    return None


def _has_user_message(messages: list[Message]) -> bool:
    return any(message.role == "user" for message in messages)
