"""Defines the `Turn` that an app is given, and copies what the app passes to it."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from pydantic import BaseModel

from migrator.core.errors import InputError
from migrator.core.instructions import Instructions, normalize_prompt
from migrator.core.messages import Message
from migrator.core.sessions import check_session_id
from migrator.core.values import JsonObject, new_id
from migrator.core.versions import version_of
from migrator.formats.app_messages import json_copy, json_messages
from migrator.formats.codecs import decode_messages
from migrator.hooks.log_once import OnceLogger
from migrator.hooks.signals import TurnSignals
from migrator.hooks.transactions import TurnOutcome
from migrator.hooks.usage import tokens_of
from migrator.store.tables.turns import TurnRecord

_BINDING_BETA = "thinking-binding-controls-2026-08-01"


class Turn:
    """One turn of one session. Its instructions do not change while it runs."""

    def __init__(
        self,
        session_id: str,
        instructions: Instructions,
        is_copy_of_prompt: Callable[[str], bool] = lambda text: False,
        *,
        digest: str | None = None,
        signals: TurnSignals | None = None,
    ) -> None:
        self._is_copy_of_prompt = is_copy_of_prompt
        self.session_id = session_id
        self.instructions = instructions
        self.version = version_of(digest)
        """A short name for the stored instructions that the turn is served, to label the app's own metrics with."""
        self._signals = signals or TurnSignals(OnceLogger().warning)
        self._messages: list[Message] = []
        self._ended = False

    def record(self, messages: Iterable[Mapping[str, Any] | BaseModel]) -> None:
        """Adds this turn's messages, in any vendor's shape, to the transcript. They are stored when the block ends.

        The usage that any of them reports counts towards the turn's tokens.
        """
        if self._ended:
            raise InputError("This turn has ended.", hint="Call `record` inside the `with` block.")
        if isinstance(messages, Iterator):
            messages = list(messages)
        parsed = parse_for_transcript(messages, self.instructions.prompt)
        self._signals.count_tokens(sum(map(tokens_of, messages)))
        self._messages += [
            one for one in parsed if one.role != "system" or not self._is_copy_of_prompt(one.text)
        ]

    def signal(self, name: str, value: float | bool) -> None:
        """Says how this turn went, as with `turn.signal("escalated", True)`. A bad signal is dropped with a warning."""
        self._signals.add(name, value)

    def messages(self, history: Iterable[Any]) -> list[Any]:
        """Returns the chat messages to send: the pinned prompt, then `history`.

        A stored copy of a prompt at the start of `history` is left out. Any other system message is context, and stays.
        """
        rest = list(history)
        role = "system"
        if rest and is_prompt(rest[0]) and self._is_prompt_text(prompt_text(rest[0])):
            role = rest.pop(0)["role"]
        return [{"role": role, "content": self.instructions.prompt}, *rest]

    def _is_prompt_text(self, text: str) -> bool:
        return normalize_prompt(text) == normalize_prompt(
            self.instructions.prompt
        ) or self._is_copy_of_prompt(text)

    def anthropic_options(self, thinking: Mapping[str, Any] | None = None) -> JsonObject:
        """Returns arguments that make Anthropic's `messages.create` drop thinking signed under other instructions.

        Send them on every request: after a rollback it is the newer blocks that no longer fit.
        """
        asked = thinking or self.instructions.model.get("thinking") or {"type": "adaptive"}
        return {
            "thinking": {**asked, "block_binding": {"prefix_mismatch_behavior": "drop_block"}},
            "extra_headers": {"anthropic-beta": _BINDING_BETA},
        }

    def _end(self, *, failed: bool) -> TurnOutcome:
        self._ended = True
        return TurnOutcome(tuple(self._messages), failed, signals=self._signals.end())


def is_prompt(message: object) -> bool:
    """Whether a chat message is a system or developer message."""
    return isinstance(message, Mapping) and str(message.get("role")).lower() in ("system", "developer")


def prompt_text(message: Mapping[str, Any]) -> str:
    """Returns the text of a system message, or "" if it cannot be read."""
    try:
        return Message.parse(json_copy(message)).text
    except (TypeError, ValueError):
        return ""


def parse_for_transcript(messages: Iterable[object], prompt: str) -> list[Message]:
    """Parses an app's messages, and leaves out any copy of the prompt.

    Such a copy in the transcript would follow the session into every replay.
    """
    try:
        parsed = decode_messages(json_messages(messages))
    except (TypeError, ValueError) as error:
        raise InputError(f"The messages cannot be recorded: {error}.") from None
    return [
        message
        for message in parsed
        if message.role != "system" or normalize_prompt(message.text) != normalize_prompt(prompt)
    ]


def new_turn(
    target: str,
    session_id: str,
    context: Mapping[str, Any] | None,
    attributes: Mapping[str, str] | None = None,
) -> TurnRecord:
    """Returns the record of a turn that is about to begin. Raises InputError for a bad session id or context."""
    try:
        return TurnRecord(
            new_id("t"),
            target,
            check_session_id(session_id),
            json_copy(context or {}),
            time.time(),
            attributes=attributes or {},
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"The turn cannot begin: {error}.") from None
