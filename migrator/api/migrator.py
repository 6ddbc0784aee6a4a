"""Defines `Migrator`, the one object through which the CLI and the console do their work.

Most imports here are inside methods, so that a command loads only the code that it uses.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from migrator.api.models import Models
from migrator.config.load_runbook import load_migration, load_without_sources
from migrator.config.load_settings import ConfigFile, load_config
from migrator.config.target_config import TargetConfig
from migrator.core.gateway import GatewayOptions
from migrator.core.migration import Migration
from migrator.core.runbook import Runbook
from migrator.prompt_sources.client import PromptSources
from migrator.threads import run_on_daemon_thread

if TYPE_CHECKING:
    from migrator.api.checks import CheckOptions, FileChecks, OnProgress
    from migrator.api.doctor import Diagnosis
    from migrator.api.exports import Exports
    from migrator.api.imports import Imports
    from migrator.api.queries import Queries
    from migrator.api.recordings import Recordings
    from migrator.api.repeats import Repeats
    from migrator.api.resources import Resources
    from migrator.api.runs import Runs
    from migrator.api.sessions import Sessions
    from migrator.api.shadow import Shadow


class Migrator:
    """A project's sessions, runs, checks and exports, as one migrator.toml describes them.

    Use it as `async with Migrator() as migrator`. Nothing is opened until it is needed.

    `store` is an address to use instead of the config's. With `urgent`, a mistake in the config that leaves no
    doubt about the store is not raised, but kept in `config.mistake`, so that a rollback can go ahead.
    """

    def __init__(
        self,
        config: Path | ConfigFile | None = None,
        *,
        store: str | None = None,
        read_only: bool = False,
        urgent: bool = False,
    ) -> None:
        if not isinstance(config, ConfigFile):
            config = load_config(config, urgent=urgent)
        self.config = config
        self.read_only = read_only
        self.models = Models(self.config)
        self._store_url = store
        self._closers = AsyncExitStack()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.models.close()
        await self._closers.aclose()

    @cached_property
    def resources(self) -> "Resources":
        """The store and the sources themselves. The CLI and the console do not use them directly."""
        from migrator.api.resources import Resources

        resources = Resources(self.config, self.models, store_url=self._store_url, read_only=self.read_only)
        self._closers.push_async_callback(resources.close)
        return resources

    # The config

    def load(self, runbook: Path, target: str | None = None) -> Migration:
        """Reads and validates a runbook and the instructions that it names. It needs no store or model."""
        return load_migration(runbook, self.config, PromptSources(self.config), target)

    async def load_in_background(self, runbook: Path, target: str | None = None) -> Migration:
        """Does the same as `load`, on a thread, so that a prompt source which is down holds nothing else up."""
        return await asyncio.wrap_future(run_on_daemon_thread("runbook", lambda: self.load(runbook, target)))

    def preview(self, runbook: Path) -> Migration | Runbook:
        """Does the same as `load`, but asks no prompt source. If one is needed, it returns only the runbook."""
        return load_without_sources(runbook, self.config, PromptSources(self.config).schemes)

    @property
    def has_analyst(self) -> bool:
        return self.models.has_analyst

    @property
    def task_queue(self) -> str:
        """The Temporal task queue that workers take their jobs from."""
        return self.config.config.temporal.task_queue

    @property
    def redact_patterns(self) -> list[str]:
        """The config's own patterns for text to redact, which add to the built-in ones."""
        return list(self.config.config.redact)

    # Groups of operations

    def sessions(self, target: str | None = None) -> "Sessions":
        """Returns the operations on the sessions of `target`, or else of the target `default`."""
        from migrator.api.sessions import Sessions

        return Sessions(self.resources, target or "default")

    def imports(self, target: str | None = None) -> "Imports":
        """Returns the operations that add sessions to `target`, or else to the target `default`."""
        from migrator.api.imports import Imports

        return Imports(self.resources, target or "default")

    def shadow(self, target: str | None = None) -> "Shadow":
        """Returns what shadow mode has observed of `target`, or else of the target `default`."""
        from migrator.api.shadow import Shadow

        return Shadow(self.resources, target or "default")

    @cached_property
    def runs(self) -> "Runs":
        from migrator.api.runs import Runs

        return Runs(self.resources)

    @cached_property
    def repeats(self) -> "Repeats":
        from migrator.api.repeats import Repeats

        return Repeats(self.resources, self.runs)

    def file_checks(
        self, target: str | None, options: "CheckOptions", on_progress: "OnProgress"
    ) -> "FileChecks":
        """Returns the checks that work on trace files. With no `target`, the config need not have a `default`."""
        from migrator.api.checks import FileChecks

        settings = self.config.targets.get("default", TargetConfig())
        if target:
            settings = self.config.target(target)
        return FileChecks(self.config, self.models, settings, options, on_progress)

    @cached_property
    def recordings(self) -> "Recordings":
        from migrator.api.recordings import Recordings

        return Recordings(self.resources)

    @cached_property
    def exports(self) -> "Exports":
        from migrator.api.exports import Exports

        return Exports(self.resources)

    @cached_property
    def queries(self) -> "Queries":
        from migrator.api.queries import Queries

        return Queries(self.resources)

    def diagnose(self, target: str | None = None) -> AsyncIterator["Diagnosis"]:
        """Tries everything that a run will need, for one target or else for all."""
        from migrator.api.doctor import diagnose

        return diagnose(self.resources, target)

    async def rollback_warnings(self, run_id: str) -> list[str]:
        """Says what the app lacks of the instructions that a rollback of the run returns to. It never raises."""
        from migrator.rollout.rollback_warnings import rollback_warnings

        return await rollback_warnings(self.resources.read, run_id)

    # The store

    @property
    def store_name(self) -> str:
        """The store's address, without any password."""
        return self.resources.store_name

    @property
    def is_connected(self) -> bool:
        return self.resources.is_connected

    async def connect(self) -> None:
        """Opens the store now, and not at its first use."""
        await self.resources.store()

    async def create_store(self) -> None:
        """Opens the store, and creates it first if there is none."""
        await self.resources.store(create=True)

    async def disconnect(self) -> None:
        """Closes the store. Its next use opens it again."""
        await self.resources.disconnect()

    def with_own_connection(self) -> "Migrator":
        """Returns another Migrator on the same store, for a long read that must not delay this one's reads."""
        return Migrator(self.config, store=self.resources.store_url)

    async def grant_role(self, role: str) -> None:
        """Gives a PostgreSQL role the privileges that the hook needs."""
        from migrator.api import stores

        await stores.grant(self.resources, role)

    async def copy_store(self, url: str) -> dict[str, int]:
        """Copies a SQLite store to PostgreSQL, and returns how many rows each table has."""
        from migrator.api import stores

        return await stores.copy(self.resources, url)

    async def deliver_spool(self, folder: Path | None, *, any_store: bool) -> tuple[int, int]:
        """Stores the turns that wait in a spool. Returns how many were delivered, and how many are left."""
        from migrator.api import spools

        delivered = await spools.deliver(self.resources, folder, any_store=any_store)
        left = await spools.count_waiting(self.resources, folder)
        return delivered, left

    # Services that run until they are stopped

    async def serve_hook(
        self,
        target: str,
        address: tuple[str, int],
        token_env: str,
        max_body: int,
        on_listening: Callable[[int], None],
    ) -> None:
        """Serves the hook over HTTP. `on_listening` is given the port once it is bound."""
        from migrator.api.serve import serve_hook

        await serve_hook(self.resources, target, address, token_env, max_body, on_listening)

    async def run_gateway(
        self,
        target: str,
        address: tuple[str, int],
        options: GatewayOptions,
        on_listening: Callable[[int], None],
    ) -> None:
        """Runs the model gateway. `on_listening` is given the port once requests can be served."""
        from migrator.api.gateway import run_gateway

        await run_gateway(self.resources, target, address, options, on_listening)

    async def run_worker(
        self, slots: int, on_ready: Callable[[], None], metrics_address: tuple[str, int] | None = None
    ) -> None:
        """Carries out jobs from Temporal, for at most `slots` sessions at once."""
        from migrator.api.executors import run_worker

        await run_worker(self.resources, slots, on_ready, metrics_address)
