"""The Migrator facade."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from migrator.app.wiring import Wiring
from migrator.core.runbook import Migration
from migrator.runbook.config import load_config
from migrator.runbook.loading import load_migration

if TYPE_CHECKING:
    from migrator.app.evidence import Evidence
    from migrator.app.fleet import Fleet
    from migrator.app.runs import Runs


class Migrator:
    """Use it as `async with Migrator() as migrator`. Nothing is imported or opened until it is needed."""

    def __init__(
        self, config: Path | None = None, *, store: str | None = None, read_only: bool = False
    ) -> None:
        self.config = load_config(config)
        self.read_only = read_only
        self.wiring = Wiring(self.config, store_url=store, read_only=read_only)

    @cached_property
    def runs(self) -> "Runs":
        from migrator.app.runs import Runs

        return Runs(self.wiring)

    @cached_property
    def evidence(self) -> "Evidence":
        from migrator.app.evidence import Evidence

        return Evidence(self.wiring)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.wiring.close()

    def fleet(self, target: str | None = None) -> "Fleet":
        from migrator.app.fleet import Fleet

        return Fleet(self.wiring, target or "default")

    def load(self, runbook: Path, target: str | None = None) -> Migration:
        return load_migration(runbook, self.config, target)
