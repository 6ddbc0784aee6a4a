"""The least that a streaming proxy on uvicorn and aiohttp must do: `bare_proxy UPSTREAM PORT`."""

import sys
from functools import cache

import aiohttp
import uvicorn

_HOP_BY_HOP = (b"host", b"connection", b"transfer-encoding")


@cache
def client():
    return aiohttp.ClientSession(sys.argv[1], connector=aiohttp.TCPConnector(limit=0), auto_decompress=False)


async def proxy(scope, receive, send):
    body = b""
    message = {"more_body": True}
    while message.get("more_body"):
        message = await receive()
        body += message["body"]
    headers = [(name.decode(), value.decode()) for name, value in scope["headers"] if name not in _HOP_BY_HOP]
    async with client().post(scope["path"], data=body, headers=headers) as reply:
        passed = [(name, value) for name, value in reply.raw_headers if name.lower() not in _HOP_BY_HOP]
        await send({"type": "http.response.start", "status": reply.status, "headers": passed})
        async for chunk in reply.content.iter_any():
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
    await send({"type": "http.response.body"})


if __name__ == "__main__":
    uvicorn.run(
        proxy,
        host="127.0.0.1",
        port=int(sys.argv[2]),
        loop="uvloop",
        http="httptools",
        lifespan="off",
        proxy_headers=False,
        server_header=False,
        date_header=False,
        log_level="error",
        access_log=False,
    )
