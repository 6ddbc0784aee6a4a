"""A bundle from the last release that replayed every session as one agent's."""

import os
import subprocess
import sys

from tests.support import desk
from tests.support.apps import install_release

RELEASE = "32eea70"


def test_its_sessions_with_handoffs_replay_to_the_same_verdicts(project, tmp_path_factory):
    handoff = [desk.calls("transfer_to_repairs"), desk.result('{"assistant": "repairs"}')]
    messages = [desk.user("My chain broke."), *handoff, desk.agent("Noted.")]
    project.traces([desk.conversation(f"s-{number}", *messages) for number in range(2)])
    project.agent.behaviour = lambda asked: "Noted."
    environment = {
        **os.environ,
        "PYTHONPATH": str(install_release(tmp_path_factory.mktemp("release"), RELEASE)),
    }
    for arguments in (
        ["import", "traces.jsonl"],
        ["run", project.runbook(), "--yes", "--foreground"],
        ["export", "last", "--out", "bundle", "--unredacted"],
    ):
        subprocess.run([sys.executable, "-m", "migrator", *arguments], cwd=project.folder, env=environment)

    replayed = project.cli("replay", "bundle", "--json")

    assert len(replayed.json) == 2
    assert " then, " not in replayed.err
