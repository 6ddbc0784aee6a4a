"""Finds the installed plug-ins by their entry points, and imports one when it is needed."""

from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, Any

from migrator.core.errors import PluginError
from migrator.core.plugins import PluginVersion
from migrator.plugins.faults import describe_import_fault
from migrator.text import clip

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


class PluginKind(Enum):
    """What a plug-in adds. The value is its group of entry points."""

    CHECK = "migrator.checks"
    SOURCE = "migrator.sources"
    PROMPT_SOURCE = "migrator.prompt_sources"

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")


@dataclass(frozen=True, slots=True)
class Plugin:
    """One installed plug-in, which has not been imported yet."""

    kind: PluginKind
    version: PluginVersion
    entry_point: "EntryPoint"

    @property
    def name(self) -> str:
        return self.version.name

    def __str__(self) -> str:
        return f"{self.kind} {self.version}"

    def load(self) -> Any:
        """Import the plug-in, and return its function or class. Raises PluginError."""
        hint = f"Fix or reinstall {self.version.distribution}."
        try:
            loaded = self.entry_point.load()
        except (Exception, SystemExit) as error:  # noqa: BLE001 - it is another package's code
            raise PluginError(
                f"The {self} does not load: {describe_import_fault(error)}.", hint=hint
            ) from None
        if not callable(loaded):
            problem = f"{self.entry_point.value} is not a function or a class"
            raise PluginError(f"The {self} does not load: {problem}.", hint=hint)
        return loaded


def installed_plugins(kind: PluginKind) -> list[Plugin]:
    """List the plug-ins of one kind by name, in lower case. It imports none of them."""
    from importlib.metadata import entry_points  # slow to import, and most commands need no plug-in

    try:
        found = entry_points(group=kind.value)
    except (ValueError, TypeError) as error:
        problem = f"an installed package has a malformed entry_points.txt ({clip(str(error))})"
        raise PluginError(f"Plug-ins cannot be listed: {problem}.") from None
    plugins = [Plugin(kind, _version_of(entry_point), entry_point) for entry_point in found]
    return sorted(plugins, key=lambda plugin: (plugin.name, plugin.version.package))


def find_plugin(kind: PluginKind, name: str, built_in: tuple[str, ...] = ()) -> Plugin:
    """Return the one plug-in with this name. Raises PluginError if there is none, or if another has the name too.

    `built_in` has the names that migrator itself uses for this kind.
    """
    installed = installed_plugins(kind)
    named = [plugin for plugin in installed if plugin.name == name]
    if not named:
        known = ", ".join(dict.fromkeys((*built_in, *(plugin.name for plugin in installed)))) or "none"
        hint = "A plug-in's package must be installed in the same Python environment as migrator."
        raise PluginError(f"The {kind} `{name}` is not installed. Those that are: {known}.", hint=hint)
    packages = " and ".join(plugin.version.package for plugin in named)
    if name in built_in:
        problem = f"The {kind} `{name}` of {packages} is never used, since a built-in one has that name."
        raise PluginError(problem, hint="Rename its entry point.")
    if len(named) > 1:
        problem = f"{packages} each have a {kind} named `{name}`, so none of them is used."
        raise PluginError(problem, hint="Uninstall one, or rename its entry point.")
    return named[0]


def _version_of(entry_point: "EntryPoint") -> PluginVersion:
    assert entry_point.dist is not None  # one that was found, and not built by hand, always has it
    metadata = entry_point.dist.metadata
    return PluginVersion(
        name=entry_point.name.lower(), distribution=str(metadata["Name"]), version=str(metadata["Version"])
    )
