"""Groups the conversations that were decoded from trace files by session, and joins each group into one history."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import Literal

from migrator.core.history import History
from migrator.core.instructions import Instructions
from migrator.core.messages import Message
from migrator.core.sessions import Trace, Transcript
from migrator.core.values import digest_of
from migrator.formats.json_files import ErrorHandler, errors_at
from migrator.formats.lenient_json import as_object
from migrator.formats.traces.disk_sort import DiskSorter
from migrator.formats.traces.merge_histories import (
    append_new_messages,
    common_prefix_length,
    comparison_key,
    merge_after_summary,
    merge_overlapping,
)
from migrator.formats.traces.request_logs import Conversation
from migrator.formats.traces.self_check.session_check import JoinCheck, check_messages, check_replies
from migrator.formats.traces.trace_warnings import WarningHandler

_TEMPLATE_PREFIX_LENGTH = 20
"""Two prompts whose first characters are the same up to this length are taken to come from one template."""
_MIN_QUOTE_LENGTH = 10
"""A user's message that is shorter than this could appear in another text by chance."""


@dataclass(frozen=True, slots=True)
class SessionFragment:
    """The part of a session that one record or one trace contains, with where it was read."""

    conversation: Conversation
    extent: Literal["whole", "call", "rows"]
    """How much of the session it covers.

    "whole" is the session from its start. "call" is what one model call or trace saw, which may repeat earlier turns.
    "rows" is a run of messages that repeats nothing.
    """
    file: str
    line: int
    time: float = 0
    """When it was logged, in seconds since 1970, or 0 if that is unknown."""
    own_id: str | None = None
    """The id of its trace or request. It becomes the session's id if nothing else gives one."""
    is_retry: bool = False
    """Whether it asks the session's first question again, for a reply that takes the place of the first one."""


class SessionAssembler:
    """Collects fragments in any order, on disk, and then joins them into sessions."""

    def __init__(self) -> None:
        self._by_session: DiskSorter[SessionFragment] = DiskSorter()
        self._calls_without_session: DiskSorter[SessionFragment] = DiskSorter()

    def add(self, fragment: SessionFragment) -> None:
        session_id = fragment.conversation.session_id
        if isinstance(session_id, str):
            self._by_session.add(session_id, fragment, fragment.time)
        elif fragment.extent == "call":
            self._calls_without_session.add("", fragment, fragment.time)
        else:
            self._by_session.add(self._new_session_id(fragment), fragment)

    def assemble(self, on_error: ErrorHandler, on_warning: WarningHandler) -> Iterator[Trace]:
        """Yield each session. Call this once, after every fragment has been added."""
        with closing(self._calls_without_session):
            for _, calls in self._calls_without_session.groups():
                for call in calls:
                    self._assign_to_session(call)
        for session_id, fragments in self._by_session.groups():
            yield _join_fragments(session_id, fragments, on_error, on_warning)

    def close(self) -> None:
        self._by_session.close()
        self._calls_without_session.close()

    def _new_session_id(self, fragment: SessionFragment) -> str:
        """Make up an unused session id. It is the same on every import, so that a second import adds nothing."""
        base = fragment.own_id or _id_from_content(fragment.conversation)
        session_id = base
        number = 1
        while session_id in self._by_session:
            number += 1
            session_id = f"{base}-{number}"
        return session_id

    def _assign_to_session(self, call: SessionFragment) -> None:
        """Add a call that names no session to the session that it continues, or else to a new one."""
        conversation = call.conversation
        session_id = self._find_continued_session(conversation) or self._new_session_id(call)
        self._by_session.add(session_id, call, call.time)
        # The next call will either repeat this history or name this response.
        self._by_session.add_link(_history_digest(conversation.messages), session_id)
        if response_id := conversation.response_id or as_object(conversation.record.get("response")).get(
            "id"
        ):
            self._by_session.add_link(digest_of(response_id), session_id)

    def _find_continued_session(self, call: Conversation) -> str | None:
        """Find the session whose response the call names, or else the one whose history it repeats the most of."""
        previous_response_id = call.record.get("previous_response_id")
        if previous_response_id and (
            session_id := self._by_session.pop_link(digest_of(previous_response_id))
        ):
            return session_id
        for end in range(len(call.messages) - 1, 0, -1):
            if call.messages[end - 1].role != "assistant":
                continue
            if session_id := self._by_session.pop_link(_history_digest(call.messages[:end])):
                return session_id
        return None


def _id_from_content(conversation: Conversation) -> str:
    messages = [message.raw for message in conversation.messages]
    digest = digest_of([conversation.instructions.digest, messages])
    return f"s-{digest[:16]}"


def _history_digest(messages: list[Message]) -> str:
    """Hash the user's messages and the last reply. The rest is left out, since an app may not repeat it."""
    kept = [message for message in messages[:-1] if message.role == "user"] + messages[-1:]
    return digest_of([comparison_key(message) for message in kept])


def _join_fragments(
    session_id: str, fragments: Iterator[SessionFragment], on_error: ErrorHandler, on_warning: WarningHandler
) -> Trace:
    """Join the fragments of one session, which come in order of time."""
    earliest = next(fragments)
    joined = earliest.conversation
    check = JoinCheck()
    _show_to_check(earliest, check)
    completed = (_with_standing_prompt(fragment, earliest) for fragment in _mark_retries(earliest, fragments))
    for previous, fragment in pairwise(chain([earliest], completed)):
        if _is_duplicate(previous, fragment) or _only_quotes(joined, fragment):
            continue
        _show_to_check(fragment, check)
        with errors_at(fragment.file, fragment.line, on_error=on_error):
            joined = replace(
                joined,
                messages=_join_messages(joined.messages, fragment, earliest),
                instructions=_latest_instructions(joined.instructions, fragment.conversation.instructions),
                record=joined.record | fragment.conversation.record,
                metadata=joined.metadata | fragment.conversation.metadata,
                unplaced=joined.unplaced + fragment.conversation.unplaced,
            )
    history = History.of(joined.messages)
    place = f"{earliest.file}:{earliest.line}: session {session_id}"
    unplaced = _warn_of_session(history, check, place, on_warning)
    return Trace(
        Transcript(session_id, history, record=joined.record),
        joined.instructions,
        earliest.file,
        earliest.line,
        named=earliest.conversation.session_id is not None,
        metadata=joined.metadata,
        unplaced=(*joined.unplaced, *unplaced),
    )


def _warn_of_session(history: History, check: JoinCheck, place: str, on_warning: WarningHandler) -> list[str]:
    """Give each warning about a joined session, and return those which say that something logged was not placed."""
    lost = [f"{place}: {doubt}" for doubt in check.unplaced(history)]
    unread = [f"{place}: {doubt}" for doubt in check_replies(history)]
    others = [f"{place}: {doubt}" for doubt in chain(check.doubt_calls(history), check_messages(history))]
    for warning in chain(lost, unread, others, check.unfinished_turns(history)):
        on_warning(warning)
    # In the app's own copy, a reply that looks like a structure may well be what the agent wrote.
    return lost if check.has_own_copy else lost + unread


def _show_to_check(fragment: SessionFragment, check: JoinCheck) -> None:
    check.add(fragment.conversation, f"{fragment.file}:{fragment.line}", is_call=fragment.extent == "call")


def _mark_retries(earliest: SessionFragment, later: Iterator[SessionFragment]) -> Iterator[SessionFragment]:
    """Yield the `later` fragments, with those marked in which the user had the first reply generated again.

    They are not marked if the next call shows that the app sends no history, as the user then said one thing twice.
    """
    question = _only_question(earliest)
    repeats: list[SessionFragment] = []
    following = next(later, None)
    while question and following and _only_question(following) == question:
        repeats.append(following)
        following = next(later, None)
    sends_history = following is None or not _only_question(following)
    yield from (replace(repeat, is_retry=sends_history) for repeat in repeats)
    if following:
        yield following
        yield from later


def _only_question(fragment: SessionFragment) -> list[object]:
    """Return what the user said in a call that has one turn and no history, and otherwise nothing."""
    conversation = fragment.conversation
    if fragment.extent != "call" or History.of(conversation.messages).min_app_turns != 1:
        return []
    if conversation.record.get("previous_response_id") or conversation.record.get("conversation"):
        return []  # the vendor keeps the history
    return [comparison_key(message) for message in conversation.messages if message.role == "user"]


def _with_standing_prompt(fragment: SessionFragment, earliest: SessionFragment) -> SessionFragment:
    """Return the fragment with the start of its prompt, if only the session's `earliest` fragment logged that."""
    standing = earliest.conversation.standing_prompt
    later = fragment.conversation
    if not standing or later.standing_prompt or not later.instructions.prompt:
        return fragment
    instructions = replace(later.instructions, prompt=f"{standing}\n\n{later.instructions.prompt}")
    return replace(fragment, conversation=replace(later, instructions=instructions))


def _is_duplicate(previous: SessionFragment, fragment: SessionFragment) -> bool:
    """Return whether one call was logged twice. With no time to go by, the user may have said the same thing twice."""
    if fragment.extent != "call" or fragment.time == 0:
        return False
    return fragment.time == previous.time and fragment.conversation == previous.conversation


def _only_quotes(known: Conversation, fragment: SessionFragment) -> bool:
    """Return whether a call is about the conversation and not part of it, such as a call for a title or a summary.

    Such a call has a different prompt, and its one request quotes something that the user said. One with no prompt
    must quote a reply too.
    """
    known_prompt = known.instructions.prompt[:_TEMPLATE_PREFIX_LENGTH]
    prompt = fragment.conversation.instructions.prompt[:_TEMPLATE_PREFIX_LENGTH]
    if fragment.extent != "call" or not known_prompt or known_prompt == prompt:
        return False
    if len(fragment.conversation.messages) != 2:
        return False
    request = fragment.conversation.messages[0].text
    quoted_roles = {
        message.role
        for message in known.messages
        if len(message.text) >= _MIN_QUOTE_LENGTH and message.text in request and message.text != request
    }
    return "user" in quoted_roles and (bool(prompt) or "assistant" in quoted_roles)


def _join_messages(
    known: list[Message], fragment: SessionFragment, earliest: SessionFragment
) -> list[Message]:
    """Add a fragment's messages to those known. Raises ValueError if two copies of a whole session differ."""
    later = fragment.conversation.messages
    if fragment.extent == "rows":
        return known + later
    if fragment.extent == "call":
        awaits_reply = bool(known) and known[-1].role != "assistant"
        return (
            merge_overlapping(known, later, may_retry=awaits_reply or fragment.is_retry)
            or merge_after_summary(known, later)
            or append_new_messages(known, later)
        )
    common = common_prefix_length(known, later)
    if common == min(len(known), len(later)):
        return known + later[common:]
    where = f"line {earliest.line}" if earliest.file == fragment.file else f"{earliest.file}:{earliest.line}"
    session_id = fragment.conversation.session_id
    raise ValueError(f"session {session_id} is already on {where}, and differs from message {common + 1}")


def _latest_instructions(known: Instructions, later: Instructions) -> Instructions:
    """Take each part of the instructions from the later fragment, unless it logged none."""
    latest = later if later.prompt else known
    return replace(latest, tools=later.tools or known.tools, model=later.model or known.model)
