"""What the gateway costs beside a bare proxy, while it rewrites each request and records each turn."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

import aiohttp

from tests.benchmarks.figures import Figure
from tests.benchmarks.fleets import NO_CHECKS, PROMPT, fleet
from tests.benchmarks.streaming_model import NEW_RULE, REPLY
from tests.support import desk
from tests.support.project import eventually
from tests.support.services import free_port, listening

SESSIONS, TURNS, STREAMS = 20, 5, 200
# With the prompt and the turns that follow, this makes a request of 21 kB.
EARLIER = [message for n in range(24) for message in (desk.user(f"Question {n}?"), desk.agent(REPLY))]


def so_far(number):
    return desk.conversation(f"s-{number:03}", *EARLIER, prompt=PROMPT.strip(), tools=[])


class Metered:
    """A server in a process of its own, and the conversations that an app has had through it."""

    def __init__(self, process, port):
        self.process = process
        self.url = f"http://127.0.0.1:{port}"
        self.histories = defaultdict(lambda: [{"role": "system", "content": PROMPT.strip()}, *EARLIER])
        self.moved = 0

    def used(self):
        """Returns the CPU seconds and the peak megabytes so far."""
        print(file=self.process.stdin, flush=True)
        line = next(line for line in self.process.stdout if line.startswith("used "))
        return tuple(map(float, line.split()[1:]))

    async def turn(self, client, session_id, pause):
        """Returns the milliseconds until the first chunk."""
        history = self.histories[session_id]
        history.append(desk.user(f"Question {len(history)}?"))
        body = json.dumps({"model": str(pause), "stream": True, "messages": history}).encode()
        headers = {"x-session-id": session_id, "content-type": "application/json"}
        began = time.perf_counter()
        async with client.post(f"{self.url}/v1/chat/completions", data=body, headers=headers) as reply:
            first = await reply.content.readany()
            waited = time.perf_counter() - began
            assert (first + await reply.content.read()).endswith(b"[DONE]\n\n")
            self.moved += int(reply.headers["x-moved"])
        history.append(desk.agent(REPLY))
        return 1000 * waited

    async def converse(self, first, sessions, turns, *, at_once, pause):
        """Returns the median milliseconds until the first chunk, and the CPU milliseconds for a turn."""
        room = asyncio.Semaphore(at_once)

        async def talk(session_id, count):
            async with room:
                return [await self.turn(client, session_id, pause) for _ in range(count)]

        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as client:
            session_ids = [f"s-{number:03}" for number in range(first, first + sessions)]
            await asyncio.gather(*(talk(session_id, 1) for session_id in session_ids))  # to warm up
            before, _ = self.used()
            waits = await asyncio.gather(*(talk(session_id, turns) for session_id in session_ids))
        await asyncio.sleep(0.5)  # a turn may be recorded after its reply
        return median(wait for one in waits for wait in one), 1000 * (self.used()[0] - before) / (
            sessions * turns
        )


@contextmanager
def metered(folder, *command):
    port = free_port()
    # A child starts with its parent's peak memory as its own, so a shell stands between the two.
    process = subprocess.Popen(
        [
            "sh",
            "-c",
            '"$@"; exit',
            "sh",
            sys.executable,
            "-m",
            "tests.benchmarks.metered",
            *command,
            str(port),
        ],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    with process:
        try:
            eventually(lambda: listening(port))
            yield Metered(process, port)
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def measure(folder):
    with ExitStack() as running:
        project = running.enter_context(fleet(folder / "fleet", 2 * SESSIONS + STREAMS, conversation=so_far))
        project.write("v1.md", PROMPT)
        project.write("v2.md", NEW_RULE + " " + PROMPT)
        project.run(**NO_CHECKS)
        model = running.enter_context(metered(folder, "tests.benchmarks.streaming_model"))
        bare = running.enter_context(metered(folder, "tests.benchmarks.bare_proxy", model.url))
        gateway = running.enter_context(
            metered(project.folder, "migrator", "gateway", "--upstream", model.url, "--port")
        )

        def converse(servers, *arguments, **options):
            return [asyncio.run(server.converse(*arguments, **options)) for server in servers]

        direct, bare_alone, alone = converse((model, bare, gateway), 0, SESSIONS, TURNS, at_once=1, pause=1)
        bare_busy, busy = converse((bare, gateway), SESSIONS, SESSIONS, TURNS, at_once=SESSIONS, pause=10)
        converse([gateway], 2 * SESSIONS, STREAMS, 1, at_once=STREAMS, pause=80)
        _, megabytes = gateway.used()

        turns = 2 * SESSIONS * (TURNS + 1) + 2 * STREAMS
        assert gateway.moved == turns, "the gateway did not rewrite every request"
        assert project.sql("SELECT count(*) FROM turns WHERE run_id IS NOT NULL") == [(turns,)]
    yield Figure("time added to the first chunk, median, against 10 ms", alone[0] - direct[0], 10, "ms", 1)
    yield Figure("CPU for a stream, one at a time, against a bare proxy", alone[1], bare_alone[1], "ms", 2)
    yield Figure(
        f"CPU for a stream, {SESSIONS} at once, against a bare proxy", busy[1], bare_busy[1], "ms", 2
    )
    yield Figure(f"memory with {STREAMS} streams at once, against 150 MB", megabytes, 150, "MB", 1)
