"""Finds the prompt source for a reference's scheme."""

from pkgutil import resolve_name

from migrator.core.prompt_sources import OpenPromptSource

# They are imported on first use, since an HTTP client is slow to import.
_BUILT_IN = {
    "git": "migrator.prompt_sources.git:GitPrompts",
    "langfuse": "migrator.prompt_sources.langfuse:LangfusePrompts",
    "mlflow": "migrator.prompt_sources.mlflow:MlflowPrompts",
}


def known_schemes() -> list[str]:
    return sorted(_BUILT_IN)


def find_prompt_source(scheme: str) -> OpenPromptSource:
    """Returns what opens the prompt source of one of the `known_schemes`."""
    open_source: OpenPromptSource = resolve_name(_BUILT_IN[scheme])
    return open_source
