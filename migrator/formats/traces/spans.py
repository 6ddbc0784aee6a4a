"""Defines the span that every tracing format is read into, and the tree that the spans of one trace make."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

from migrator.core.values import JsonObject

SpanKind = Literal["model", "tool", "agent", "other"]
_SIDE_CALL = re.compile(
    r"(?<![a-z])title|guardrail|moderat(?:e|ion|or)|classif|router|summari[sz]ation", re.IGNORECASE
)
_PROMPT_OPENING_LENGTH = 100


@dataclass(frozen=True, slots=True)
class Span:
    """One step of a trace, such as a model call, a tool call or an agent's run."""

    id: str
    parent: str
    start: float
    kind: SpanKind
    name: str = ""
    input: Any = None
    output: Any = None
    prompt: str = ""
    """The prompt, if it was logged apart from the input."""
    tools: list[Any] = field(default_factory=list)
    """The tool definitions, if they were logged apart from the input."""
    session_id: object = None
    call_id: str = ""
    """On a tool's span, the id of the call that it ran."""
    model: str = ""
    settings: JsonObject = field(default_factory=dict)
    """The settings that the model was called with, as they were logged."""
    response: JsonObject = field(default_factory=dict)
    """The API's whole response, if it was logged apart from the output."""
    metadata: JsonObject = field(default_factory=dict)
    failed: bool = False
    """Whether the tracer marked it as having ended in an error."""
    lacks: str = ""
    """What the export itself shows to be missing from it, such as attributes that the tracer dropped."""

    @property
    def label(self) -> str:
        """Name the span in a warning or an error."""
        return f"span {self.name[:60] or '(no name)'} ({self.id[:60] or 'no id'})"


def is_named_as_side_call(spans: list[Span], prompt: str) -> bool:
    """Return whether a model call's spans, or how its prompt opens, say that it is for a guardrail, a router or a title."""
    return any(map(_SIDE_CALL.search, [prompt[:_PROMPT_OPENING_LENGTH], *(span.name for span in spans)]))


class SpanTree:
    """The spans of one trace, linked to their parents."""

    def __init__(self, spans: list[Span]) -> None:
        self._by_id = {span.id or str(number): span for number, span in enumerate(spans)}
        self.all_spans = sorted(
            self._by_id.values(), key=lambda span: (span.start, len(self.ancestors(span)))
        )
        """Every span, in order of time."""
        self.spans = [span for span in self.all_spans if not self._is_inside_tool(span)]
        """The spans in order of time, without those inside a tool: what a tool asks a model is not the conversation."""

    def ancestors(self, span: Span) -> list[Span]:
        """List the spans that enclose `span`, nearest first."""
        found: dict[str, Span] = {}
        while span.parent and span.parent in self._by_id and span.parent not in found:
            span = self._by_id[span.parent]
            found[span.id] = span
        return list(found.values())

    def agents(self, span: Span) -> list[str]:
        """List the ids of the agents' spans that enclose `span`, nearest first."""
        return [ancestor.id for ancestor in self.ancestors(span) if ancestor.kind == "agent"]

    def metadata(self) -> JsonObject:
        """Merge the metadata of every span but the tools'. An outer span's comes first, and wins."""
        merged: JsonObject = {}
        described = [span for span in self.spans if span.metadata and span.kind != "tool"]
        for span in sorted(described, key=lambda span: len(self.ancestors(span))):
            merged |= {name: value for name, value in span.metadata.items() if name not in merged}
        return merged

    def _is_inside_tool(self, span: Span) -> bool:
        return any(ancestor.kind == "tool" for ancestor in self.ancestors(span))
