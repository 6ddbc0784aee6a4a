"""Drivers and workers that start in milliseconds, since the campaign kills hundreds."""

import asyncio
import multiprocessing
import os
import sys

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.faults.warm"])


def spawn(folder, *arguments, twice=False):
    process = _FORKS.Process(target=_command, args=(folder, arguments, twice), daemon=True)
    process.start()
    return process


def _command(folder, arguments, twice):
    from migrator.api import executors
    from migrator.cli.root import root

    os.chdir(folder)
    sys.stdout = sys.stderr = (folder / "processes.log").open("a", buffering=1)
    if twice:
        executors.executor_for = _delivering_twice(executors.executor_for)
    root(arguments)


def _delivering_twice(executor_for):
    from migrator.rollout.executors.local import LocalExecutor
    from migrator.rollout.run_job import run_job

    class Twice:
        def __init__(self, resources, context, run):
            self._both = (
                executor_for(resources, context, run),
                LocalExecutor(lambda job: run_job(context, job)),
            )

        async def execute(self, job):
            for outcome in await asyncio.gather(
                *(one.execute(job) for one in self._both), return_exceptions=True
            ):
                if isinstance(outcome, BaseException):
                    raise outcome

    return Twice
