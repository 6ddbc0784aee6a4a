"""The Migrator facade."""

from contextlib import AsyncExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from migrator.api.models import Models
from migrator.config.load_runbook import load_migration
from migrator.config.load_settings import ConfigFile, load_config
from migrator.core.runbook import Migration

if TYPE_CHECKING:
    from migrator.api.exports import Exports
    from migrator.api.queries import Queries
    from migrator.api.resources import Resources
    from migrator.api.runs import Runs
    from migrator.api.sessions import Sessions


class Migrator:
    """Use it as `async with Migrator() as migrator`. Nothing is imported or opened until it is needed."""

    def __init__(
        self, config: Path | ConfigFile | None = None, *, store: str | None = None, read_only: bool = False
    ) -> None:
        self.config = config if isinstance(config, ConfigFile) else load_config(config)
        self.read_only = read_only
        self.models = Models(self.config)
        self._store_url = store
        self._closers = AsyncExitStack()

    @cached_property
    def resources(self) -> "Resources":
        from migrator.api.resources import Resources

        resources = Resources(self.config, self.models, store_url=self._store_url, read_only=self.read_only)
        self._closers.push_async_callback(resources.close)
        return resources

    @cached_property
    def runs(self) -> "Runs":
        from migrator.api.runs import Runs

        return Runs(self.resources)

    @cached_property
    def exports(self) -> "Exports":
        from migrator.api.exports import Exports

        return Exports(self.resources)

    @cached_property
    def queries(self) -> "Queries":
        from migrator.api.queries import Queries

        return Queries(self.resources)

    @property
    def store_name(self) -> str:
        """The store's address, without any password."""
        return self.resources.store_name

    def with_own_connection(self) -> "Migrator":
        """Returns another Migrator on the same store, for a long read that must not delay this one's."""
        return Migrator(self.config, store=self.resources.store_url)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.models.close()
        await self._closers.aclose()

    def sessions(self, target: str | None = None) -> "Sessions":
        from migrator.api.sessions import Sessions

        return Sessions(self.resources, target or "default")

    def load(self, runbook: Path, target: str | None = None) -> Migration:
        return load_migration(runbook, self.config, target)
