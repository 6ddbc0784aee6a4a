"""Live tools on a real MCP server, started by a command or reached by its address."""

import os
import socket
import subprocess
import sys

import pytest

from tests.support.project import eventually
from tests.support.stock import replay_with, sources

pytestmark = pytest.mark.integration

SERVER = """
import os, sys
from mcp.server import MCPServer

server = MCPServer("shop")


@server.tool()
def find_bike(bike: int, day: str) -> str:
    assert "NOT_NAMED" not in os.environ
    return {"ok": "free"}[os.environ["SHOP"]]


if sys.argv[1:]:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    server.run()
"""


def by_command(project, source=SERVER, **keys):
    command = [sys.executable, project.write("server.py", source)]
    return {"live": [{"tools": ["find_bike"], "command": command, **keys}]}


def test_a_replay_with_a_live_tool_gives_a_verdict_and_says_that_the_tool_was_live(project, monkeypatch):
    monkeypatch.setenv("SHOP", "ok")
    monkeypatch.setenv("NOT_NAMED", "1")

    report = replay_with(project, by_command(project, env=["SHOP"]))

    assert (report["verdict"], sources(report), report["live_tools"]) == ("pass", ["live"], ["find_bike"])
    assert report["turn_comparisons"][0]["new_output"] == "Bike 1 is free."
    assert "live find_bike" in report["manifest"]["level"]


def test_an_error_of_the_tool_leaves_the_turn_unjudged(project):
    report = replay_with(project, by_command(project), code=4)
    assert "its server reported an error" in report["turn_comparisons"][0]["difference_summary"]


def test_a_server_that_hangs_is_ended_and_leaves_the_turn_unjudged(project):
    hangs = {
        "tools": ["find_bike"],
        "command": ["sh", "-c", "echo $$ > pid; exec sleep 600"],
        "timeout": "1s",
    }

    report = replay_with(project, {"live": [hangs]}, code=4)

    assert "no result within 1 s" in report["turn_comparisons"][0]["difference_summary"]
    with pytest.raises(ProcessLookupError):
        os.kill(int((project.folder / "pid").read_text()), 0)


def test_a_server_is_reached_by_its_address(project):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def is_up():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    command = [sys.executable, project.folder / project.write("server.py", SERVER), str(port)]
    with subprocess.Popen(command, env=os.environ | {"SHOP": "ok"}) as server:
        try:
            eventually(is_up)
            report = replay_with(
                project, {"live": [{"tools": ["find_bike"], "mcp_url": f"http://127.0.0.1:{port}/mcp"}]}
            )
        finally:
            server.kill()
    assert (report["verdict"], sources(report)) == ("pass", ["live"])
