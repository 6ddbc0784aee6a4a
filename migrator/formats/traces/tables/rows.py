"""Defines a row of a table of messages, and reads the words that tables use for roles."""

from collections.abc import Mapping
from typing import NamedTuple

from migrator.core.errors import InputError
from migrator.formats.traces.tables.columns import plain_word

_ROLE_WORDS = {
    "system": "system developer system_message system_prompt",
    "user": "user human customer client visitor caller guest end_user inbound incoming human_message",
    "assistant": "assistant agent ai bot chatbot model gpt llm ai_agent ai_assistant outbound outgoing ai_message",
    "call": "tool_call tool_use function_call",
    "tool": "tool function observation tool_result tool_response tool_output function_result function_response"
    " function_call_output tool_message",
}
_ROLES = {plain_word(word): role for role, words in _ROLE_WORDS.items() for word in words.split()}


class MessageRow(NamedTuple):
    """One row, with where it was read."""

    file: str
    line: int
    role: str
    """A message's role, "call" for a row that is only a tool call, or "" if the text is a whole message as JSON."""
    cells: dict[str, str]
    """The cells that are not empty, by field."""
    others: dict[str, str]
    """The other cells that are not empty, by column."""

    @property
    def makes_call(self) -> bool:
        if self.role == "assistant":
            return not self.cells.keys().isdisjoint(("tool_calls", "tool", "arguments"))
        return self.role == "call"

    def error(self, cause: str, hint: str = "") -> InputError:
        return InputError.at(self.file, self.line, cause, hint=hint)


def role_words(given: Mapping[str, str]) -> dict[str, str]:
    """Return the role for each `plain_word`: the usual ones, and those that the operator has `given`."""
    return _ROLES | {plain_word(word): role for word, role in given.items()}
