"""Leaves out the traces that a second instrumentor made of the same model calls.

An app may trace both its framework and the client under it. Unless they share a context, each call is then in two traces.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from migrator.core.messages import Message
from migrator.core.values import digest_of
from migrator.formats.traces.assemble_sessions import SessionFragment
from migrator.formats.traces.disk_sort import DiskSorter
from migrator.formats.traces.merge_histories import comparison_key, merge_parallel_calls
from migrator.formats.traces.span_inputs import decode_input
from migrator.formats.traces.span_outputs import decode_output
from migrator.formats.traces.spans import Span

_MOST_SECONDS_APART = 5
"""A client's span starts just after its framework's, though a first call may have to set the client up."""


@dataclass(frozen=True, slots=True)
class _TracedCall:
    """A model call, with what tells its trace from another."""

    span: Span
    trace_number: int
    spans_in_trace: int
    session_id: object
    decoder: str

    @property
    def instrumentor(self) -> object:
        """Return what is the same for the calls that one instrumentor logs, whichever model they go to."""
        return self.decoder, self.span.name.replace(self.span.model, ""), bool(self.span.parent)


class TwinFilter:
    """Collects traces on disk, and gives back those that have a model call which no fuller trace has."""

    def __init__(self) -> None:
        self._fragments: DiskSorter[tuple[SessionFragment, int]] = DiskSorter()
        self._calls_by_reply: DiskSorter[_TracedCall] = DiskSorter()
        self._count = 0

    def add(self, fragment: SessionFragment, spans: list[Span], decoder: str) -> None:
        calls = [span for span in spans if span.kind == "model"]
        for span in calls:
            call = _TracedCall(span, self._count, len(spans), fragment.conversation.session_id, decoder)
            with suppress(ValueError):  # a call inside a tool may log anything at all
                self._calls_by_reply.add(_digest(decode_output(span)), call, span.start)
        self._fragments.add("", (fragment, len(calls)))
        self._count += 1

    def fragments(self) -> Iterator[SessionFragment]:
        """Yield the traces that stay, in the order they were added. Each has its twin's session id if it had none."""
        repeated_calls: Counter[int] = Counter()
        session_ids: dict[int, object] = {}
        for _, calls in self._calls_by_reply.groups():
            for kept, twin in _pair_twins(calls):
                repeated_calls[twin.trace_number] += 1
                if kept.session_id is None and twin.session_id is not None:
                    session_ids[kept.trace_number] = twin.session_id
        for _, fragments in self._fragments.groups():
            for number, (fragment, call_count) in enumerate(fragments):
                if call_count and repeated_calls[number] == call_count:
                    continue
                session_id = session_ids.get(number, fragment.conversation.session_id)
                yield replace(fragment, conversation=replace(fragment.conversation, session_id=session_id))

    def close(self) -> None:
        self._fragments.close()
        self._calls_by_reply.close()


def _pair_twins(calls: Iterator[_TracedCall]) -> Iterator[tuple[_TracedCall, _TracedCall]]:
    """Pair off calls that have one reply and come in order of time. The one in the fuller trace is first in its pair."""
    unpaired: dict[object, list[_TracedCall]] = {}
    for call in calls:
        others = (waiting for name, waiting in unpaired.items() if name != call.instrumentor)
        twin = next(filter(None, (_take_twin(waiting, call) for waiting in others)), None)
        if twin is None:
            waiting = unpaired.setdefault(call.instrumentor, [])
            waiting.append(call)
            _drop_earlier(waiting, call)
        elif (twin.spans_in_trace, -twin.trace_number) > (call.spans_in_trace, -call.trace_number):
            yield twin, call
        else:
            yield call, twin


def _drop_earlier(waiting: list[_TracedCall], call: _TracedCall) -> None:
    while waiting and call.span.start - waiting[0].span.start > _MOST_SECONDS_APART:
        del waiting[0]


def _take_twin(waiting: list[_TracedCall], call: _TracedCall) -> _TracedCall | None:
    """Remove and return the first of the `waiting` calls that is `call`, logged again."""
    _drop_earlier(waiting, call)
    for position, other in enumerate(waiting):
        is_another_session = len({call.session_id, other.session_id} - {None}) > 1
        if other.trace_number == call.trace_number or is_another_session:
            continue
        if _were_sent_the_same(other.span, call.span):
            return waiting.pop(position)
    return None


def _were_sent_the_same(first: Span, second: Span) -> bool:
    """Compare two calls' prompts and what their users said. Tracers differ in how much of the rest they log."""
    try:
        requests = [decode_input(first), decode_input(second)]
    except ValueError:
        return False
    prompts = {"".join(request.instructions.prompt.split()) for request in requests}
    asked = [[one for one in request.messages if one.role == "user"] for request in requests]
    return len(prompts - {""}) <= 1 and bool(asked[0]) and _digest(asked[0]) == _digest(asked[1])


def _digest(messages: list[Message]) -> str:
    return digest_of([comparison_key(message) for message in merge_parallel_calls(messages)])
