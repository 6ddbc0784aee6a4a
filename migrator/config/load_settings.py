"""Finds and reads migrator.toml."""

import os
import shlex
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path

from migrator.config.document import Document, KeyPath, read_toml
from migrator.config.load_instructions import is_file
from migrator.config.settings import Config
from migrator.config.target_config import TargetConfig
from migrator.core.errors import InputError

FILE_NAME = "migrator.toml"


@dataclass(frozen=True, slots=True)
class ConfigFile:
    """The settings, with the path of the file that they came from. `path` is None if there was no file."""

    config: Config
    path: Path | None
    mistake: InputError | None = None
    """The error that an urgent command ignored. If it is set, only the store and the targets were read."""
    document: Document | None = None

    @property
    def folder(self) -> Path:
        """The folder that relative paths in the settings start from."""
        return self.path.parent if self.path else Path.cwd()

    @property
    def targets(self) -> dict[str, TargetConfig]:
        return self.config.targets or {"default": TargetConfig()}

    def place_of(self, key_path: KeyPath) -> str:
        """Return the file and line of a setting, to start an error with."""
        if self.document is None:
            return FILE_NAME
        return f"{self.document.path}:{self.document.line_of(key_path)}"

    def target(self, name: str) -> TargetConfig:
        """Return a target's settings, or raise an InputError that suggests the nearest name."""
        if name not in self.targets:
            nearest = get_close_matches(name, self.targets, 1, cutoff=0)[0]
            hint = f"Add [targets.{name}] to {FILE_NAME}, or choose another with --target or `target:`."
            raise InputError(f"unknown target `{name}`; the nearest known target is `{nearest}`", hint=hint)
        return self.targets[name]


def way_to_project_above() -> str:
    """Say how to get to the nearest folder above this one that has a migrator.toml. Return "" if none has."""
    for folder in Path.cwd().parents:
        if is_file(folder / FILE_NAME):
            return f"A folder above this one has a {FILE_NAME}. To work there: cd {shlex.quote(str(folder))}"
    return ""


def load_config(path: Path | None = None, *, urgent: bool = False) -> ConfigFile:
    """Read the settings from `path`, else from MIGRATOR_CONFIG, else from migrator.toml in the working directory.

    Only that last file may be absent. With `urgent`, as for a rollback, an error in the file is ignored as long as
    the store's address is still certain.
    """
    named = path or os.environ.get("MIGRATOR_CONFIG")
    path = Path(named or FILE_NAME)
    if not named and not path.exists():
        return ConfigFile(Config(), None)
    document = None
    try:
        document = read_toml(path)
        return ConfigFile(_validate_config(document), path.absolute(), document=document)
    except InputError as mistake:
        if not urgent:
            raise
        salvaged = _salvage_store_and_targets(document)
        if salvaged is None:
            raise
        return ConfigFile(salvaged, path.absolute(), mistake, document)


def _salvage_store_and_targets(document: Document | None) -> Config | None:
    """Take the store from a file that has an error, and the targets too if they are valid.

    Returns None if nothing names the store. The default is not assumed, since the error may be a misspelt `store`.
    """
    store_in_environment = bool(os.environ.get("MIGRATOR_STORE"))
    if document and ("store" in document.data or store_in_environment):
        for keys in (("store", "targets"), ("store",)):
            kept = {key: value for key, value in document.data.items() if key in keys}
            with suppress(InputError):
                return _validate_config(replace(document, data=kept))
    if store_in_environment:
        return Config()
    return None


def _validate_config(document: Document) -> Config:
    config = document.validate(Config)
    if not config.store.startswith(("sqlite:///", "postgresql://", "postgres://")):
        raise document.error(
            ["store"],
            "store: should be an address such as sqlite:///.migrator/store.db or postgresql://host/db",
        )
    if config.models.analyst and not config.models.analyst.model:
        raise document.error(["models", "analyst"], "`models.analyst.model` is missing")
    return config
