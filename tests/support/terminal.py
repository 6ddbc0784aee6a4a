"""A real terminal: a tmux server of the test's own."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from tests.support.services import program

SMALL, LARGE = (80, 24), (160, 50)
BOTH_SIZES = pytest.mark.parametrize(
    "size", [pytest.param(SMALL, id="80x24"), pytest.param(LARGE, id="160x50", marks=pytest.mark.slow)]
)


class Terminal:
    def __init__(self, folder, *arguments, size=LARGE, **environment):
        program("tmux")
        self._sockets = tempfile.TemporaryDirectory(dir="/tmp")  # a socket's path has to be short
        settings = [f"{name}={value}" for name, value in {"COLORTERM": "truecolor", **environment}.items()]
        command = shlex.join(["env", *settings, sys.executable, "-m", "migrator", *arguments])
        width, height = size
        self._tmux(
            "new-session", "-d", "-x", width, "-y", height, "-c", folder, f"{command}; echo exit $?; cat"
        )

    def _tmux(self, *arguments, check=True):
        socket = Path(self._sockets.name, "tmux")
        command = ["tmux", "-u", "-f", os.devnull, "-S", socket, *map(str, arguments)]
        return subprocess.run(command, check=check, capture_output=True, encoding="utf-8").stdout

    def text(self, *, colours=False):
        return self._tmux("capture-pane", "-p", *(["-e", "-N"] if colours else []))

    @property
    def title(self):
        return self._tmux("display-message", "-p", "#{pane_title}")

    def shows(self, pattern, seconds=90):
        """Waits for it. The limit is there to end a failing test, not to time a passing one."""
        deadline = time.monotonic() + seconds
        while not (found := re.search(pattern, text := self.text())):
            assert time.monotonic() < deadline, f"{pattern!r} never appeared on:\n{text}"
            time.sleep(0.05)
        return found

    def press(self, key, then=None):
        self._tmux("send-keys", key)
        # Keys that arrive together are taken for a paste, and Esc with another for Alt.
        time.sleep(0.25 if key == "Escape" else 0.05)
        return then and self.shows(then)

    def paste(self, text, *, marked):
        self._tmux("set-buffer", text)
        self._tmux("paste-buffer", *(["-p"] if marked else []))

    def close(self):
        """As when an SSH connection drops."""
        self._tmux("kill-server", check=False)
        self._sockets.cleanup()
