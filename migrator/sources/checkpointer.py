"""Reads the threads of a LangGraph app that has a checkpointer on SQLite or PostgreSQL, and no server."""

from collections.abc import AsyncIterator
from dataclasses import replace
from functools import partial

from migrator.core.errors import UnreadableError
from migrator.core.sessions import SessionInfo, Transcript
from migrator.core.values import JsonObject
from migrator.formats.codecs.langchain import is_summary
from migrator.formats.lenient_json import as_object
from migrator.sources.checkpoint_tables import Checkpoint, CheckpointTables, Head
from migrator.sources.checkpoint_values import special_channel
from migrator.sources.database import Database
from migrator.sources.read_only import ReadOnlySource
from migrator.sources.summarized_threads import decode_thread, summary_of
from migrator.sources.transcripts import describe_session, is_valid_id, withdrawn_turns

_PAGE_SIZE = 200
_INPUT_CHANNEL = "__start__"
_INTERRUPT_CHANNEL = "__interrupt__"


class CheckpointerSource(ReadOnlySource):
    """Reads the threads in a checkpointer's tables, each of which is a session. It cannot restore one."""

    read_only_because = "a checkpointer's tables are only read"

    def __init__(self, database: Database, messages_key: str) -> None:
        self._db = database
        self._tables = CheckpointTables(database)
        self._key = messages_key
        self._schema_checked = False

    async def pages(self) -> AsyncIterator[list[SessionInfo]]:
        await self._db.close()  # the file may have been replaced, or the schema changed
        await self._tables.check_schema()
        active_at = await self._tables.threads()
        ids = sorted(active_at)
        for start in range(0, len(ids), _PAGE_SIZE):
            yield await self._describe(ids[start : start + _PAGE_SIZE], active_at)

    async def _describe(self, thread_ids: list[str], active_at: dict[str, float]) -> list[SessionInfo]:
        heads: dict[str, Head] = {}
        if valid_ids := list(filter(is_valid_id, thread_ids)):
            heads = await self._tables.heads(valid_ids)
        page = []
        for thread_id in thread_ids:
            read = partial(self._read_from, thread_id, heads.get(thread_id))
            if info := await describe_session(thread_id, active_at[thread_id], read):
                page.append(info)
        return page

    async def _head(self, thread_id: str) -> Head | None:
        if not self._schema_checked:
            await self._tables.check_schema()
            self._schema_checked = True
        return (await self._tables.heads([thread_id])).get(thread_id)

    async def read(self, session_id: str) -> Transcript | None:
        transcript = await self._read_from(session_id, await self._head(session_id))
        if transcript is None:
            return None
        abandoned = await self._abandoned_messages(session_id, transcript.record)
        return replace(transcript, record=transcript.record | withdrawn_turns(abandoned))

    async def _abandoned_messages(self, thread_id: str, record: JsonObject) -> list[object]:
        """Return the messages that the thread left behind when it last went back to an earlier checkpoint."""
        fork_id = await self._tables.last_abandoned(thread_id, record["checkpoint"]["checkpoint_id"])
        if fork_id is None:
            return []
        current = record["values"].get(self._key, [])
        abandoned = await self._older_messages(thread_id, fork_id)
        return [message for message in abandoned if message not in current and not is_summary(message)]

    async def _read_from(self, thread_id: str, head: Head | None) -> Transcript | None:
        if head is None:
            return None
        if not head.checkpoint_id:
            raise UnreadableError("it has only the checkpoints of subgraphs, and none of the top graph")
        checkpoint = await self._tables.checkpoint(thread_id, head.checkpoint_id)
        if checkpoint is None:  # the app has just deleted it, and may have written a newer one
            latest = await self._head(thread_id)
            if latest == head:
                raise UnreadableError("its checkpoint is damaged")
            return await self._read_from(thread_id, latest)
        messages = self._messages(checkpoint)
        earlier = self._states_before_summaries(thread_id, checkpoint.id, messages)
        transcript = await decode_thread(
            thread_id, messages, earlier, head.revision, _record(checkpoint, head)
        )
        interrupted = any(write["channel"] == _INTERRUPT_CHANNEL for write in head.writes)
        return replace(transcript, interrupted=interrupted)

    def _messages(self, checkpoint: Checkpoint) -> list[object]:
        """Return a checkpoint's messages. Raises UnreadableError if they are anywhere but in it."""
        key = self._key
        messages = checkpoint.values.get(key)
        if key in checkpoint.problems:
            raise UnreadableError(checkpoint.problems[key])
        if isinstance(messages, list):
            return messages
        if channel := special_channel(messages):
            raise UnreadableError(f"its `{key}` are kept by a {channel}, which cannot be read")
        if messages is None and key in checkpoint.written:
            raise UnreadableError(
                f"its checkpoint has no value for `{key}`, as when a DeltaChannel keeps them"
            )
        if checkpoint.written <= {_INPUT_CHANNEL}:
            return []  # its first run has only just begun
        raise UnreadableError(f"its state has no list `{key}`; set the target's `messages_key`")

    async def _states_before_summaries(
        self, thread_id: str, checkpoint_id: str, messages: list[object]
    ) -> AsyncIterator[list[object]]:
        """Yield the messages as they were just before each summary was written, newest first.

        A summary stays until the next one replaces it, so the checkpoint before it is found by bisection.
        """
        ancestors = await self._tables.ancestors(thread_id, checkpoint_id)
        while summary := summary_of(messages):
            before = None
            low = 0
            high = len(ancestors)
            while low < high:
                middle = (low + high) // 2
                older = await self._older_messages(thread_id, ancestors[middle])
                if summary_of(older) == summary:
                    low = middle + 1
                else:
                    before = older
                    high = middle
            if not before:
                return
            yield before
            messages = before
            ancestors = ancestors[low + 1 :]

    async def _older_messages(self, thread_id: str, checkpoint_id: str) -> list[object]:
        checkpoint = await self._tables.checkpoint(thread_id, checkpoint_id)
        if checkpoint is None or self._key not in checkpoint.written:
            return []
        return self._messages(checkpoint)

    async def revision(self, session_id: str) -> str | None:
        head = await self._head(session_id)
        if head is None:
            return None
        return head.revision

    async def close(self) -> None:
        await self._db.close()


def _record(checkpoint: Checkpoint, head: Head) -> JsonObject:
    """Return what the exact copy keeps of a thread beside its messages, and name any part that it lacks."""
    record: JsonObject = {
        "checkpoint": {"checkpoint_id": checkpoint.id},
        "metadata": checkpoint.metadata,
        "values": checkpoint.values,
        "pending_writes": head.writes,
    }
    unread = {*checkpoint.problems, *as_object(checkpoint.metadata.get("counters_since_delta_snapshot"))}
    if unread := unread & checkpoint.written:
        names = ", ".join(f"`{name}`" for name in sorted(unread))
        record["lacks"] = f"a snapshot lacks {names} of its state, which cannot be read"
    return record
