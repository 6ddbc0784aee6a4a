"""SQLite 3.34, which RHEL 9 ships, is the oldest that the store runs on."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.apps import CHECKOUT
from tests.support.services import missing

SUITES = (
    "tests/hooks/test_turns.py",
    "tests/hooks/test_outages.py",
    "tests/sessions/test_import_traces.py",
    "tests/rollout/test_rollback.py",
    "tests/rollout/test_watch.py",
    "tests/exports/test_audit.py",
)


def test_the_hook_an_import_a_run_and_a_rollback_work_on_it():
    library = os.environ.get("MIGRATOR_TEST_OLD_SQLITE") or missing("SQLite 3.34 (MIGRATOR_TEST_OLD_SQLITE)")
    # Python's module also wants a few newer functions, which it never calls here. The usual library supplies those.
    usual = re.search(r"/\S*libsqlite3\S*", Path("/proc/self/maps").read_text())[0]
    environment = {**os.environ, "LD_PRELOAD": f"{library} {usual}"}

    def run(*arguments):
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=CHECKOUT, env=environment, capture_output=True, text=True)

    assert run("-c", "import sqlite3; print(sqlite3.sqlite_version)").stdout.startswith("3.34.")
    done = run("-m", "pytest", "-q", "-x", *SUITES)
    assert done.returncode == 0, done.stdout[-5000:]
