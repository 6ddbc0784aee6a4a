"""Finds what would make every call to a live tool fail, before any session has moved. It starts nothing."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from migrator.core.tool_policy import ToolPolicy, ToolServer


def notes_on_live_servers(policy: ToolPolicy) -> Iterator[str]:
    """Yields what this machine lacks. That is no reason to refuse a run, since a worker elsewhere may have it."""
    for server in policy.live:
        for problem in _problems(server):
            yield f"{', '.join(server.tools)} cannot run live from here: {problem}. Turns that need it will be unjudged."


def _problems(server: ToolServer) -> Iterator[str]:
    for name in filter(None, (*server.env, server.api_key_env)):
        if not os.environ.get(name, "").strip():
            yield f"{name} is not set"
    if not server.command:
        return
    program = server.command[0]
    if os.sep in program:
        program = str(Path(server.cwd, program))
    if not os.path.isdir(server.cwd):  # noqa: PTH112 - unlike Path.is_dir, it never raises
        yield f"there is no folder {server.cwd}"
    elif not shutil.which(program):
        yield f"there is no program {program}"
