"""Follows a reply as its bytes are relayed, and says at the end what it was.

Chunks are buffered as they pass, and parsed when the reply ends. A long stream is parsed in batches.
"""

import re
from copy import deepcopy

from migrator.gateway.wire.compression import BAD_COMPRESSION, decompressor
from migrator.gateway.wire.events import EventSplitter, data_of, with_data
from migrator.gateway.wire.quick_json import dump_json, load_json
from migrator.gateway.wire.shapes import FollowedReply, ReplyShape

MOST_REPLY_BYTES = 64 * 2**20
"""A longer reply is relayed, but not read."""
_BATCH_BYTES = 64 * 2**10
_LONGEST_MARK = 32
_USAGE = re.compile(rb'"usage"\s*:\s*\{')
WRONG_SHAPE = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
"""What reading JSON raises when it is not shaped as its API says."""


class ReplyFollower:
    """Follows one reply whose status is 2xx. No method raises, whatever the bytes."""

    def __init__(self, shape: ReplyShape, *, streams: bool, encoding: str, hides_usage: bool) -> None:
        self._shape = shape
        self._streams = streams
        self._hides_usage = hides_usage
        is_plain = encoding in ("", "identity")
        self._decompress = decompressor(encoding)
        self._is_readable = is_plain or self._decompress is not None
        self._edits = is_plain and (bool(shape.names) or hides_usage)
        self._size = 0
        self._unread = bytearray()
        self._to_read = EventSplitter()
        self._to_edit = EventSplitter()

    def feed(self, chunk: bytes) -> bytes:
        """Takes the next bytes from the upstream, and returns those to send on: the same, unless it edits."""
        if self._is_readable:
            self._keep(chunk)
        if not self._edits:
            return chunk
        if len(self._to_edit.rest) > MOST_REPLY_BYTES:
            self._edits = False
            return self._release() + chunk
        if self._streams:
            return b"".join(map(self._edit_event, self._to_edit.split(chunk)))
        self._to_edit.rest += chunk
        return b""

    @property
    def has_last_event(self) -> bool:
        """Whether a stream's last event has been fed. A client may act on it before the connection ends."""
        return self._streams and self._shape.ending != "cut_short"

    def flush(self) -> bytes:
        """Returns what was held back for editing. Call it once the upstream has ended in good order."""
        held = self._release()
        if self._streams:
            self._read_events()
            self._shape.close()
        if self._streams or not self._edits:
            return held
        try:
            body = load_json(held)
            renamed = deepcopy(body)
            self._shape.rename_body(renamed)
        except WRONG_SHAPE:
            return held
        return held if renamed == body else dump_json(renamed)

    def result(self) -> FollowedReply:
        """Returns the reply, as far as it has been fed."""
        if self._streams:
            self._read_events()
        if not self._is_readable:
            return FollowedReply("unread")
        if self._streams and self._shape.ending != "whole":
            return FollowedReply(self._shape.ending)
        try:
            body = self._shape.assembled() if self._streams else load_json(bytes(self._unread))
        except WRONG_SHAPE:
            is_start_of_body = not self._streams and bytes(self._unread.lstrip()[:1]) in (b"", b"{")
            return FollowedReply("cut_short" if is_start_of_body else "unread")
        try:
            if body.get("error"):
                return FollowedReply("error")
            self._shape.rename_body(body)
            return self._shape.read(body)
        except WRONG_SHAPE:
            return FollowedReply("unread")

    def _release(self) -> bytes:
        held = bytes(self._to_edit.rest)
        self._to_edit.rest.clear()
        return held

    def _keep(self, chunk: bytes) -> None:
        if self._decompress:
            try:
                chunk = self._decompress(chunk, MOST_REPLY_BYTES - self._size + 1)
            except BAD_COMPRESSION:
                self._give_up()
                return
        self._size += len(chunk)
        if self._size > MOST_REPLY_BYTES:
            self._give_up()
            return
        self._unread += chunk
        if not self._streams:
            return
        # Once the last event may have begun, reading is kept up to date, for `has_last_event`.
        may_be_last = self._shape.last_event.search(
            self._unread, len(self._unread) - len(chunk) - _LONGEST_MARK
        )
        if may_be_last or self._to_read.rest or len(self._unread) > _BATCH_BYTES:
            self._read_events()

    def _read_events(self) -> None:
        events = self._to_read.split(bytes(self._unread))
        self._unread.clear()
        shape = self._shape
        try:
            for data in map(data_of, events):
                if data and shape.ending == "cut_short":
                    shape.add(data)
        except WRONG_SHAPE:
            self._give_up()

    def _give_up(self) -> None:
        self._is_readable = False
        self._unread.clear()
        self._to_read.rest.clear()

    def _edit_event(self, event: bytes) -> bytes:
        may_hide = self._hides_usage and _USAGE.search(event)
        may_rename = self._shape.names and self._shape.call_event.search(event)
        if not may_hide and not may_rename:
            return event
        try:
            given = load_json(data_of(event))
            if may_hide and not given.get("choices") and not given.get("error"):
                return b""
            renamed = deepcopy(given)
            self._shape.rename_event(renamed)
        except WRONG_SHAPE:
            return event
        return event if renamed == given else with_data(event, renamed)
