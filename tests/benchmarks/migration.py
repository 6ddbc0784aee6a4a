"""A run with no model calls, as a whole process: snapshot, validate and apply."""

import sys

from tests.benchmarks.figures import Figure
from tests.benchmarks.fleets import NO_CHECKS, PROMPT, five_turns, fleet
from tests.benchmarks.processes import MIGRATOR, cost_of

# It reads, hashes and durably copies each transcript with its prompt, in commits of the size of a batch.
BARE = """
import hashlib, json, sqlite3
store, copy = sqlite3.connect(".migrator/store.db"), sqlite3.connect("copy.db")
copy.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE copies (id PRIMARY KEY, hash, body)")
rows = store.execute(
    "SELECT session_id, messages, body FROM chunks JOIN pins USING (target, session_id) JOIN instructions USING (digest)"
)
while batch := rows.fetchmany(64):
    with copy:
        for id_, messages, instructions in batch:
            body = json.dumps([json.loads(instructions), json.loads(messages)])
            copy.execute("INSERT INTO copies VALUES (?, ?, ?)", (id_, hashlib.sha256(body.encode()).hexdigest(), body))
"""


def measure(folder):
    costs = []
    for size in (2000, 20_000):
        with fleet(folder / str(size), size, conversation=five_turns) as project:
            bare = cost_of(project.folder, sys.executable, "-c", BARE)
            runbook = project.runbook(
                old=project.write("old.md", PROMPT),
                new=project.write("new.md", PROMPT + "Version 2."),
                **NO_CHECKS,
            )
            costs.append(cost_of(project.folder, *MIGRATOR, "run", runbook, "--yes", "--foreground"))
            assert project.status()["counts"] == {"applied": size}
    small, large = costs
    yield Figure("20,000 sessions, against 2,000: time", large.seconds, small.seconds, "s", 12)
    yield Figure("20,000 sessions, against 2,000: memory", large.megabytes, small.megabytes, "MB", 1.5)
    yield Figure("20,000 sessions, against a bare copy", large.seconds, bare.seconds, "s", 6)
