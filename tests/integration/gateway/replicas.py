"""Runs `migrator gateway` as processes of its own."""

import os

from tests.support.project import eventually
from tests.support.services import free_port, listening


class Replica:
    """A gateway that keeps its port when it is started again. The project kills it after the test."""

    def __init__(self, project, upstream, *arguments, store=None):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._project = project
        self._environment = os.environ | {"MIGRATOR_STORE": store or project.url}
        self._arguments = ("gateway", "--upstream", upstream, "--port", self.port, *arguments)
        self.start()

    def start(self):
        self.process = self._project.spawn(*self._arguments, env=self._environment)
        eventually(lambda: listening(self.port) or self.process.poll() is not None)
        assert self.process.poll() is None, self.process.communicate()

    def stop(self):
        """Lets it drain, and returns what it logged."""
        self.process.terminate()
        return "".join(self.process.communicate(timeout=90))
