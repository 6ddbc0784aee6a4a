"""Projects of any size, made by the product's own commands."""

from contextlib import closing, contextmanager

from tests.support import desk
from tests.support.model_server import ModelServer
from tests.support.project import Project

NO_CHECKS = {"replay": {"sample": "0%"}}


@contextmanager
def fleet(folder, size):
    folder.mkdir()
    with ModelServer(desk.desk) as agent, closing(Project(folder, agent)) as project:
        if size:
            project.load(map(desk.hire, range(size)))
        else:
            project.ok("adopt", "--instructions", "v1.md")
        yield project
