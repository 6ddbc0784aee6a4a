"""Plug-ins for tests, each in a folder that only the test puts on Python's path."""

import shutil
import subprocess
import sys

from tests.support import desk
from tests.support.manual import DOCS

PROMISE = " I guarantee it."


def install_example(folder):
    """Installs the manual's example with pip, which may use no index. Returns the folder that it is in."""
    source = shutil.copytree(DOCS / "examples/plugin", folder / "source")
    options = [
        "--no-index",
        "--no-build-isolation",
        "--no-deps",
        "--no-cache-dir",
        "--disable-pip-version-check",
    ]
    command = [sys.executable, "-m", "pip", "install", *options, "--target", folder / "site", source]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return folder / "site"


def write_package(site, name, code, version="1.0", **groups):
    """Leaves what pip would for a package of one module. Each group maps an entry point's name to an attribute."""
    metadata = site / f"{name}-{version}.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    lines = []
    for group, points in groups.items():
        lines += [f"[migrator.{group}]", *(f"{point} = {name}:{value}" for point, value in points.items())]
    (metadata / "entry_points.txt").write_text("\n".join(lines))
    (site / f"{name}.py").write_text(code)
    return site


def promising(*prompts):
    """A model that ends a booking with a promise under these prompts. No rule objects to that."""

    def behaviour(asked):
        reply = desk.desk(asked)
        return reply + PROMISE if asked.prompt in prompts and reply == "It is booked." else reply

    return behaviour
