"""Finds which column of a table has the session, the role, the text and so on."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from migrator.core.errors import InputError
from migrator.text import clip, first_few

_USUAL_NAMES = {
    "session": (
        "session_id conversation_id thread_id chat_id conv_id convo_id dialog_id dialogue_id",
        "session_uuid conversation_uuid session_key",
        "session conversation thread chat",
        "ticket_id case_id ticket",
    ),
    "role": (
        "role message_role",
        "sender_role author_role sender_type author_type speaker_role speaker_type",
        "speaker", "sender", "author", "from", "actor", "who", "message_type", "direction", "type",
    ),
    "content": (
        "content message_content",
        "text message_text body message_body",
        "message msg utterance",
    ),
    "turn": ("turn turn_index turn_number turn_no turn_idx",),
    "index": (
        "message_index message_number message_no message_order msg_index",
        "seq sequence seq_no sequence_number position ordinal sort_order",
        "index idx", "order", "step",
    ),
    "time": ("sent_at", "timestamp", "created_at", "created", "datetime", "inserted_at", "ts", "time"),
    "date": ("date",),
    "id": ("message_id msg_id", "id"),
    "tool_calls": ("tool_calls tool_calls_json", "tool_call function_call"),
    "tool": ("tool_name function_name tool_call_name", "tool function"),
    "arguments": (
        "tool_arguments tool_args tool_input tool_parameters tool_params tool_call_arguments tool_call_args",
        "function_arguments function_args",
        "arguments args",
    ),
    "result": ("tool_result tool_output tool_response function_result function_response function_output", "result"),
    "call_id": ("tool_call_id tool_use_id function_call_id", "call_id"),
    "name": ("name",),
    "prompt": ("system_prompt system_message system_instruction",),
    "tools": ("tools tool_definitions",),
    "metadata": ("metadata",),
}  # fmt: skip
"""The names of each field's column, the likeliest first. Names in one string are as likely as each other."""

FIELDS = tuple(_USUAL_NAMES)
ROLES = ("system", "user", "assistant", "tool")
COLUMNS_HINT = "Name the columns, as in --column session=Ticket --column role=Sender --column content=Body."
_NOT_A_LETTER = re.compile(r"[\W_]+")


@dataclass(frozen=True, slots=True)
class TableOptions:
    """What the operator has said about the tables. Whatever is left out is found from their headers."""

    columns: Mapping[str, str] = field(default_factory=dict)
    """The column for each of FIELDS. An empty name says that there is none."""
    roles: Mapping[str, str] = field(default_factory=dict)
    """One of ROLES for each word in the column of roles."""
    separator: str | None = None
    encoding: str | None = None


def plain_word(text: str) -> str:
    """Reduce a name to its letters and digits in lower case, so that `Session ID` and `sessionId` are the same."""
    return _NOT_A_LETTER.sub("", unicodedata.normalize("NFKC", text).casefold()) or text.strip()


class Columns:
    """The columns of one table, given the names in its header."""

    def __init__(self, names: Sequence[str], options: TableOptions) -> None:
        self.names = names
        self._given = options.columns
        self._words = list(map(plain_word, names))
        self._candidates = {name: self._positions(wanted) for name, wanted in self._given.items() if wanted}
        taken = {position for positions in self._candidates.values() for position in positions}
        for name, usual in _USUAL_NAMES.items():
            if name not in self._given:
                self._candidates[name] = self._likeliest(usual, taken)
        self.fields = {name: positions[0] for name, positions in self._candidates.items() if positions}
        """The position of each field that the table has."""
        self.others = {
            _NOT_A_LETTER.sub("_", name.lower()).strip("_"): position
            for position, name in enumerate(names)
            if self._words[position] and position not in self.fields.values()
        }
        """The position of each other column, by the name that it would have as an attribute."""

    def _positions(self, *names: str) -> list[int]:
        wanted = set(map(plain_word, names))
        return [position for position, word in enumerate(self._words) if word in wanted]

    def _likeliest(self, usual: tuple[str, ...], taken: set[int]) -> list[int]:
        for names in usual:
            if positions := [
                position for position in self._positions(*names.split()) if position not in taken
            ]:
                return positions
        return []

    @property
    def describe_messages(self) -> bool:
        """Whether the table has text, and either roles or sessions."""
        return "content" in self.fields and ("role" in self.fields or "session" in self.fields)

    def require_usable(self, file: str, line: int | None) -> None:
        """Raise InputError if a column is missing, or if two could be the same field."""
        listed = first_few([clip(name, 40) for name in self.names if name], 30)
        for name, positions in self._candidates.items():
            if len(positions) > 1:
                either = " and ".join(f"`{self.names[position]}`" for position in positions)
                hint = f"Choose one with --column {name}=NAME, or rename the other."
                raise InputError.at(file, line, f"the columns {either} could each be the {name}", hint=hint)
            if not positions and name in self._given:
                raise InputError.at(file, line, f"there is no column `{self._given[name]}` among: {listed}")
        if not self.describe_messages:
            missing = "role" if "content" in self.fields else "content"
            raise InputError.at(
                file, line, f"there is no {missing} column among: {listed}", hint=COLUMNS_HINT
            )
        may_have_sessions = self.others or self.fields.keys() & {"id", "name"}
        if may_have_sessions and "session" not in self.fields and "session" not in self._given:
            hint = "Name it with --column session=NAME. If the file is one conversation, give --column session= alone."
            raise InputError.at(file, line, f"there is no session column among: {listed}", hint=hint)
