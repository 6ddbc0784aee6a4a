"""Runs a command in a process that is killed with SIGKILL at a chosen commit."""

import itertools
import multiprocessing
import os
import signal
import sys

from migrator.cli.root import root
from migrator.store.sqlite.connection import SqliteConnection

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        *("migrator.cli.commands.run", "migrator.cli.commands.rollback", "migrator.providers.client"),
        *("migrator.api.runs", "migrator.api.executors", "migrator.rollout.driver", __name__),
    ]
)


def killed_at(project, commit, *arguments):
    """Dies with that transaction written and not committed. False if the command ended before it."""
    process = _FORKS.Process(target=_until, args=(project.folder, commit, arguments))
    process.start()
    process.join()
    return process.exitcode == -signal.SIGKILL


def _until(folder, commit, arguments):
    os.chdir(folder)
    sys.stdout = sys.stderr = (folder / "crash.log").open("w")
    run, commits = SqliteConnection.run, itertools.count(1)
    writing = set()

    def mortal(connection, statement, *values):
        if statement.startswith(("INSERT", "UPDATE", "DELETE")):
            writing.add(connection)
        if statement == "COMMIT" and connection in writing and next(commits) == commit:
            os.kill(os.getpid(), signal.SIGKILL)
        return run(connection, statement, *values)

    SqliteConnection.run = mortal
    root(arguments)
