"""Reads trace files, a line at a time."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from migrator.core.encoding import NOT_TEXT, encoding_of
from migrator.core.errors import InputError
from migrator.core.recordings import Recording
from migrator.core.sessions import Trace, Transcript, check_session_id
from migrator.core.values import digest_of
from migrator.formats.openai_chat import decode_conversation
from migrator.formats.promptkit import decode_recording

_HINT = 'Each line should be one conversation, such as {"id": "s-1", "messages": [...]}.'
_DECODED = ("id", "messages")


def read_traces(path: Path) -> Iterator[Trace]:
    """The conversations of an OpenAI chat JSON Lines file."""
    found = False
    for number, raw in json_lines(path, _HINT):
        with _blaming(path, number, _HINT):
            trace = _trace(raw, path, number)
        found = True
        yield trace
    if not found:
        raise InputError.at(path, None, "there are no conversations in this file", hint=_HINT)


def read_recording(path: Path) -> Recording:
    lines = dict(_lines(path))
    text = "\n".join(lines.get(number, "") for number in range(1, max(lines, default=0) + 1))
    with _blaming(path, None, "Make a recording with `migrator record SESSION --out FILE`."):
        return decode_recording(json.loads(text))


def json_lines(path: Path, hint: str) -> Iterator[tuple[int, object]]:
    for number, line in _lines(path):
        with _blaming(path, number, hint):
            value = json.loads(line)
        yield number, value


@contextmanager
def _blaming(path: Path, line: int | None, hint: str) -> Iterator[None]:
    try:
        yield
    except json.JSONDecodeError as error:
        cause = f"not valid JSON: {error.msg.lower().removesuffix(' at')} at column {error.colno}"
        raise InputError.at(path, line or error.lineno, cause, hint=hint) from None
    except RecursionError:
        raise InputError.at(path, line, "the JSON is nested too deeply") from None
    except ValueError as error:
        raise InputError.at(path, line, str(error), hint=hint) from None


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    number = 0
    try:
        with path.open("rb") as file:
            encoding = encoding_of(file.peek(4))
            # Bad bytes are let through and found by line, since the decoder works a block ahead.
            for number, line in enumerate(io.TextIOWrapper(file, encoding, "surrogateescape"), 1):
                if not line.isascii():
                    line.encode()
                if line.strip():
                    yield number, line.rstrip("\n")
    except UnicodeError:
        raise InputError.at(path, number, NOT_TEXT) from None
    except OSError as error:
        raise InputError.at(path, None, f"cannot be read: {error.strerror}") from None


def _trace(raw: object, path: Path, line: int) -> Trace:
    if not isinstance(raw, dict):
        raise ValueError("expected an object with a `messages` list")
    instructions, history = decode_conversation(raw)
    given = raw.get("id", raw.get("session_id"))
    if not (named := given is not None):
        given = f"s-{digest_of(raw)[:16]}"  # the same on every import, so that a second one adds nothing
    session_id = check_session_id(str(given) if type(given) is int else given)
    # Tools live in the instructions, unless there is no prompt to make instructions of.
    decoded = (*_DECODED, "tools", "functions") if instructions.prompt else _DECODED
    record = {key: value for key, value in raw.items() if key not in decoded}
    return Trace(Transcript(session_id, history, record=record), instructions, str(path), line, named)
