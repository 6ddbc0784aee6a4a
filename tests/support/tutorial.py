"""Follows the tutorial as a reader would, and compares what each command prints with what the page shows.

After a change of wording, `python -m tests.support.tutorial` writes today's output into the page.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.support.manual import DOCS
from tests.support.services import free_port

PAGE = DOCS / "tutorial.md"
EXAMPLE = DOCS / "examples" / "bike_shop"
BLOCK = re.compile(r"(?<=```console\n).*?(?=```)", re.DOTALL)
PORT = "8099"
PROGRESS = re.compile(r"(?m)^(step \d+ of \d+: |  hold \d+ \().*\n")
"""Which of these lines a run prints depends on how fast it goes."""


def shown():
    """Returns each command in the page's `console` blocks, with the output under it."""
    blocks = BLOCK.findall(PAGE.read_text("utf-8"))
    return [tuple(entry.split("\n", 1)) for block in blocks for entry in re.split(r"(?m)^\$ ", block)[1:]]


def follow(folder, bin_folder):
    """Runs the commands in a copy of the example, with the programs in `bin_folder`. Returns each with its output."""
    port = str(free_port())
    shutil.copytree(EXAMPLE, folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in folder.glob("*.py"):
        file.write_text(file.read_text().replace(PORT, port))
    own = ("MIGRATOR_", "OPENAI_", "ANTHROPIC_")
    env = {name: value for name, value in os.environ.items() if not name.startswith(own)}
    env |= {"PATH": f"{bin_folder}{os.pathsep}{env['PATH']}", "MIGRATOR_OPERATOR": "you"}
    options = {"cwd": folder, "env": env, "text": True, "stdin": subprocess.DEVNULL}
    options |= {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}

    printed = []
    with ExitStack() as background:
        for command, _ in shown():
            if command.endswith(" &"):
                server = background.enter_context(subprocess.Popen(command.split()[:-1], **options))
                background.callback(server.kill)
                output = server.stdout.readline()
            else:
                output = subprocess.run(["sh", "-c", command], **options).stdout
            output = PROGRESS.sub("", output)
            printed.append((command, output.replace(f":{port}/", f":{PORT}/")))
    return printed


def as_text(commands):
    """Joins commands and their output, so that a difference is shown line by line."""
    return "".join(f"$ {command}\n{output}" for command, output in commands)


def rewrite_page():
    with tempfile.TemporaryDirectory() as folder:
        printed = iter(follow(Path(folder) / "bike_shop", Path(sys.executable).parent))

    def with_output(block):
        return as_text(next(printed) for _ in re.findall(r"(?m)^\$ ", block[0]))

    PAGE.write_text(BLOCK.sub(with_output, PAGE.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    rewrite_page()
