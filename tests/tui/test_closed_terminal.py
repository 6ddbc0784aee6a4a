"""A console whose terminal has closed can still be ended."""

import os
import pty
import subprocess
import sys

import pytest

# It writes far more than Textual queues once its terminal has closed, and then exits.
CONSOLE = """
import asyncio, os
from migrator.api import Migrator
from migrator.tui.app import Console

async def write_to_closed_terminal(pilot):
    os.write(2, b"ready")
    while os.isatty(2):
        await asyncio.sleep(0.01)
    for _ in range(200):
        pilot.app.bell()
        await asyncio.sleep(0.001)
    pilot.app.exit()

async def main():
    async with Migrator() as migrator:
        await Console(migrator).run_async(auto_pilot=write_to_closed_terminal)
    os._exit(0)

asyncio.run(main())
"""


@pytest.mark.slow
def test_output_to_a_closed_terminal_does_not_block_the_console(project):
    ours, its = pty.openpty()
    command = [sys.executable, "-c", CONSOLE]
    process = subprocess.Popen(command, cwd=project.folder, stdin=its, stdout=its, stderr=its)
    os.close(its)
    try:
        shown = b""
        while b"ready" not in shown:
            shown += os.read(ours, 4096)
        os.close(ours)
        assert process.wait(60) == 0
    finally:
        process.kill()
        process.wait()
