"""Opens the store and the sources that the config names, each when it is first needed."""

import asyncio
import getpass
import logging
import os
from collections.abc import Awaitable, Callable, Collection
from concurrent.futures import Future
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from migrator.api.models import Models
from migrator.api.secrets import read_secret
from migrator.config.load_settings import ConfigFile, way_to_project_above
from migrator.core.audit import Actor
from migrator.core.errors import InputError, StoreError, StoreMissingError
from migrator.core.runs import Run
from migrator.core.sessions import ExternalSource, Source
from migrator.prompt_sources.client import PromptSources
from migrator.rollout.context import RunContext
from migrator.rollout.rollback import roll_back_overdue_runs
from migrator.rollout.urgent_write import write_urgently
from migrator.sources.builtin import BuiltinSource
from migrator.sources.external import HookedSource
from migrator.store import Store, Tx, absolute_url, open_store
from migrator.text import public_url, well_formed

P = ParamSpec("P")
T = TypeVar("T")

log = logging.getLogger("migrator.audit")


class Resources:
    """The store, the sources and the models that the operations in this package share."""

    def __init__(self, config: ConfigFile, models: Models, *, store_url: str | None, read_only: bool) -> None:
        self.config = config
        self.models = models
        self.prompt_sources = PromptSources(config)
        self.read_only = read_only
        override = store_url or os.environ.get("MIGRATOR_STORE")
        if override:
            self.store_url = absolute_url(override, Path.cwd())
        else:
            self.store_url = absolute_url(config.config.store, config.folder)
        self._store_is_overridden = bool(override)
        self._store: Store | None = None
        self._opening = asyncio.Lock()
        self._external_sources: dict[str, ExternalSource] = {}
        self._noted_reads: set[tuple[str, str | None]] = set()
        self._last_note: Future[None] | None = None
        self._label_lock = asyncio.Lock()
        self._label_tasks: list[asyncio.Task[None]] = []
        self._closers = AsyncExitStack()

    @property
    def store_name(self) -> str:
        """The store's address, without any password."""
        return public_url(self.store_url)

    @property
    def is_connected(self) -> bool:
        return self._store is not None

    def actor(self, reason: str = "") -> Actor:
        """Returns who the operator is and why they act, for the audit log."""
        try:
            name = os.environ.get("MIGRATOR_OPERATOR") or getpass.getuser()
        except (KeyError, OSError):  # a container's user may have no name
            name = f"uid {os.getuid()}"
        return Actor(well_formed(name), well_formed(reason))

    async def store(self, *, create: bool = False) -> Store:
        """Returns the store, and opens it on first use. Opening it completes any rollback that is overdue."""
        async with self._opening:
            if self._store is None:
                self._store = await self._open(create)
                # The caller will meet the same error and report it, unless it needs no write.
                with suppress(StoreError):
                    await self.complete_overdue_rollbacks(self._store)
            return self._store

    async def read(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Runs `work` in a read transaction of the store."""
        store = await self.store()
        return await store.read(work, *args, **kwargs)

    async def _open(self, create: bool) -> Store:
        try:
            return await open_store(self.store_url, create=create, read_only=self.read_only)
        except StoreMissingError as error:
            if self.config.path is None and not self._store_is_overridden:
                error.hint = way_to_project_above() or (
                    "There is no migrator.toml here. If this is the wrong folder, cd or give --config."
                    " To set it up for your app, run `migrator init`; for an empty store, `migrator store create`."
                )
            raise

    async def note_reading(self, what: str, session_id: str | None) -> None:
        """Records in the audit log that content was read, once for each process.

        It does not wait for the write, since a rollback may have the store's lock.
        """
        if self.read_only or (what, session_id) in self._noted_reads:
            return
        self._noted_reads.add((what, session_id))
        actor = self.actor()
        store = await self.store()
        self._last_note = store.submit(
            lambda tx: tx.events.add(tx.now, "read", actor, what, None, session_id)
        )

    async def complete_overdue_rollbacks(self, store: Store) -> None:
        """Completes each scheduled rollback whose countdown has ended."""
        if not self.read_only and await store.read(lambda tx: bool(tx.runs.overdue_rollbacks(tx.now))):
            await write_urgently(store, roll_back_overdue_runs)
            # The caller came for something else, and must not wait for a prompt source that is down.
            self._label_tasks.append(asyncio.create_task(self.move_labels_back()))

    async def move_labels_back(self, *, retry: Collection[str] = ()) -> None:
        """Moves back the labels of the runs that are rolled back, and tries again for the runs in `retry`.

        The rollback stands whatever happens here, so a failure shows in the run's view and is not raised.
        """
        from migrator.rollout.move_labels_back import (
            move_labels_back,  # most commands need none of a run's code
        )

        async with self._label_lock:
            try:
                await move_labels_back(await self.store(), self.prompt_sources, self.actor(), retry=retry)
            except StoreError as error:
                log.warning("A label may not have been moved back. %s", error)

    async def disconnect(self) -> None:
        store = self._store
        self._store = None
        if store:
            await store.close()

    async def context(self, target: str) -> RunContext:
        """Returns the store, the source and the models that work on a target needs."""
        store = await self.store()
        external = self.external_source(target)
        allow_partial = self.config.target(target).allow_partial_history
        source: Source = BuiltinSource(store, target, allow_partial)
        if external:
            source = HookedSource(external, store, target, allow_partial)
        return RunContext(store, source, self.models.live, self.prompt_sources)

    async def context_of(self, run: Run) -> RunContext:
        """Returns the context for a run, and refuses a config that names another kind of source.

        The run would find other transcripts there under the same ids, and take them for its own.
        """
        source = self.config.target(run.target).source
        if source != run.migration.source:
            raise InputError(
                f"Run {run.id} reads its sessions from {run.migration.source}, and this config from {source}.",
                hint="Give --config the file that it was started with.",
            )
        return await self.context(run.target)

    def external_source(self, target: str) -> ExternalSource | None:
        """Returns a target's source, or None if that is the built-in one. It connects only on first use."""
        if self.config.target(target).source == "builtin":
            return None
        if target not in self._external_sources:
            source = self._open_external_source(target)
            self._closers.push_async_callback(source.close)
            self._external_sources[target] = source
        return self._external_sources[target]

    def _open_external_source(self, target: str) -> ExternalSource:
        from migrator.sources.plugin_source import PluginSource
        from migrator.sources.registry import open_external_source

        settings = self.config.target(target)
        if settings.has_plugin_source:
            return PluginSource(self.config, target)
        url = settings.url or read_secret(f"targets.{target}.url_env", settings.url_env) or ""
        try:
            settings.check_url(url)
        except ValueError as error:
            raise InputError(f"{settings.url_env} does not contain the source's address: {error}.") from None
        key = read_secret(f"targets.{target}.api_key_env", settings.api_key_env)
        return open_external_source(settings, url, key, self.config.folder)

    def on_close(self, close: Callable[[], Awaitable[None]]) -> None:
        """Has `close` awaited when these resources are closed, before the store is."""
        self._closers.push_async_callback(close)

    async def close(self) -> None:
        """Closes the sources, waits for the labels and for the audit log's reads, and closes the store."""
        await self._closers.aclose()
        await asyncio.gather(*self._label_tasks)
        try:
            if self._last_note:
                await asyncio.wrap_future(self._last_note)
        except StoreError as error:
            log.warning("This reading is not in the audit log. %s", error)
        await self.disconnect()
