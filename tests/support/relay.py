"""A link to a server on loopback that can be slow, or fall silent."""

import asyncio
import re
import threading
import time
from contextlib import suppress


class Relay:
    """`delay` is the seconds that each direction adds. While `silent`, it holds all bytes back."""

    def __init__(self, url, delay=0.0):
        self.delay = delay
        self.silent = False
        self._server_port = int(re.search(r":(\d+)/", url)[1])
        self._loop = asyncio.new_event_loop()
        self._server = self._loop.run_until_complete(asyncio.start_server(self._relay, "127.0.0.1", 0))
        self.url = url.replace(f":{self._server_port}/", f":{self._server.sockets[0].getsockname()[1]}/")
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    async def _relay(self, from_client, to_client):
        with suppress(OSError, asyncio.CancelledError):
            from_server, to_server = await asyncio.open_connection("127.0.0.1", self._server_port)
            await asyncio.gather(self._pipe(from_client, to_server), self._pipe(from_server, to_client))
        to_client.close()

    async def _pipe(self, reader, writer):
        under_way = asyncio.Queue()

        async def read():
            with suppress(OSError):
                while data := await reader.read(1 << 16):
                    under_way.put_nowait((time.monotonic() + self.delay, data))
            under_way.put_nowait((0, b""))

        reading = asyncio.create_task(read())
        try:
            while (sent := await under_way.get())[1]:
                await asyncio.sleep(sent[0] - time.monotonic())
                while self.silent:  # noqa: ASYNC110 - another thread sets it
                    await asyncio.sleep(0.01)
                writer.write(sent[1])
        finally:
            reading.cancel()
            writer.close()

    def close(self):
        async def stop():
            self._server.close()
            others = asyncio.all_tasks() - {asyncio.current_task()}
            for task in others:
                task.cancel()
            await asyncio.gather(*others, return_exceptions=True)

        asyncio.run_coroutine_threadsafe(stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
