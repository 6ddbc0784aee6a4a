"""Finds the plain values in a trace's `metadata`, which an import makes its session's attributes."""

from migrator.core.values import JsonObject
from migrator.formats.lenient_json import as_object

_TRACERS_OWN = ("ls_", "langgraph_", "checkpoint_", "LANGSMITH_", "LANGCHAIN_")
"""LangChain adds keys that start with these to every run. They describe a step, and would crowd out the app's."""
_OTEL_PREFIXES = (
    "metadata.",
    "langfuse.trace.metadata.",
    "langsmith.metadata.",
    "traceloop.association.properties.",
    "ai.telemetry.metadata.",
)


def plain_values(*logged: object) -> JsonObject:
    """Merge the text, numbers and truth values of several `metadata` objects. A later value replaces an earlier one."""
    return {
        name: value
        for metadata in logged
        for name, value in as_object(metadata).items()
        if isinstance(value, str | int | float) and not name.startswith(_TRACERS_OWN)
    }


def otel_metadata(attributes: JsonObject) -> JsonObject:
    """Return a span's metadata, which is one attribute that contains JSON, or else an attribute for each key."""
    spread = {
        key.removeprefix(prefix): value
        for key, value in attributes.items()
        if key.startswith(_OTEL_PREFIXES)
        for prefix in _OTEL_PREFIXES
        if key.startswith(prefix)
    }
    return plain_values(attributes.get("metadata"), spread)
