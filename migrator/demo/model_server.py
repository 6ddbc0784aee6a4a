"""Serves the simulated model on loopback, with as much of the OpenAI chat API as a client needs."""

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
from migrator.formats.traces.request_logs import decode_request

_LENGTH = re.compile(rb"^content-length: *(\d+)", re.IGNORECASE | re.MULTILINE)
_CHARACTERS_PER_TOKEN = 4
_RANDOM = Random()


@asynccontextmanager
async def serve_model() -> AsyncIterator[str]:
    """Serve the model on a free port until the block ends, and yield its base URL."""
    connections: set[asyncio.Task[None]] = set()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(_serve_connection(reader, writer))
        connections.add(task)
        task.add_done_callback(connections.discard)

    server = await asyncio.start_server(accept, "127.0.0.1", 0)
    try:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
    finally:
        server.close()
        for task in connections:
            task.cancel()
        await asyncio.gather(*connections, return_exceptions=True)


async def _serve_connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        with suppress(asyncio.IncompleteReadError, asyncio.LimitOverrunError, ConnectionError):
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                request_body = await reader.readexactly(_content_length(head))
                status, document = _respond(head, request_body)
                body = json.dumps(document)
                headers = f"content-type: application/json\r\ncontent-length: {len(body)}"
                writer.write(f"HTTP/1.1 {status.value} {status.phrase}\r\n{headers}\r\n\r\n{body}".encode())
                await writer.drain()
    finally:
        writer.close()


def _content_length(head: bytes) -> int:
    if header := _LENGTH.search(head):
        return int(header[1])
    return 0


def _respond(head: bytes, body: bytes) -> tuple[HTTPStatus, JsonObject]:
    if not head.startswith(b"POST /v1/chat/completions "):
        return HTTPStatus.NOT_FOUND, {"error": {"message": "Only POST /v1/chat/completions is served."}}
    try:
        request = decode_request(json.loads(body))
        message = answer(request.instructions.prompt, History.of(request.messages), _RANDOM)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        problem = f"The simulated model cannot follow this: {error}"
        return HTTPStatus.BAD_REQUEST, {"error": {"message": problem}}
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
