"""Accounts for the spans of one trace: each model call, each tool's span, and the question and the final answer."""

import re
from collections import Counter
from collections.abc import Iterator

from migrator.core.history import History
from migrator.formats.lenient_json import as_list, as_object, without_keys
from migrator.formats.traces.request_logs import Conversation
from migrator.formats.traces.self_check.links import Doubt, check_links
from migrator.formats.traces.self_check.outer_spans import OuterSpans
from migrator.formats.traces.self_check.payloads import is_broken_json, said_in, strings_in
from migrator.formats.traces.self_check.placed import Placed, has_question
from migrator.formats.traces.self_check.side_calls import LoggedCall, SideCalls
from migrator.formats.traces.spans import Span, SpanTree, is_named_as_side_call

_NOT_A_CHAT = re.compile(r"embed|rerank", re.IGNORECASE)
_HTTP_REQUEST = re.compile(r"(?:HTTP|GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS)\b")
_TEXT_WRAPPERS = frozenset({"text", "content", "completion", "output", "output_text", "generated_text"})
_OTHER_WRAPPERS = frozenset({"response", "result", "reply", "message", "data", "final_output", "value"})
_MEASURE = re.compile(r"tokens?(?:_|$)|latency|elapsed|_ms$", re.IGNORECASE)
_NOT_SAID = ("tools", "functions", "tool_choice", "response_format", "config", "metadata")
_PROSE_WORDS = 4
_ADK_SUMMARY_OF_TOOLS = "(merged"
_HANDOFF_SPAN = "handoff to "
"""OpenInference names the span of an Agents SDK handoff after the next agent, and not after the tool."""


def check_empty_trace(tree: SpanTree) -> Iterator[Doubt]:
    """Doubt a trace in which no conversation was found, unless it has no sign of one."""
    if signs := [span for span in tree.all_spans if _is_sign_of_turn(span) and _may_be_chat(span)]:
        span = next((span for span in signs if span.kind == "model"), signs[0])
        yield Doubt(span, "has no conversation that could be read, so its trace is left out")


class TraceCheck:
    """Compares the spans of a trace with the conversation that was read from them."""

    def __init__(self, tree: SpanTree, conversation: Conversation) -> None:
        self._tree = tree
        self._conversation = conversation
        self._history = History.of(conversation.messages)
        self._everything = Placed(conversation.messages)
        self._replies = Placed([message for message in conversation.messages if message.role == "assistant"])
        self._calls = [
            LoggedCall(span, said_in(span.input), said_in(span.output)) for span in _model_spans(tree)
        ]
        self._placed = [
            call for call in self._calls if call.answered and self._replies.has_all(call.answered)
        ]
        self._side_calls = SideCalls(tree, conversation, self._placed)
        self._outer = OuterSpans(tree, self._history)

    def broken_links(self) -> Iterator[Doubt]:
        return check_links(self._tree, [call.span for call in self._placed])

    def unplaced(self) -> Iterator[Doubt]:
        """Doubt each span whose call, question or answer is not in the conversation as it was logged."""
        tools_on_the_side: Counter[str] = Counter()
        has_final_answer = self._outer.has_final_answer
        for call in self._calls:
            is_placed = call in self._placed
            if not is_placed and self._side_calls.explains(call, has_final_answer=has_final_answer):
                tools_on_the_side.update(call.tools_called)
            elif cause := self._doubt_call(call, is_placed=is_placed):
                yield Doubt(call.span, cause)
        yield from self._doubt_tool_spans(tools_on_the_side)
        yield from self._doubt_agents_with_no_call()
        yield from self._doubt_question_and_answer()

    def unfinished(self) -> Doubt | None:
        """Doubt a conversation that stops before a final reply, unless the trace shows that it really did."""
        steps = [span for span in self._tree.spans if span.kind in ("model", "tool")]
        last = self._history.messages[-1]
        if not steps or steps[-1].failed or (last.role == "assistant" and not last.calls):
            return None
        # An agent with structured output gives its answer as the arguments of a call that nothing runs.
        awaits_result = self._history.awaited_calls and any(said.is_call for said in self._outer.answer)
        if self._outer.has_final_answer and not awaits_result:
            return None
        return Doubt(
            steps[-1], "is followed by no final reply: the turn is still open, or a later span is missing"
        )

    def _doubt_call(self, call: LoggedCall, *, is_placed: bool) -> str:
        span = call.span
        if is_broken_json(span.input) or is_broken_json(span.output):
            return "has an input or output that is cut off, or is not valid JSON"
        if is_placed:
            return self._doubt_input(call) or self._doubt_whole_output(span)
        if span.failed or self._is_logged_by(span, self._placed):
            return ""
        if not call.answered:
            return "is a model call with no reply that could be read"
        return "is a model call whose reply is not in the transcript"

    def _doubt_input(self, call: LoggedCall) -> str:
        if not self._has_input(call, is_first=call is self._placed[0]):
            return "is a model call whose input is not in the transcript"
        if call is self._placed[0] and self._may_have_unread_prompt(call.span):
            return "is a model call whose input has a text that was not read, which may be the prompt"
        if call.sent:
            return ""
        others = [other for other in self._calls if other.sent]
        # Some tracers log an input only for a turn's first call, and then none of the calls has a history.
        is_usual = others and not any(other.has_history for other in others)
        if is_usual or self._is_logged_by(call.span, others):
            return ""
        return "is a model call with no input that could be read"

    def _has_input(self, call: LoggedCall, *, is_first: bool) -> bool:
        """Return whether the transcript has what a call was sent. After the first call, a summary may stand for some."""
        if any(said.role for said in call.sent):
            replies = [said for said in call.sent if said.role == "assistant" and (is_first or said.is_call)]
            questions = call.questions if is_first else call.questions[-1:]
            return self._everything.has_all(replies) and all(map(self._has_question, questions))
        phrases = [
            text for text in strings_in(call.span.input) if " " in text.strip() and not as_object(text)
        ]
        if is_first and not self._has_all_prose(call.span):
            return False
        return not phrases or any(map(self._has_question, phrases))

    def _has_all_prose(self, span: Span) -> bool:
        """Return whether each sentence in an input of the app's own design is in the transcript or the prompt."""
        texts = strings_in(without_keys(as_object(span.input), _NOT_SAID))
        return all(self._has_question(text) for text in texts if _is_prose(text))

    def _may_have_unread_prompt(self, span: Span) -> bool:
        if self._conversation.instructions.prompt:
            return False
        texts = (value for value in as_object(span.input).values() if isinstance(value, str))
        return any(_is_prose(text) and not self._has_question(text) for text in texts)

    def _has_question(self, question: str) -> bool:
        return self._everything.has_text(question) or has_question(self._conversation, question)

    def _is_logged_by(self, span: Span, others: list[LoggedCall]) -> bool:
        """Return whether one of `others` encloses a span or lies in it, as when a framework and its client log one call."""
        enclosing = self._tree.ancestors(span)
        return any(other.span in enclosing or span in self._tree.ancestors(other.span) for other in others)

    def _doubt_whole_output(self, span: Span) -> str:
        """Doubt an output that became a reply whole, if it may instead be a wrapper round the reply."""
        output = as_object(span.output)
        replies = [message.text for message in self._history.messages if message.role == "assistant"]
        match as_list(span.output):
            case [str(text)] if _is_prose(text) and [text] in map(as_list, replies):
                return "has an output that is a list of one text, which is kept whole as the reply's text"
        wrappers = _TEXT_WRAPPERS
        if any(map(_MEASURE.search, output)):  # a model does not time itself or count its tokens
            wrappers |= {"answer", *_OTHER_WRAPPERS}
        if span.kind != "model" or (len(output) == 1 and any(map(as_object, output.values()))):
            wrappers |= _OTHER_WRAPPERS
        if wrappers.isdisjoint(output) or output not in map(as_object, replies):
            return ""
        return "has an output in an unknown form, which is kept as the reply's text"

    def _doubt_tool_spans(self, tools_on_the_side: Counter[str]) -> Iterator[Doubt]:
        uses = self._history.uses
        unclaimed = Counter(use.call.name for use in uses) + tools_on_the_side
        call_ids = {use.call.id for use in uses if use.call.id}
        results = [message.text for message in self._history.messages if message.role == "tool"]
        for span in self._tree.spans:
            if span.kind != "tool" or span.name.startswith(_ADK_SUMMARY_OF_TOOLS):
                continue
            words = self._possible_tool_names(span)
            name = next((word for word in words if unclaimed[word] > 0), "")
            unclaimed[name] -= 1
            if not (name or span.call_id in call_ids or self._side_calls.is_in_sub_agent(span)):
                yield Doubt(span, "ran a tool, and the transcript has no such call")
            elif is_broken_json(span.output) and span.output in results:
                yield Doubt(span, "has a result that is cut off, or is not valid JSON")

    def _possible_tool_names(self, span: Span) -> list[str]:
        if span.name.startswith(_HANDOFF_SPAN):
            sdk_result = {"assistant": span.name.removeprefix(_HANDOFF_SPAN)}
            return [
                use.call.name
                for use in self._history.uses
                if use.call.name.startswith("transfer_to_")
                or (use.result and as_object(use.result.text) == sdk_result)
            ]
        return [span.name, *re.split(r"[\s.:]+", span.name)]  # such as `execute_tool NAME` or `NAME.tool`

    def _doubt_agents_with_no_call(self) -> Iterator[Doubt]:
        """Doubt an agent whose answer is neither in the transcript nor that of a model call which was accounted for."""
        enclosing_ids = {span.id for call in self._calls for span in self._tree.ancestors(call.span)}
        for span in self._tree.spans:
            if span.kind != "agent" or span.id in enclosing_ids or span is self._outer.answering_span:
                continue
            if not is_named_as_side_call([span], "") and not self._everything.has_all(said_in(span.output)):
                yield Doubt(span, "is an agent with no model call, whose answer is not in the transcript")

    def _doubt_question_and_answer(self) -> Iterator[Doubt]:
        outer = self._outer
        if outer.asked_span and not any(map(self._has_question, outer.question)):
            yield Doubt(outer.asked_span, "was asked something that is not in the transcript")
        if outer.answering_span and not outer.has_final_answer:
            yield Doubt(outer.answering_span, "gave a final answer on which the transcript does not end")
        if outer.source and not self._placed and (cause := self._doubt_only_source(outer.source)):
            yield Doubt(outer.source, cause)

    def _doubt_only_source(self, span: Span) -> str:
        """Doubt an outer span from which, with no model call to go by, the whole conversation was read."""
        logged = LoggedCall(span, said_in(span.input), said_in(span.output))
        if not self._has_input(logged, is_first=True):
            return "has an input that is not all in the transcript"
        if not self._replies.has_all(said for said in logged.answered if said.is_call):
            return "has a tool call in its output that is not in the transcript"
        return self._doubt_whole_output(span)


def _is_prose(text: str) -> bool:
    return len(text.split()) >= _PROSE_WORDS and not (as_object(text) or as_list(text))


def _is_sign_of_turn(span: Span) -> bool:
    if span.kind != "other" or span.input or span.output or span.model:
        return True
    return bool(span.session_id) and not span.parent and not _HTTP_REQUEST.match(span.name)


def _may_be_chat(span: Span) -> bool:
    return not _NOT_A_CHAT.search(f"{span.name} {span.model}")


def _model_spans(tree: SpanTree) -> list[Span]:
    """List the model calls outside tools, and any span that names a model and has no such call in or round it."""
    calls = [span for span in tree.all_spans if span.kind == "model"]
    enclosing_ids = {span.id for call in calls for span in tree.ancestors(call)}

    def is_unrecognised_call(span: Span) -> bool:
        if span.kind != "other" or not span.model or span.id in enclosing_ids or not calls:
            return False
        return not any(ancestor.kind == "model" for ancestor in tree.ancestors(span))

    found = [span for span in tree.spans if span.kind == "model" or is_unrecognised_call(span)]
    return list(filter(_may_be_chat, found))
