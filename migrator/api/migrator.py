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
    from migrator.api.exports import Evidence
    from migrator.api.resources import Wiring
    from migrator.api.runs import Runs
    from migrator.api.sessions import Fleet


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
    def wiring(self) -> "Wiring":
        from migrator.api.resources import Wiring

        wiring = Wiring(self.config, self.models, store_url=self._store_url, read_only=self.read_only)
        self._closers.push_async_callback(wiring.close)
        return wiring

    @cached_property
    def runs(self) -> "Runs":
        from migrator.api.runs import Runs

        return Runs(self.wiring)

    @cached_property
    def evidence(self) -> "Evidence":
        from migrator.api.exports import Evidence

        return Evidence(self.wiring)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.models.close()
        await self._closers.aclose()

    def fleet(self, target: str | None = None) -> "Fleet":
        from migrator.api.sessions import Fleet

        return Fleet(self.wiring, target or "default")

    def load(self, runbook: Path, target: str | None = None) -> Migration:
        return load_migration(runbook, self.config, target)
