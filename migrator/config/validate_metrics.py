"""Checks a runbook's `metrics` against each other and against its steps."""

from migrator.config.document import Document
from migrator.core.runbook import Runbook
from migrator.core.steps import Watch


def check_metrics(document: Document, runbook: Runbook) -> None:
    """Refuse metrics that would never be read, and two with one name."""
    if runbook.metrics and not any(isinstance(step, Watch) for step in runbook.steps):
        cause = "`metrics` are read from the first `watch` on, and the runbook has none"
        raise document.error(["metrics"], cause, "Add a step such as `watch: 10m` after a wave.")
    names = [metric.name for metric in runbook.metrics]
    for index, name in enumerate(names):
        if name in names[:index]:
            raise document.error(["metrics", index, "name"], f"there is already a metric named `{name}`")
