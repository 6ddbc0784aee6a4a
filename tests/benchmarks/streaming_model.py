"""A model that streams 100 chunks with little CPU. The model's name is the milliseconds between two of them."""

import asyncio
import re
import sys
from contextlib import suppress

from tests.support.streams import Answer, events

REPLY = "word " * 96
NEW_RULE = "Never promise a date."
_CHUNKS = [b"%x\r\n%b\r\n" % (len(event), event) for event in events("chat", Answer(REPLY, piece=5))]
_HEAD = (
    b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\nx-moved: %d\r\n\r\n"
)


async def answer(reader, writer):
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            length = re.search(rb"(?i)content-length: *(\d+)", await reader.readuntil(b"\r\n\r\n"))[1]
            request = await reader.readexactly(int(length))
            pause = int(re.search(rb'"model": ?"(\d+)"', request)[1]) / 1000
            writer.write(_HEAD % (NEW_RULE.encode() in request))
            for chunk in _CHUNKS:
                writer.write(chunk)
                await asyncio.sleep(pause)
            writer.write(b"0\r\n\r\n")


async def main():
    await (await asyncio.start_server(answer, "127.0.0.1", int(sys.argv[1]), backlog=1024)).serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
