"""Finds the question and the final answer that a trace logged for itself, apart from its model calls."""

from migrator.core.history import History
from migrator.formats.lenient_json import as_object, as_text
from migrator.formats.traces.self_check.payloads import Said, said_in, strings_in
from migrator.formats.traces.self_check.placed import Placed, squeeze
from migrator.formats.traces.spans import Span, SpanTree

_PROSE_WORDS = 4
"""A string under an unknown key may be a question or an answer if it has this many words."""


class OuterSpans:
    """The question and the answer on the spans that enclose a whole trace. Where several have one, the outermost counts."""

    def __init__(self, tree: SpanTree, history: History) -> None:
        spans = _outer_spans(tree)
        self.asked_span = next((span for span in spans if _question(span)), None)
        self.question = _question(self.asked_span) if self.asked_span else []
        """The candidates for the user's message."""
        self.answering_span = next((span for span in spans if _answer(span)), None)
        self.answer = _answer(self.answering_span) if self.answering_span else []
        """The candidates for the final answer, which are texts or calls."""
        self.source = next((span for span in spans if span.input and span.output), None)
        """The span that has the whole conversation, if no model call does."""
        outputs = [Said("", as_text(span.output)) for span in spans if as_object(span.output)]
        self.has_final_answer = _ends_on(history, self.answer or outputs)
        """Whether the transcript ends on that answer, or on a structured output that has no prose."""


def _outer_spans(tree: SpanTree) -> list[Span]:
    """List a trace's roots and the spans round all of its steps, outermost first."""
    steps = [span for span in tree.spans if span.kind in ("model", "tool")]
    enclosing = [{ancestor.id for ancestor in tree.ancestors(step)} for step in steps]
    outer = [
        span
        for span in tree.spans
        if span.kind in ("agent", "other") and (not span.parent or all(span.id in ids for ids in enclosing))
    ]
    return sorted(outer, key=lambda span: len(tree.ancestors(span)))


def _question(span: Span) -> list[str]:
    said = said_in(span.input)
    if any(one.role for one in said):
        return [one.text for one in said if one.role == "user"][-1:]
    return [one.text for one in _unlabelled(span.input)]


def _answer(span: Span) -> list[Said]:
    said = said_in(span.output)
    if any(one.role and not one.is_call for one in said):
        return [one for one in said if one.role in ("assistant", "tool")][-1:]
    return _unlabelled(span.output)


def _unlabelled(payload: object) -> list[Said]:
    """List what may have been said in a payload that has no messages. A status or a few ids give nothing."""
    said = said_in(payload)
    strings = (text for text in strings_in(payload) if not as_object(text))
    prose = [Said("", text) for text in strings if len(text.split()) >= _PROSE_WORDS]
    whole = [Said("", as_text(payload))]
    if not said or (said == whole and as_object(payload) and not prose):
        return []
    return said + prose + whole


def _ends_on(history: History, answer: list[Said]) -> bool:
    replies = [at for at, message in enumerate(history.messages) if message.role == "assistant"]
    if not replies or not answer:
        return False
    if any(map(Placed(history.messages[replies[-1] :]).has, answer)):
        return True
    # Some frameworks give all of a turn's replies as its answer.
    return any(
        squeeze(said.text) == squeeze(turn.reply_text) for turn in history.turns[-1:] for said in answer
    )
