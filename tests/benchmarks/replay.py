"""`migrator replay` as a whole process, against a script that only makes its calls, and the time that they take in lanes."""

import json
import math
import sys
from pathlib import Path

from tests.benchmarks.figures import Figure
from tests.benchmarks.fleets import PROMPT, five_turns
from tests.benchmarks.processes import MIGRATOR, cost_of
from tests.support.services import free_port, server

# It only makes the calls, with an httpx client for each lane. That shows what this machine can do.
BARE = """
import asyncio, json, sys, httpx
port, concurrency = map(int, sys.argv[1:])
traces, tls = map(json.loads, open("traces.jsonl")), httpx.create_ssl_context()
async def lane():
    async with httpx.AsyncClient(verify=tls, timeout=60, trust_env=False) as client:
        for trace in traces:
            for end in range(2, 11, 2):
                (await client.post(f"http://127.0.0.1:{port}", json={"messages": trace["messages"][:end]})).json()
async def main():
    await asyncio.gather(*(lane() for _ in range(concurrency)))
asyncio.run(main())
"""


def measure(folder):
    port = free_port()
    (folder / "v2.md").write_text(PROMPT + "Version 2.")

    def replayed(concurrency, model):
        config = f'[models.agent]\nbase_url = "http://127.0.0.1:{port}/v1"\nmodel = "{model}"'
        (folder / "migrator.toml").write_text(config)
        command = f"replay traces.jsonl --to v2.md --concurrency {concurrency} --out reports.jsonl".split()
        return median_cost(*MIGRATOR, *command)

    def median_cost(*command):
        return sorted((cost_of(folder, *command) for _ in range(3)), key=lambda cost: cost.seconds)[1]

    with server([sys.executable, Path(__file__).with_name("slow_model.py"), port], port, folder):
        for sessions, concurrency, most, most_reworded in ((200, 64, 1.3, 1.15), (2000, 256, 1.75, 1.5)):
            traces = (json.dumps(five_turns(number)) for number in range(sessions))
            (folder / "traces.jsonl").write_text("\n".join(traces))
            name = f"{sessions:,} sessions, concurrency {concurrency}"
            reworded = replayed(concurrency, "rewording")
            bare = median_cost(sys.executable, "-c", BARE, port, concurrency)
            yield Figure(
                f"{name}: reworded, against bare", reworded.seconds, bare.seconds, "s", most_reworded
            )
            yield Figure(f"{name}: memory", reworded.megabytes, 100, "MB", 1 if sessions == 200 else None)
            calls_alone = math.ceil(sessions / concurrency) * 5 * 0.2
            repeated = replayed(concurrency, "repeating")
            yield Figure(
                f"{name}: repeated, against the calls alone", repeated.seconds, calls_alone, "s", most
            )
