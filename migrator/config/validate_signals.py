"""Checks a runbook's `signals` against what each built-in signal can measure, and against its steps."""

from migrator.config.document import Document
from migrator.core.runbook import Runbook
from migrator.core.signals import FAILED, LATENCY, REFUSAL, TOKENS, TOOL_ERROR
from migrator.core.steps import Watch

_EXAMPLE_LIMITS = {LATENCY: "10s", TOKENS: "4000"}


def check_signals(document: Document, runbook: Runbook) -> None:
    """Refuse a signal that no step would look at, or a limit that does not fit its signal."""
    if runbook.signals and not any(isinstance(step, Watch) for step in runbook.steps):
        raise document.error(["signals"], "`signals` gate nothing without a `watch` step")
    for name, limit in runbook.signals.items():
        if name in _EXAMPLE_LIMITS and limit.is_flag:
            example = f"Write `{name}: {{above: {_EXAMPLE_LIMITS[name]}}}`."
            raise document.error(["signals", name], f"`{name}` needs a limit", example)
        if name in (FAILED, REFUSAL, TOOL_ERROR) and not limit.is_flag:
            cause = f"`{name}` is true or false for each turn, so it takes no limit"
            raise document.error(["signals", name], cause, f"Write `{name}: {{}}`.")
        if name == LATENCY and isinstance(_as_written(document, name), int | float):
            # Milliseconds that were read as seconds would make a gate that never closes.
            raise document.error(["signals", name, "above"], "`latency` needs a unit, as in 500ms or 10s")
        if name != LATENCY and isinstance(_as_written(document, name), str):
            raise document.error(
                ["signals", name, "above"], "expected a number; only `latency` takes a duration"
            )


def _as_written(document: Document, name: str) -> object:
    """Return a signal's `above` as the file has it."""
    limit = document.section("signals").data[name]
    if isinstance(limit, dict):
        return limit.get("above")
    return None
