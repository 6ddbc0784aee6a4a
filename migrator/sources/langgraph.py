"""Reads the threads of a LangGraph Agent Server, over its REST API."""

import uuid
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

import httpx
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_exponential

from migrator.config.target_config import TargetConfig
from migrator.core.errors import InputError, OutageError, SchemaError, UnreadableError
from migrator.core.sessions import SessionInfo, Transcript
from migrator.core.values import JsonObject, to_json
from migrator.formats.http_replies import TooLargeError, fetch
from migrator.formats.lenient_json import as_list, as_object, first_present, to_epoch_seconds
from migrator.sources.summarized_threads import decode_thread, summary_of
from migrator.sources.transcripts import describe_session

_PAGE_SIZE = 200
_OVERLAP = 20
_HISTORY_PAGE_SIZE = 50
_MAX_REPLY_BYTES = 256_000_000
"""This is large because a page contains the whole state of each of its threads."""
_MAX_REPLY_SECONDS = 120


class _ServerAwayError(OutageError):
    """The server did not answer, or answered that it cannot right now. The request is worth another attempt."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message, hint="Check the target's `url`.")
        self.status = status


class LangGraphSource:
    """Reads and restores LangGraph threads, each of which is a session.

    No error quotes a response, since the server's own messages can quote a user.
    """

    def __init__(self, url: str, key: str | None, settings: TargetConfig) -> None:
        headers = httpx.Headers({"content-type": "application/json"})
        if key:
            headers["x-api-key"] = key
        try:
            self._client = httpx.AsyncClient(
                base_url=url, headers=headers, timeout=httpx.Timeout(60, connect=10)
            )
        except httpx.InvalidURL:
            raise InputError("The target's `url` is not a valid address.") from None
        except ValueError:
            raise InputError(
                "A proxy in HTTP_PROXY, HTTPS_PROXY or ALL_PROXY cannot be used.",
                hint="Give a valid http://, https://, socks5:// or socks5h:// address.",
            ) from None
        self._where = f"The LangGraph server at {self._client.base_url.netloc.decode()}"
        self._settings = settings

    @retry(
        retry=retry_if_exception_type(_ServerAwayError),
        stop=stop_after_attempt(3),
        wait=wait_exponential(0.25),
        reraise=True,
    )
    async def _request(self, path: str, body: JsonObject | None = None) -> Any:
        """POST `body`, or GET if there is none. Returns the reply's JSON, or None for a 404."""
        if body:
            request = self._client.build_request("POST", path, content=to_json(body))
        else:
            request = self._client.build_request("GET", path)
        send = partial(self._client.send, stream=True)
        try:
            response = await fetch(send, request, max_bytes=_MAX_REPLY_BYTES, seconds=_MAX_REPLY_SECONDS)
        except TooLargeError as error:
            raise SchemaError(f"{self._where} cannot be read: {error}.") from None
        except httpx.HTTPError as error:
            raise _ServerAwayError(f"{self._where} is unreachable ({type(error).__name__}).") from None
        return self._parse(response)

    def _parse(self, response: httpx.Response) -> Any:
        status = response.status_code
        answered = f"{self._where} answered {status}."
        if status in (401, 403):
            raise OutageError(answered, hint="Check the key in the variable that `api_key_env` names.")
        if status in (408, 429) or status >= 500:
            raise _ServerAwayError(answered, status)
        if status == 404:
            return None
        if not response.is_success:
            raise SchemaError(answered)
        try:
            return response.json()
        except (ValueError, RecursionError):
            raise SchemaError(
                f"{self._where} did not answer with JSON.", hint="Check the target's `url`."
            ) from None

    async def pages(self) -> AsyncIterator[list[SessionInfo]]:
        """List every thread once, in pages.

        The API pages by offset, so deleting a thread shifts the later ones. Each page must therefore overlap the one
        before, and if it does not, the search steps back.
        """
        offset = 0
        last_id = ""
        while True:
            threads = await self._search(offset)
            overlaps = threads and threads[0]["thread_id"] <= last_id
            if offset and not overlaps:
                offset = max(0, offset - _PAGE_SIZE + _OVERLAP)
                continue
            unseen = [thread for thread in threads if thread["thread_id"] > last_id]
            if unseen:
                last_id = unseen[-1]["thread_id"]
                page = [await self._describe(thread) for thread in unseen]
                yield list(filter(None, page))
            if len(threads) < _PAGE_SIZE:
                return
            offset += _PAGE_SIZE - _OVERLAP

    async def _search(self, offset: int) -> list[JsonObject]:
        # In any order but by id, a new turn would move its thread to another page.
        query: JsonObject = {
            "limit": _PAGE_SIZE,
            "offset": offset,
            "sort_by": "thread_id",
            "sort_order": "asc",
        }
        if self._settings.graph:
            query["metadata"] = {"graph_id": self._settings.graph}
        threads = await self._request("/threads/search", query)
        if not isinstance(threads, list) or not all(
            isinstance(as_object(t).get("thread_id"), str) for t in threads
        ):
            raise SchemaError(f"{self._where} has no list of threads.", hint="Check the target's `url`.")
        return threads

    async def _describe(self, thread: JsonObject) -> SessionInfo | None:
        active_at = to_epoch_seconds(first_present(thread, "state_updated_at", "updated_at"))
        return await describe_session(thread["thread_id"], active_at, partial(self._decode, thread, thread))

    async def _decode(self, thread: JsonObject, state: JsonObject) -> Transcript:
        values = as_object(state.get("values"))
        key = self._settings.messages_key
        status = thread.get("status")
        messages = values.get(key) if values else []
        if not isinstance(messages, list):
            raise UnreadableError(f"its state has no list `{key}`; set the target's `messages_key`")
        record = {"metadata": thread.get("metadata"), "status": status}
        record |= {name: state.get(name) for name in ("values", "next", "interrupts", "checkpoint")}
        revision = f"{as_object(state.get('checkpoint')).get('checkpoint_id')} {status}"
        # A run that was cancelled leaves the status `interrupted` too, with nothing to answer.
        waits_for_input = bool(state.get("interrupts")) and status != "busy"
        thread_id = thread["thread_id"]
        earlier = self._states_before_summaries(thread_id, messages)
        transcript = await decode_thread(thread_id, messages, earlier, revision, record)
        return replace(transcript, busy=status == "busy", interrupted=waits_for_input)

    async def _states_before_summaries(
        self, thread_id: str, messages: list[object]
    ) -> AsyncIterator[list[object]]:
        """Yield the messages as they were just before each summary was written, newest first."""
        summary = summary_of(messages)
        reached = False  # a turn may have written a newer summary since `messages` were read
        async for state in self._ancestry(thread_id):
            older = as_list(as_object(state.get("values")).get(self._settings.messages_key))
            if summary_of(older) == summary:
                reached = True
            elif reached:
                yield older
                summary = summary_of(older)
                if summary is None:
                    return

    async def _ancestry(self, thread_id: str) -> AsyncIterator[JsonObject]:
        """Yield a thread's latest state and those that led to it. The server lists those of abandoned forks too."""
        query: JsonObject = {"limit": _HISTORY_PAGE_SIZE}
        wanted_id = None
        while True:
            states = as_list(await self._read_thread(f"/threads/{thread_id}/history", query))
            for state in map(as_object, states):
                checkpoint_id = as_object(state.get("checkpoint")).get("checkpoint_id")
                query["before"] = {"configurable": {"checkpoint_id": checkpoint_id}}
                if wanted_id in (None, checkpoint_id):
                    yield state
                    wanted_id = as_object(state.get("parent_checkpoint")).get("checkpoint_id")
                    if wanted_id is None:
                        return
            if len(states) < _HISTORY_PAGE_SIZE:
                return

    async def _read_thread(self, path: str, body: JsonObject | None = None) -> Any:
        """Request part of a thread that exists. A fault that only this thread has makes it unreadable."""
        try:
            return await self._request(path, body)
        except (SchemaError, _ServerAwayError) as error:
            if isinstance(error, _ServerAwayError) and error.status != 500:
                raise
            raise UnreadableError("the server has the thread, and cannot give its state") from None

    async def read(self, session_id: str) -> Transcript | None:
        if not _is_uuid(session_id):
            return None
        thread = await self._request(f"/threads/{session_id}")
        if thread is None:
            return None
        state = await self._read_thread(f"/threads/{session_id}/state")
        if state is None:
            return None
        return await self._decode({**as_object(thread), "thread_id": session_id}, as_object(state))

    async def revision(self, session_id: str) -> str | None:
        transcript = await self.read(session_id)
        if transcript is None:
            return None
        return transcript.revision

    def restored_ids(self, session_id: str) -> Iterator[str]:
        return (str(uuid.uuid4()) for _ in count())

    def why_not_restore(self, transcript: Transcript) -> str | None:
        if transcript.record.get("next"):
            return "its graph had stopped part-way, and a new thread cannot be put back at that point"
        return None

    async def restore(self, transcript: Transcript, new_id: str) -> None:
        """Create a thread with the transcript's state, in one request, so that no existing thread is ever updated."""
        if not _is_uuid(new_id):
            raise InputError("A LangGraph thread's id is a UUID.", hint="Leave `--as` out to get one.")
        metadata = {**as_object(transcript.record["metadata"]), "restored_from": transcript.session_id}
        thread: JsonObject = {"thread_id": new_id, "metadata": metadata, "if_exists": "raise"}
        if values := transcript.record["values"]:
            thread["supersteps"] = [
                {"updates": [{"values": values, "as_node": "__start__"}]},
                {"updates": [{"values": None, "as_node": "__end__"}]},
            ]
        await self._request("/threads", thread)

    async def close(self) -> None:
        await self._client.aclose()


def _is_uuid(text: str) -> bool:
    try:
        return str(uuid.UUID(text)) == text
    except ValueError:
        return False
