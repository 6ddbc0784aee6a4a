"""Puts a LangGraph thread's history back together after LangChain's SummarizationMiddleware has shortened it.

The middleware replaces the older messages in the thread's state with a summary, written as a user's message. The
thread's earlier checkpoints still have them, unless the app has deleted those.
"""

from collections.abc import AsyncIterator
from dataclasses import replace

from migrator.core.compactions import Compaction
from migrator.core.sessions import Transcript
from migrator.core.values import JsonObject
from migrator.formats.codecs.langchain import is_summary
from migrator.formats.lenient_json import as_object
from migrator.sources.transcripts import decode_or_refuse, decode_transcript


def summary_of(messages: list[object]) -> object | None:
    """Return the summary among a state's messages, if there is one."""
    return next(filter(is_summary, messages), None)


async def decode_thread(
    thread_id: str,
    messages: list[object],
    earlier_states: AsyncIterator[list[object]],
    revision: str,
    record: JsonObject,
) -> Transcript:
    """Decode a thread's messages, with those that summaries have replaced. Raises UnreadableError.

    `earlier_states` yields the messages as they were just before each summary, newest first. It is used only if
    there is a summary.
    """
    if summary_of(messages) is None:
        return decode_transcript(thread_id, messages, revision, record)
    states = [messages, *[state async for state in earlier_states]]
    whole: list[object] = []
    compactions = []
    for state in reversed(states):
        kept = [message for message in state if not is_summary(message)]
        replaced = _before_any_of(kept, whole)
        if summary := summary_of(state):
            [message] = decode_or_refuse([summary])
            end = len(decode_or_refuse(replaced))
            compactions.append(Compaction(message, 0, end, position=len(decode_or_refuse(whole))))
        whole = [*replaced, *kept]
    return replace(decode_transcript(thread_id, whole, revision, record), compactions=tuple(compactions))


def _before_any_of(kept: list[object], messages: list[object]) -> list[object]:
    """Return `messages` up to the first that is also in `kept`. A message keeps its id from one state to the next."""
    kept_ids = {as_object(message).get("id") for message in kept} - {None}
    for position, message in enumerate(messages):
        if as_object(message).get("id") in kept_ids:
            return messages[:position]
    return messages
