"""Finds the plug-ins that a runbook, an option or a target names. It imports none of them."""

from collections.abc import Iterable

from migrator.config.document import Document
from migrator.config.load_settings import ConfigFile
from migrator.config.target_config import BUILT_IN_SOURCES
from migrator.core.errors import InputError, PluginError
from migrator.core.plugins import PluginVersion
from migrator.plugins.loader import Plugin, PluginKind, find_plugin


def find_checks(names: Iterable[str]) -> list[PluginVersion]:
    """Return the installed version of each of these checks, once. Raises PluginError."""
    distinct = dict.fromkeys(name.strip().lower() for name in names)
    return [find_plugin(PluginKind.CHECK, name).version for name in distinct]


def find_runbook_checks(document: Document, names: Iterable[str]) -> list[PluginVersion]:
    """Do the same for a runbook's `checks`, and raise an InputError that names their line."""
    try:
        return find_checks(names)
    except PluginError as error:
        raise document.error(["checks"], str(error), error.hint) from None


def find_source(config: ConfigFile, target: str) -> Plugin:
    """Return the plug-in that a target's `source` names. Raises a PluginError that names the config's line."""
    try:
        return find_plugin(PluginKind.SOURCE, config.target(target).source, BUILT_IN_SOURCES)
    except PluginError as error:
        place = config.place_of(["targets", target, "source"])
        raise PluginError(f"{place}: {error}", hint=error.hint) from None


def require_source(config: ConfigFile, target: str) -> None:
    """Raise InputError if a target's `source` is neither built in nor installed."""
    try:
        if config.target(target).has_plugin_source:
            find_source(config, target)
    except PluginError as error:
        raise InputError(str(error), hint=error.hint) from None
