import os

import pytest

from tests.support.plugins import install_example


@pytest.fixture(scope="session")
def example_site(tmp_path_factory):
    return install_example(tmp_path_factory.mktemp("example"))


@pytest.fixture
def example(example_site, monkeypatch):
    """The example package, for commands in this process. One in a process of its own does not have it."""
    monkeypatch.syspath_prepend(example_site)


@pytest.fixture
def elsewhere(project):
    """Runs a command in a new process, as on another machine, with only the plug-ins in `site`."""

    def run(*arguments, site=""):
        process = project.spawn(*arguments, env=os.environ | {"PYTHONPATH": str(site)})
        out, err = process.communicate()
        return process.returncode, out + err

    return run
