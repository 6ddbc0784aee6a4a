"""Finds the prompt source for a reference's scheme."""

from functools import partial
from pkgutil import resolve_name

from migrator.core.prompt_sources import OpenPromptSource, PromptSource, PromptSourceSettings
from migrator.plugins.loader import PluginKind, find_plugin, installed_plugins

# They are imported on first use, since an HTTP client is slow to import.
_BUILT_IN = {
    "git": "migrator.prompt_sources.git:GitPrompts",
    "langfuse": "migrator.prompt_sources.langfuse:LangfusePrompts",
    "mlflow": "migrator.prompt_sources.mlflow:MlflowPrompts",
}
BUILT_IN_SCHEMES = tuple(_BUILT_IN)


def known_schemes() -> list[str]:
    """Lists the built-in schemes and those of the installed plug-ins. It imports no plug-in."""
    return sorted({*_BUILT_IN, *(plugin.name for plugin in installed_plugins(PluginKind.PROMPT_SOURCE))})


def find_prompt_source(scheme: str) -> OpenPromptSource:
    """Returns what opens the prompt source of one of the `known_schemes`.

    A plug-in is imported only when that is called, so that whatever bounds the call also bounds its import.
    """
    if scheme not in _BUILT_IN:
        return partial(_open_plugin, scheme)
    open_source: OpenPromptSource = resolve_name(_BUILT_IN[scheme])
    return open_source


def _open_plugin(scheme: str, settings: PromptSourceSettings) -> PromptSource:
    open_source: OpenPromptSource = find_plugin(PluginKind.PROMPT_SOURCE, scheme, BUILT_IN_SCHEMES).load()
    return open_source(settings)
