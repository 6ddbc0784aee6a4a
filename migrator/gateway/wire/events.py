"""Splits a stream of server-sent events, which may be cut at any byte, and reads and replaces their data."""

import re

from migrator.gateway.wire.quick_json import dump_json

# A carriage return is a line's end only once the next byte shows that no line feed follows.
_BLANK_LINE = re.compile(rb"(?:\r\n|\n|\r(?=[^\n])){2}")
_LONGEST_BLANK_LINE = 4
_DATA = b"data:"
_BOM = b"\xef\xbb\xbf"


class EventSplitter:
    """Splits a stream into whole events. No byte is lost: what is not yet an event stays in `rest`."""

    def __init__(self) -> None:
        self.rest = bytearray()

    def split(self, chunk: bytes) -> list[bytes]:
        """Returns the events that this chunk completes, each with the blank line that ends it."""
        searched = max(0, len(self.rest) - _LONGEST_BLANK_LINE)
        self.rest += chunk
        if b"\r" not in self.rest[searched:]:
            return self._split_without_returns(searched)
        ends = [blank.end() for blank in _BLANK_LINE.finditer(self.rest, searched)]
        if not ends:
            return []
        complete = bytes(self.rest[: ends[-1]])
        del self.rest[: ends[-1]]
        return [complete[start:end] for start, end in zip([0, *ends], ends, strict=False)]

    def _split_without_returns(self, searched: int) -> list[bytes]:
        """Splits a stream that has no carriage returns, as most do not. It takes a tenth of the pattern's time."""
        if self.rest.find(b"\n\n", searched) < 0:
            return []
        *events, rest = bytes(self.rest).split(b"\n\n")
        self.rest[:] = rest
        return [event + b"\n\n" for event in events]


def data_of(event: bytes) -> bytes:
    """Returns an event's data, which is empty for a comment."""
    lines = event.removeprefix(_BOM).splitlines()
    if len(lines) == 2 and not lines[1] and event.startswith(_DATA):  # most are one line and a blank one
        return lines[0][len(_DATA) :].strip()
    return b"\n".join([line[len(_DATA) :] for line in lines if line.startswith(_DATA)]).strip()


def with_data(event: bytes, value: object) -> bytes:
    """Returns the event with other data, and its other lines as they were."""
    lines = event.removeprefix(_BOM).splitlines(keepends=True)
    last = max(index for index, line in enumerate(lines) if line.startswith(_DATA))
    line_end = lines[last][len(lines[last].rstrip(b"\r\n")) :]
    before = [line for line in lines[:last] if not line.startswith(_DATA)]
    return b"".join([*before, b"data: ", dump_json(value), line_end, *lines[last + 1 :]])
