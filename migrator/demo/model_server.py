"""Serves the simulated model on loopback, as much of the OpenAI chat API as a client needs."""

import asyncio
import json
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from random import Random

from migrator.core.history import History
from migrator.core.values import JsonObject
from migrator.demo.model import answer
from migrator.formats.traces.conversations import decode_request

_LENGTH = re.compile(rb"^content-length: *(\d+)", re.IGNORECASE | re.MULTILINE)
_CHARACTERS_PER_TOKEN = 4
_CHANCE = Random()


@asynccontextmanager
async def serve_model() -> AsyncIterator[str]:
    """Gives the base URL."""
    connections: set[asyncio.Task[None]] = set()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connections.add(task := asyncio.create_task(_converse(reader, writer)))
        task.add_done_callback(connections.discard)

    server = await asyncio.start_server(accept, "127.0.0.1", 0)
    try:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
    finally:
        server.close()
        for task in connections:
            task.cancel()
        await asyncio.gather(*connections, return_exceptions=True)


async def _converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        with suppress(asyncio.IncompleteReadError, asyncio.LimitOverrunError, ConnectionError):
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                length = _LENGTH.search(head)
                status, document = _respond(head, await reader.readexactly(int(length[1]) if length else 0))
                body = json.dumps(document)
                headers = f"content-type: application/json\r\ncontent-length: {len(body)}"
                writer.write(f"HTTP/1.1 {status.value} {status.phrase}\r\n{headers}\r\n\r\n{body}".encode())
                await writer.drain()
    finally:
        writer.close()


def _respond(head: bytes, body: bytes) -> tuple[HTTPStatus, JsonObject]:
    if not head.startswith(b"POST /v1/chat/completions "):
        return HTTPStatus.NOT_FOUND, {"error": {"message": "Only POST /v1/chat/completions is served."}}
    try:
        asked = decode_request(json.loads(body))
        message = answer(asked.instructions.prompt, History.of(asked.messages), _CHANCE)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        return HTTPStatus.BAD_REQUEST, {
            "error": {"message": f"The simulated model cannot follow this: {error}"}
        }
    finish = "tool_calls" if "tool_calls" in message else "stop"
    return HTTPStatus.OK, {
        "object": "chat.completion",
        "model": "simulated",
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": len(body) // _CHARACTERS_PER_TOKEN,
            "completion_tokens": len(json.dumps(message)) // _CHARACTERS_PER_TOKEN,
        },
    }
