"""Opens the store and the sources that the config names, each when it is first needed."""

import asyncio
import getpass
import logging
import os
from concurrent.futures import Future
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from migrator.api.models import Models
from migrator.api.secrets import secret
from migrator.config.load_settings import ConfigFile
from migrator.core.errors import InputError, StoreError, StoreMissingError
from migrator.core.runs import Actor, Run
from migrator.core.sessions import ExternalSource
from migrator.rollout.context import RunContext
from migrator.rollout.rollback import complete_overdue
from migrator.rollout.urgent_write import write_urgently
from migrator.sources.builtin import BuiltinSource
from migrator.sources.external import HookedSource
from migrator.store import Store, absolute_url, open_store
from migrator.text import public_url, well_formed

log = logging.getLogger("migrator.audit")


class Resources:
    def __init__(self, config: ConfigFile, models: Models, *, store_url: str | None, read_only: bool) -> None:
        self.config = config
        self.models = models
        self.read_only = read_only
        override = store_url or os.environ.get("MIGRATOR_STORE")
        self.store_url = (
            absolute_url(override, Path.cwd())
            if override
            else absolute_url(config.config.store, config.folder)
        )
        self._overridden = bool(override)
        self._store: Store | None = None
        self._opening = asyncio.Lock()
        self._frameworks: dict[str, ExternalSource] = {}
        self._read: set[tuple[str, str]] = set()
        self._noting: Future[None] | None = None
        self._closers = AsyncExitStack()

    @property
    def store_name(self) -> str:
        """Its address, without any password."""
        return public_url(self.store_url)

    @property
    def is_connected(self) -> bool:
        return self._store is not None

    def actor(self, reason: str = "") -> Actor:
        try:
            name = os.environ.get("MIGRATOR_OPERATOR") or getpass.getuser()
        except (KeyError, OSError):  # a container's user may have no name
            name = f"uid {os.getuid()}"
        return Actor(well_formed(name), well_formed(reason))

    async def store(self, *, create: bool = False) -> Store:
        async with self._opening:
            if self._store is None:
                self._store = await self._open(create)
                with suppress(StoreError):  # whatever was asked for will report it, or does not need to write
                    await self.complete_overdue_rollbacks(self._store)
            return self._store

    async def _open(self, create: bool) -> Store:
        try:
            return await open_store(self.store_url, create=create, read_only=self.read_only)
        except StoreMissingError as error:
            if self.config.path is None and not self._overridden:
                error.hint = (
                    f"There is no migrator.toml here: in the wrong folder, cd or give --config. {error.hint}"
                )
            raise

    async def note_reading(self, what: str, session_id: str) -> None:
        """For the audit log, once a process. The reader does not wait for it: the store may be locked in a rollback."""
        if not self.read_only and (what, session_id) not in self._read:
            self._read.add((what, session_id))
            actor, store = self.actor(), await self.store()
            self._noting = store.submit(
                lambda tx: tx.events.add(tx.now, "read", actor, what, None, session_id)
            )

    async def complete_overdue_rollbacks(self, store: Store) -> None:
        if not self.read_only and await store.read(lambda tx: bool(tx.runs.overdue_rollbacks(tx.now))):
            await write_urgently(store, complete_overdue)

    async def disconnect(self) -> None:
        store, self._store = self._store, None
        if store:
            await store.close()

    async def context(self, target: str) -> RunContext:
        store = await self.store()
        framework = self.framework(target)
        source = HookedSource(framework, store, target) if framework else BuiltinSource(store, target)
        return RunContext(store, source, self.models.live)

    async def context_of(self, run: Run) -> RunContext:
        """With another config, a run would find other transcripts under the same ids, and take them for its own."""
        if (source := self.config.target(run.target).source) != run.migration.source:
            cause = (
                f"Run {run.id} reads its sessions from {run.migration.source}, and this config from {source}."
            )
            raise InputError(cause, hint="Give --config the file that it was started with.")
        return await self.context(run.target)

    def framework(self, target: str) -> ExternalSource | None:
        """None for the built-in source. It connects only when it is first asked something."""
        settings = self.config.target(target)
        if settings.source == "builtin":
            return None
        if target not in self._frameworks:
            from migrator.sources.registry import open_external_source

            url = settings.url or secret(f"targets.{target}.url_env", settings.url_env) or ""
            try:
                settings.check_url(url)
            except ValueError as error:
                raise InputError(f"{settings.url_env} does not hold the source's address: {error}.") from None
            key = secret(f"targets.{target}.api_key_env", settings.api_key_env)
            self._frameworks[target] = opened = open_external_source(settings, url, key, self.config.folder)
            self._closers.push_async_callback(opened.close)
        return self._frameworks[target]

    async def close(self) -> None:
        await self._closers.aclose()
        try:
            if self._noting:
                await asyncio.wrap_future(self._noting)
        except StoreError as error:
            log.warning("This reading is not in the audit log. %s", error)
        await self.disconnect()
