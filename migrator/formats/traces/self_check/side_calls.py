"""Decides whether a model call that is not in the transcript rightly stays out of it."""

from dataclasses import dataclass

from migrator.formats.traces.request_logs import Conversation
from migrator.formats.traces.self_check.payloads import Said, strings_in
from migrator.formats.traces.self_check.placed import squeeze
from migrator.formats.traces.spans import Span, SpanTree, is_named_as_side_call


@dataclass(frozen=True, slots=True)
class LoggedCall:
    """A model call's span, with what its input and its output say."""

    span: Span
    sent: list[Said]
    answered: list[Said]

    @property
    def prompt(self) -> str:
        return self.span.prompt or next((said.text for said in self.sent if said.role == "system"), "")

    @property
    def questions(self) -> list[str]:
        return [said.text for said in self.sent if said.role == "user"]

    @property
    def tools_called(self) -> list[str]:
        return [said.text for said in self.answered if said.is_call]

    @property
    def has_history(self) -> bool:
        return any(said.role in ("assistant", "tool") for said in self.sent)


class SideCalls:
    """Recognises the model calls that do not belong in a conversation. `placed` are the calls that are in it."""

    def __init__(self, tree: SpanTree, conversation: Conversation, placed: list[LoggedCall]) -> None:
        self._tree = tree
        self._conversation = conversation
        self._placed = placed
        self._top_depth = min((len(tree.agents(call.span)) for call in placed), default=1)
        arguments = [call.arguments for message in conversation.messages for call in message.calls]
        self._tasks = set(strings_in(arguments))

    def is_in_sub_agent(self, span: Span) -> bool:
        return len(self._tree.agents(span)) > self._top_depth

    def explains(self, call: LoggedCall, *, has_final_answer: bool) -> bool:
        """Return whether a call is a sub-agent's, a first try, or one on the side such as a guardrail's.

        `has_final_answer` says that the transcript ends on the answer that the trace itself gave.
        """
        if self.is_in_sub_agent(call.span) or self._tasks.intersection(call.questions[:1]):
            return True
        if self._was_tried_again(call):
            return True
        if not self._has_own_prompt(call):
            return False
        opening = call.prompt or next((said.text for said in call.sent), "")
        if is_named_as_side_call([call.span, *self._tree.ancestors(call.span)], opening):
            return True
        if call.tools_called or not (call.prompt or self._conversation.instructions.prompt):
            return False
        return has_final_answer or self._precedes_agents_reply(call)

    def _was_tried_again(self, call: LoggedCall) -> bool:
        if not call.questions or call.tools_called:
            return False
        agents = self._tree.agents(call.span)
        same = [other.span for other in self._placed if other.sent == call.sent]
        return any(span.start >= call.span.start and self._tree.agents(span) == agents for span in same)

    def _has_own_prompt(self, call: LoggedCall) -> bool:
        if call.prompt:
            return squeeze(call.prompt) not in squeeze(self._conversation.instructions.prompt)
        asked = {message.text for message in self._conversation.messages if message.role == "user"}
        return bool(call.sent) and asked.isdisjoint(said.text for said in call.sent)

    def _precedes_agents_reply(self, call: LoggedCall) -> bool:
        """Return whether a later call is plainly the agent's, as it has tools or a history."""
        has_tools = bool(self._conversation.instructions.tools)
        return any(
            later.span.start >= call.span.start and (has_tools or later.has_history) for later in self._placed
        )
