"""Reads sessions through a source from a plug-in, which only has to list their ids and give their messages."""

import inspect
import time
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import suppress
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any
from uuid import UUID

from migrator.config.find_plugins import find_source
from migrator.config.load_settings import ConfigFile
from migrator.core.errors import InputError, PluginError, UnreadableError
from migrator.core.sessions import SessionInfo, Transcript
from migrator.core.values import JsonObject, digest_of
from migrator.formats.app_messages import json_messages
from migrator.formats.lenient_json import to_epoch_seconds
from migrator.plugins.plugin_thread import PluginThread
from migrator.plugins.results import WrongResultError
from migrator.sources.read_only import ReadOnlySource
from migrator.sources.transcripts import decode_transcript, describe_session

_PAGE_SIZE = 200
_FOLDER_ARGUMENT = "config_folder"
_REST_SECONDS = 20.0
"""After a hang, reads fail at once for this long, so that a command does not wait for each session in turn."""


class PluginSource(ReadOnlySource):
    """Adapts a plug-in to `ExternalSource`.

    Nothing is looked up or imported before the first read, so a missing or broken plug-in fails only what reads.
    """

    read_only_because = "a source from a plug-in only reads"

    def __init__(self, config: ConfigFile, target: str) -> None:
        self._config = config
        self._target = target
        self._opened: _OpenPlugin | None = None

    async def pages(self) -> AsyncIterator[list[SessionInfo]]:
        active_at = await self._plugin().list_sessions()
        ids = sorted(active_at)
        for start in range(0, len(ids), _PAGE_SIZE):
            page = []
            for session_id in ids[start : start + _PAGE_SIZE]:
                if info := await describe_session(
                    session_id, active_at[session_id], partial(self.read, session_id)
                ):
                    page.append(info)
            yield page

    async def read(self, session_id: str) -> Transcript | None:
        messages = await self._plugin().read_messages(session_id)
        if messages is None:
            return None
        return decode_transcript(session_id, messages, digest_of(messages), {"messages": messages})

    async def revision(self, session_id: str) -> str | None:
        """Return a digest of the session's messages, so that a plug-in cannot get it wrong."""
        messages = await self._plugin().read_messages(session_id)
        if messages is None:
            return None
        return digest_of(messages)

    async def close(self) -> None:
        if self._opened:
            await self._opened.close()
        self._opened = None

    def _plugin(self) -> "_OpenPlugin":
        """Return the open plug-in. A thread cannot be killed, so one that hung is left behind for a new one."""
        hung_at = self._opened.thread.hung_at if self._opened else None
        if self._opened and hung_at is not None and time.monotonic() > hung_at + _REST_SECONDS:
            self._opened.thread.close()
            self._opened = None
        if self._opened is None:
            thread = PluginThread(find_source(self._config, self._target))
            self._opened = _OpenPlugin(thread, self._config.target(self._target).options, self._config.folder)
        return self._opened


class _OpenPlugin:
    """A plug-in's object, with the thread that it lives on. The plain methods here run on that thread."""

    def __init__(self, thread: PluginThread, options: JsonObject, folder: Path) -> None:
        self.thread = thread
        self._options = options
        self._folder = folder
        self._made: Any = None

    async def list_sessions(self) -> dict[str, float]:
        """Return when each session was last active, by its id. That is 0 where the plug-in does not say."""
        try:
            return await self.thread.run("listing its sessions", self._list_sessions)
        except UnreadableError as error:  # no one session is at fault
            raise PluginError(f"The {self.thread.plugin} cannot list its sessions: {error}") from None

    async def read_messages(self, session_id: str) -> list[Any] | None:
        return await self.thread.run(
            f"reading session {session_id}", partial(self._read_messages, session_id)
        )

    async def close(self) -> None:
        """Call the object's `close`, if it has one. A fault there does not fail a command whose work is done."""
        with suppress(PluginError, UnreadableError):
            await self.thread.run("closing", self._close)
        self.thread.close()

    def _list_sessions(self) -> dict[str, float]:
        listed = self.thread.result_of(self._object().sessions())
        if isinstance(listed, Mapping):
            return {_session_id(id_): to_epoch_seconds(moment) for id_, moment in listed.items()}
        if isinstance(listed, str | bytes) or not isinstance(listed, Collection):
            raise WrongResultError(f"returned {type(listed).__name__}, not a list of ids")
        return dict.fromkeys(map(_session_id, listed), 0.0)

    def _read_messages(self, session_id: str) -> list[Any] | None:
        messages = self.thread.result_of(self._object().read(session_id))
        if messages is None:
            return None
        if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Collection):
            raise WrongResultError(f"returned {type(messages).__name__}, not a list of messages")
        try:
            return json_messages(messages)
        except (TypeError, ValueError, RecursionError):
            raise UnreadableError("its messages cannot be written as JSON") from None

    def _close(self) -> None:
        if hasattr(self._made, "close"):
            self.thread.result_of(self._made.close())

    def _object(self) -> Any:
        if self._made is None:
            self._made = self._make_object()
        return self._made

    def _make_object(self) -> Any:
        plugin = self.thread.plugin
        make = plugin.load()
        signature = inspect.signature(make)
        arguments = deepcopy(self._options)
        if _FOLDER_ARGUMENT in signature.parameters:
            arguments[_FOLDER_ARGUMENT] = self._folder
        try:
            signature.bind_partial(**arguments)  # a misspelt option would otherwise show as a missing one
            signature.bind(**arguments)
        except TypeError as error:
            known = ", ".join(name for name in signature.parameters if name != _FOLDER_ARGUMENT) or "none"
            raise PluginError(
                f"The target's `options` do not fit the {plugin}: {error}.", hint=f"Its options are: {known}."
            ) from None
        try:
            made = self.thread.result_of(make(**arguments))
        except UnreadableError as error:  # no one session is at fault
            raise InputError(str(error)) from None
        for method in ("sessions", "read"):
            if not callable(getattr(made, method, None)):
                raise PluginError(f"The {plugin} has no method `{method}`.")
        return made


def _session_id(listed: object) -> str:
    if not isinstance(listed, str | int | UUID):
        raise WrongResultError(f"returned a list of {type(listed).__name__}, not of ids")
    return str(listed)
