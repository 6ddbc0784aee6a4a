"""`migrator replay` as a whole process, against the least time that its calls can take."""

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
        costs = (cost_of(folder, *MIGRATOR, *command) for _ in range(3))
        return sorted(costs, key=lambda cost: cost.seconds)[1]

    with server([sys.executable, Path(__file__).with_name("slow_model.py"), port], port, folder):
        for sessions, concurrency, most in ((200, 64, 1.3), (2000, 256, 1.75)):
            traces = (json.dumps(five_turns(number)) for number in range(sessions))
            (folder / "traces.jsonl").write_text("\n".join(traces))
            name = f"{sessions:,} sessions at concurrency {concurrency}"
            limit = math.ceil(sessions / concurrency) * 5 * 0.2
            cost = replayed(concurrency, "repeating")
            yield Figure(f"{name}: time", cost.seconds, limit, "s", most)
            bare = cost_of(folder, sys.executable, "-c", BARE, port, concurrency)
            yield Figure(f"{name}: against a bare script", cost.seconds, bare.seconds, "s")
            yield Figure(f"{name}: memory", cost.megabytes, 100, "MB", 1 if sessions == 200 else None)
            yield Figure(
                f"{name}: every reply reworded", replayed(concurrency, "rewording").seconds, limit, "s"
            )
