"""Finds a known prompt inside the system text of a request, to which a framework may have added."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class PromptMatch:
    """Where a known prompt is in a request."""

    template: str
    """The known prompt, as it was given."""
    text: str
    """The app's prompt: the template as the app filled it, without what a framework put around it."""
    slots: dict[str, str]
    start: int
    end: int
