"""Accounts for the logged calls that were joined into a session, and looks over the messages that came of them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from migrator.core.history import History
from migrator.core.messages import Message
from migrator.core.values import JsonObject
from migrator.formats.lenient_json import as_text, first_present
from migrator.formats.traces.message_trees import ID_KEYS, PARENT_KEYS
from migrator.formats.traces.request_logs import Conversation
from migrator.formats.traces.self_check.payloads import is_broken_json, said_in
from migrator.formats.traces.self_check.placed import Placed, squeeze
from migrator.formats.traces.self_check.structures import describe_unread

_RESPONSE_KEYS = ("response", "output", "outputs", "completion", "answer", "reply")


def check_record(raw: JsonObject, conversation: Conversation) -> Iterator[str]:
    """Doubt a record whose response says something that the conversation read from it lacks."""
    for key in _RESPONSE_KEYS:
        if not raw.get(key):
            continue
        ending = Placed(conversation.messages[_last_question(conversation.messages) + 1 :])
        said = [one for one in said_in(raw[key]) if one.role != "user"]
        is_bare_status = isinstance(raw[key], dict) and [one.text for one in said] == [as_text(raw[key])]
        if is_broken_json(raw[key]):
            yield f"its `{key}` is cut off, or is not valid JSON"
        elif not is_bare_status and not all(map(ending.has, said)):
            yield f"its `{key}` has a reply that is not in the transcript"


def _last_question(messages: Sequence[Message]) -> int:
    return max((at for at, message in enumerate(messages) if message.role == "user"), default=-1)


def check_replies(history: History) -> Iterator[str]:
    """Doubt the replies that are a structure which was not read, whatever they were read from."""
    return _unread_messages(history, "assistant")


def _unread_messages(history: History, role: str) -> Iterator[str]:
    for number, message in enumerate(history.messages, 1):
        if message.role == role and (unread := describe_unread(message)):
            yield f"message {number} {unread}"


def check_messages(history: History) -> Iterator[str]:
    """Doubt the user's messages that are not what they seem, mixed branches, and results with no certain call."""
    yield from _unread_messages(history, "user")
    children: dict[tuple[str, str], str] = {}
    for number, message in enumerate(history.messages, 1):
        if message.role not in ("user", "assistant"):
            continue
        if parent_id := as_text(first_present(message.raw, *PARENT_KEYS)):
            own_id = as_text(first_present(message.raw, *ID_KEYS))
            if children.setdefault((parent_id, message.role), own_id) != own_id:
                yield f"message {number} has the same parent as an earlier one, so two branches may be mixed"
    for position in history.orphan_results:
        call_id = history.messages[position].call_id or "(no id)"
        yield f"its history is incomplete: message {position + 1} is the result of {call_id}, a call that is gone"
    for position in history.paired_by_order:
        yield f"message {position + 1} is a result with no call id, and was paired by order"


@dataclass(frozen=True, slots=True)
class _LoggedTurn:
    """The last turn of a logged call or trace."""

    where: str
    question: str
    reply: str
    unfinished: str


class JoinCheck:
    """Collects the logged calls or traces of a session, and compares them with the history that was built from them."""

    def __init__(self) -> None:
        self._last_turns: list[_LoggedTurn] = []
        self._most_in_one: Counter[int] = Counter()
        self._given_anew: Counter[int] = Counter()
        self._continues_unknown_response = False
        self.has_own_copy = False

    def add(self, conversation: Conversation, where: str, *, is_call: bool) -> None:
        """Note one part of the session. If it is no logged call, it is the app's own copy and is taken on trust."""
        self.has_own_copy |= not is_call
        if self.has_own_copy:
            return
        messages = conversation.messages
        if not self._last_turns and conversation.record.get("previous_response_id"):
            self._continues_unknown_response = True
        position = _last_question(messages)
        question = messages[position].text if position >= 0 else ""
        reply = "".join(message.text for message in messages[-1:] if message.role == "assistant")
        self._last_turns.append(_LoggedTurn(where, question, reply, conversation.unfinished))
        self._most_in_one |= Counter(_reply_hashes(messages))
        self._given_anew.update(_reply_hashes(messages[position + 1 :]))

    def unplaced(self, history: History) -> Iterator[str]:
        """Doubt a history that does not have each logged turn and reply, once and as it was said."""
        if self.has_own_copy:
            return
        if self._continues_unknown_response:
            yield "it continues a response that is not in the files, so its earlier turns are missing"
        elif not history.turns:
            yield "it has no message from a user"
        for turn in history.turns:
            if not turn.messages[0].raw.get("content"):
                yield f"message {turn.position + 1} is a user's, and its content was not logged"
        yield from self._doubt_lost_turns(history)
        for reply, times in Counter(_reply_hashes(history.messages)).items():
            if times > max(self._most_in_one[reply], self._given_anew[reply]):
                yield "a reply is there more often than it was given, as the calls' histories do not line up"
                break

    def doubt_calls(self, history: History) -> Iterator[str]:
        if not self.has_own_copy:
            yield from _doubt_calls(history)

    def unfinished_turns(self, history: History) -> list[str]:
        """Return the warning of each trace that stops before a final reply, unless a later one has that reply."""
        finished = {turn.user_text for turn in history.turns if turn.finished}
        latest = {logged.question: logged.unfinished for logged in self._last_turns}
        return [warning for question, warning in latest.items() if warning and question not in finished]

    def _doubt_lost_turns(self, history: History) -> Iterator[str]:
        questions = {turn.user_text for turn in history.turns}
        replies = {squeeze(message.text) for message in history.messages if message.role == "assistant"}
        # Of the calls that answer one question, only the last must stay, as the others were generated again.
        latest = {logged.question: logged for logged in self._last_turns}
        for logged in latest.values():
            # An app may add retrieved text to the user's message for one call only.
            is_asked = logged.question in questions or any(
                text and text in logged.question for text in questions
            )
            if logged.question and not is_asked:
                yield f"the turn at {logged.where} is left out, as a later call's history does not have it"
            elif logged.reply and squeeze(logged.reply) not in replies:
                yield f"the reply at {logged.where} is left out, as a later call's history has another"


def _doubt_calls(history: History) -> Iterator[str]:
    said = [at for at, message in enumerate(history.messages) if message.role != "tool"]
    for use in history.uses:
        call = f"the call of {use.call.name[:60]} ({use.call.id[:60] or 'no id'})"
        if is_broken_json(use.call.arguments):
            yield f"{call} has arguments that are cut off, or are not valid JSON"
        if use.result is None and use.position < said[-1]:
            yield f"{call} has no result, though the conversation goes on"


def _reply_hashes(messages: Sequence[Message]) -> Iterator[int]:
    return (hash(message.text) for message in messages if message.role == "assistant" and message.text)
