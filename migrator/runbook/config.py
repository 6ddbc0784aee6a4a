"""Finds and reads migrator.toml."""

import os
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from migrator.core.config import Config, TargetConfig
from migrator.core.errors import InputError
from migrator.runbook.document import read_toml

FILE_NAME = "migrator.toml"


@dataclass(frozen=True, slots=True)
class ConfigFile:
    config: Config
    path: Path | None

    @property
    def folder(self) -> Path:
        return self.path.parent if self.path else Path.cwd()

    @property
    def targets(self) -> dict[str, TargetConfig]:
        return self.config.targets or {"default": TargetConfig()}

    def target(self, name: str) -> TargetConfig:
        if name not in self.targets:
            nearest = get_close_matches(name, self.targets, 1, cutoff=0)[0]
            hint = f"Add [targets.{name}] to {FILE_NAME}, or choose another with --target or `target:`."
            raise InputError(f"unknown target `{name}`; the nearest known target is `{nearest}`", hint=hint)
        return self.targets[name]


def load_config(path: Path | None = None) -> ConfigFile:
    """From `path`, MIGRATOR_CONFIG or the working directory. Only the last may be absent."""
    named = path or os.environ.get("MIGRATOR_CONFIG")
    path = Path(named or FILE_NAME)
    if not named and not path.exists():
        return ConfigFile(Config(), None)
    document = read_toml(path)
    config = document.validate(Config)
    if not config.store.startswith(("sqlite:///", "postgresql://", "postgres://")):
        raise document.error(
            ["store"],
            "store: should be an address such as sqlite:///.migrator/store.db or postgresql://host/db",
        )
    if config.models.analyst and not config.models.analyst.model:
        raise document.error(["models", "analyst"], "`models.analyst.model` is missing")
    return ConfigFile(config, path.absolute())
