"""Tries an installed plug-in, for `migrator doctor`."""

from contextlib import closing

from migrator.checks.plugin_pool import require_checks
from migrator.config.target_config import BUILT_IN_SOURCES
from migrator.plugins.loader import Plugin, PluginKind, find_plugin
from migrator.plugins.plugin_thread import PluginThread
from migrator.prompt_sources.registry import BUILT_IN_SCHEMES

_BUILT_IN = {PluginKind.SOURCE: BUILT_IN_SOURCES, PluginKind.PROMPT_SOURCE: BUILT_IN_SCHEMES}


async def require_usable(plugin: Plugin) -> None:
    """Raises PluginError unless the plug-in has its name to itself, and can be imported."""
    find_plugin(plugin.kind, plugin.name, _BUILT_IN.get(plugin.kind, ()))
    if plugin.kind is PluginKind.CHECK:
        await require_checks([plugin.version])
        return
    with closing(PluginThread(plugin)) as thread:
        await thread.run("loading", plugin.load)
