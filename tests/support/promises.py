"""What must hold of any store, whatever was done to it."""

import asyncio
import hashlib
import json
from concurrent.futures import ThreadPoolExecutor

from migrator.api import Migrator
from tests.support.stored_snapshots import joined, stored_pieces


def assert_promises_kept(project):
    moved = project.sql(
        """SELECT s.validation, s.hash, c.exact, s.taken_at <= m.applied_at FROM moves m
        LEFT JOIN snapshots s ON s.id = m.snapshot_id LEFT JOIN snapshot_contents c ON c.snapshot_id = s.id
        WHERE m.applied_at IS NOT NULL"""
    )
    pieces = stored_pieces(project)
    for validation, stored_hash, layout, taken_first in moved:
        assert json.loads(validation)["valid"]
        assert hashlib.sha256(joined(layout, pieces).encode()).hexdigest() == stored_hash
        assert taken_first

    assert not project.sql(
        """SELECT session_id FROM moves m WHERE state = 'verified' AND reason NOT LIKE 'accepted by%' AND NOT EXISTS
        (SELECT 1 FROM checks c WHERE c.run_id = m.run_id AND c.session_id = m.session_id AND verdict = 'pass')"""
    ), "verified with no check that passed"
    for table in ("pins", "defaults"):
        left = project.sql(f"SELECT * FROM {table} JOIN runs ON id = run_id WHERE status = 'rolled_back'")
        assert not left, "a pin is left on a run that was rolled back"

    assert not project.sql(
        """SELECT d.session_id FROM ramp_draws d JOIN runs r ON r.id = d.run_id
        JOIN pins p ON p.target = r.target AND p.session_id = d.session_id AND p.run_id = r.id WHERE chosen = 0
        AND NOT EXISTS (SELECT 1 FROM moves m WHERE m.run_id = r.id AND m.session_id = d.session_id)"""
    ), "a session of a ramp's control group is on the change, with no move"

    previous = ""
    for number, (*record, stored_hash) in enumerate(project.sql("SELECT * FROM events ORDER BY seq"), 1):
        text = json.dumps([previous, *record], separators=(",", ":"))
        assert (record[0], hashlib.sha256(text.encode()).hexdigest()) == (number, stored_hash)
        previous = stored_hash

    # On a thread of its own, since the test may be running an event loop.
    with ThreadPoolExecutor(1) as thread:
        problems = thread.submit(asyncio.run, _verify(project)).result().problems
    assert bool(problems) == project.edited, problems


async def _verify(project):
    async with Migrator(project.folder / "migrator.toml", store=project.url) as opened:
        return await opened.exports.verify(None, None)
