"""Checks that a trace's spans hang together: each has its parent, lacks nothing, and names the one session."""

from collections.abc import Iterator
from typing import NamedTuple

from migrator.formats.traces.spans import Span, SpanTree


class Doubt(NamedTuple):
    """A span that could not be accounted for, with the rest of a sentence that says why."""

    span: Span
    cause: str


def check_links(tree: SpanTree, placed: list[Span]) -> Iterator[Doubt]:
    """Doubt the spans that do not fit. `placed` are the model calls that are in the transcript."""
    yield from _missing_parents(tree)
    for span in tree.spans:
        if span.lacks:
            yield Doubt(span, f"lacks {span.lacks}")
    named = [span for span in placed if span.session_id]
    for span in named:
        if span.session_id != named[0].session_id:
            yield Doubt(span, "names another session than the calls before it, and was joined to them")


def _missing_parents(tree: SpanTree) -> Iterator[Doubt]:
    """Doubt a branch of the agent's work whose parent is missing.

    A branch with all of the work is not doubted, since its parent may be in the service that called the agent.
    """
    steps = [span for span in tree.all_spans if span.kind in ("model", "tool")]
    outermost = [[step, *tree.ancestors(step)][-1] for step in steps]
    tops = {top.id: top for top in outermost}
    orphans = {top.parent: top for top in reversed(tops.values()) if top.parent}
    for parent_id, span in orphans.items():
        if len(tops) > 1 or span.kind in ("model", "tool"):
            yield Doubt(span, f"names a parent, {parent_id[:60]}, that is not in the files")
