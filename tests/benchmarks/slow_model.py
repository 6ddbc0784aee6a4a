"""A model that takes 200 ms and little CPU, and answers as `five_turns` recorded unless its name is `rewording`."""

import asyncio
import json
import re
import sys
from contextlib import suppress


async def answer(reader, writer):
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            length = re.search(rb"(?i)content-length: *(\d+)", await reader.readuntil(b"\r\n\r\n"))[1]
            request = json.loads(await reader.readexactly(int(length)))
            asked = request["messages"][-1]["content"]
            reply = "Yes, it is free." if request.get("model") == "rewording" else "It is free."
            await asyncio.sleep(0.2)
            body = json.dumps({"choices": [{"message": {"content": f"You asked: {asked} {reply}"}}]}).encode()
            writer.write(
                b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b"
                % (len(body), body)
            )


async def main():
    await (await asyncio.start_server(answer, "127.0.0.1", int(sys.argv[1]), backlog=1024)).serve_forever()


asyncio.run(main())
