"""Reads trace files, a line at a time."""

import io
import json
from collections.abc import Iterator
from pathlib import Path

from migrator.core.encoding import NOT_TEXT, encoding_of
from migrator.core.errors import InputError
from migrator.core.sessions import Trace, Transcript, check_session_id
from migrator.core.values import digest_of
from migrator.formats.openai_chat import decode_conversation

_HINT = 'Each line should be one conversation, such as {"id": "s-1", "messages": [...]}.'
_DECODED = ("id", "messages")


def read_traces(path: Path) -> Iterator[Trace]:
    """The conversations of an OpenAI chat JSON Lines file."""
    found = False
    for number, line in _lines(path):
        try:
            trace = _trace(json.loads(line), path, number)
        except json.JSONDecodeError as error:
            cause = f"not valid JSON: {error.msg.lower().removesuffix(' at')} at column {error.colno}"
            raise InputError.at(path, number, cause, hint=_HINT) from None
        except RecursionError:
            raise InputError.at(path, number, "the JSON is nested too deeply") from None
        except ValueError as error:
            raise InputError.at(path, number, str(error), hint=_HINT) from None
        found = True
        yield trace
    if not found:
        raise InputError.at(path, None, "there are no conversations in this file", hint=_HINT)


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
