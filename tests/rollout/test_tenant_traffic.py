"""A run for two tenants without their VIPs, from two old prompts, with a tenth of new sessions, under traffic."""

import itertools
import random
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.support import desk
from tests.support.desk import V1, V2, V3
from tests.support.project import eventually
from tests.support.promises import assert_promises_kept
from tests.support.tenants import HELD, ids_within, say

USERS = 3
TENANTS = ("acme", "globex", "initech")
COHORT = {"where": {"tenant": ["acme", "globex"]}, "exclude": {"vip": True}}


def attributes_of(session_id):
    number = int(session_id.rpartition("-")[2])
    return {"tenant": TENANTS[number % 3], "vip": number % 5 == 0}


def in_cohort(session_id):
    attributes = attributes_of(session_id)
    return attributes["tenant"] != "initech" and not attributes["vip"]


class Traffic:
    """Users with a hook each, who keep beginning sessions and coming back to earlier ones."""

    def __init__(self, project, session_ids):
        self.served = defaultdict(list)
        self.begun = []
        """The new sessions whose first turn has been asked for, in order."""
        self._project = project
        self._session_ids = session_ids
        self._numbers = itertools.count()
        self._stop = threading.Event()

    @contextmanager
    def flowing(self):
        with ThreadPoolExecutor(USERS) as pool:
            users = [pool.submit(self._talk, number) for number in range(USERS)]
            try:
                yield
            finally:
                self._stop.set()
                for user in users:
                    user.result()

    def _talk(self, number):
        chance = random.Random(number)
        own = self._session_ids[number::USERS]
        with self._project.hook(timeout=60) as pins:
            while not self._stop.wait(0.02):
                own.append(f"new-{next(self._numbers)}")
                self.begun.append(own[-1])
                for session_id in (own[-1], chance.choice(own)):
                    self.served[session_id].append(say(pins, session_id, **attributes_of(session_id)))

    def next_new_sessions(self, count):
        """Waits for this many more sessions to have their first turn, and returns them."""
        start = len(self.begun)
        eventually(lambda: len(self.begun) >= start + count)
        session_ids = self.begun[start : start + count]
        eventually(lambda: all(self.served.get(session_id) for session_id in session_ids))
        return session_ids


@pytest.mark.slow
def test_it_touches_exactly_those_and_its_rollback_leaves_none_on_the_change(project):
    project.ok("adopt", "--instructions", "v1.md")
    first_prompts = {f"s-{number:03}": (V1, V2)[number % 2] for number in range(18)}
    project.load(
        [
            desk.hire(number, prompt) | {"metadata": attributes_of(session_id)}
            for number, (session_id, prompt) in enumerate(first_prompts.items())
        ]
    )
    tenth = set(ids_within(10, 10_000))
    traffic = Traffic(project, list(first_prompts))
    steps = [{"new_sessions": "10%"}, {"migrate": "100%"}, "approve"]

    with traffic.flowing():
        project.run(steps, old=["v1.md", "v2.md"], new="v3.md", sessions=COHORT, code=HELD)
        during = traffic.next_new_sessions(100)
        pinned = project.pinned()
        moved = {row[0] for row in project.sql("SELECT session_id FROM moves WHERE applied_at IS NOT NULL")}
        rollback = project.ok("rollback", "last")["rollback"]
        turns_by_then = {session_id: len(prompts) for session_id, prompts in list(traffic.served.items())}
        traffic.next_new_sessions(30)

    chosen = {session_id for session_id in during if in_cohort(session_id) and session_id in tenth}
    assert chosen
    assert {session_id for session_id in during if traffic.served[session_id][0] == V3} == chosen
    assert {session_id for session_id in during if pinned[session_id] == V3} == chosen
    old_on_the_change = {session_id for session_id in first_prompts if pinned[session_id] == V3}
    assert old_on_the_change == set(filter(in_cohort, first_prompts))
    assert {first_prompts[session_id] for session_id in old_on_the_change} == {V1, V2}

    touched = {session_id for session_id, prompts in traffic.served.items() if V3 in prompts}
    assert all(map(in_cohort, touched))
    assert touched - moved <= tenth
    assert (rollback["reverted"], rollback["born"]) == (len(moved), len(touched - moved))

    for session_id, prompt in project.pinned().items():
        assert prompt == first_prompts.get(session_id, V1)
        # One turn may have been open as the rollback committed.
        assert V3 not in traffic.served[session_id][turns_by_then.get(session_id, 0) + 1 :]
    assert project.sql("SELECT count(*) FROM turns") == [(sum(map(len, traffic.served.values())),)]
    assert_promises_kept(project)
