"""Finds and reads migrator.toml."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path

from migrator.config.document import Document, read_toml
from migrator.config.settings import Config, TargetConfig
from migrator.core.errors import InputError

FILE_NAME = "migrator.toml"


@dataclass(frozen=True, slots=True)
class ConfigFile:
    config: Config
    path: Path | None
    mistake: InputError | None = None
    """Set where only the store and the targets were taken from the file."""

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


def load_config(path: Path | None = None, *, urgent: bool = False) -> ConfigFile:
    """From `path`, MIGRATOR_CONFIG or the working directory. Only the last may be absent.

    What is `urgent`, as a rollback is, goes ahead despite a mistake that leaves no doubt about the store.
    """
    named = path or os.environ.get("MIGRATOR_CONFIG")
    path = Path(named or FILE_NAME)
    if not named and not path.exists():
        return ConfigFile(Config(), None)
    document = None
    try:
        return ConfigFile(_config_in(document := read_toml(path)), path.absolute())
    except InputError as mistake:
        if urgent and (essentials := _essentials(document)):
            return ConfigFile(essentials, path.absolute(), mistake)
        raise


def _essentials(document: Document | None) -> Config | None:
    """The store, and the targets if they are sound. A store left unnamed may be the mistake, so none is assumed."""
    named_outside = bool(os.environ.get("MIGRATOR_STORE"))
    if document and ("store" in document.data or named_outside):
        for keys in (("store", "targets"), ("store",)):
            with suppress(InputError):
                return _config_in(
                    replace(document, data={k: v for k, v in document.data.items() if k in keys})
                )
    return Config() if named_outside else None


def _config_in(document: Document) -> Config:
    config = document.validate(Config)
    if not config.store.startswith(("sqlite:///", "postgresql://", "postgres://")):
        raise document.error(
            ["store"],
            "store: should be an address such as sqlite:///.migrator/store.db or postgresql://host/db",
        )
    if config.models.analyst and not config.models.analyst.model:
        raise document.error(["models", "analyst"], "`models.analyst.model` is missing")
    return config
