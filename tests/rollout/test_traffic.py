"""Apply, roll back and apply again, while users keep talking."""

import itertools
import random
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tests.support import desk
from tests.support.project import eventually
from tests.support.promises import assert_promises_kept

USERS = 4
STEPS = [{"migrate": "25%"}, {"migrate": "100%"}, "switch_default"]


class Traffic:
    """Each user has sessions of their own, begins new ones, and remembers all that was said."""

    def __init__(self, project, fleet):
        self.project = project
        self.said = defaultdict(
            list, {conversation["id"]: conversation["messages"][1:] for conversation in fleet}
        )
        self.served = defaultdict(list)
        self._ids = list(self.said)
        self._stop = threading.Event()

    @contextmanager
    def flowing(self):
        with self.project.hook(timeout=60) as pins, ThreadPoolExecutor(USERS) as pool:
            users = [pool.submit(self._talk, pins, number) for number in range(USERS)]
            try:
                yield
            finally:
                self._stop.set()
                for user in users:
                    user.result()

    def _talk(self, pins, number):
        chance = random.Random(number)
        own = self._ids[number::USERS]
        for count in itertools.count():
            if self._stop.wait(chance.uniform(0.02, 0.08)):
                return
            if born := count % 6 == 0:
                own.append(f"born-{number}-{count}")
            session_id = own[-1] if born else chance.choice(own)
            with pins.turn(session_id) as turn:
                began = time.time()
                prompt = turn.instructions.prompt
                time.sleep(chance.uniform(0, 0.03))
                assert turn.instructions.prompt == prompt
                messages = [desk.user(f"Remark {count}."), desk.agent("Noted.")]
                turn.record(messages)
            self.said[session_id] = [*self.said[session_id], *messages]
            self.served[session_id].append((began, prompt))

    def prompts_of_the_next(self, turns):
        since = time.time() + 0.5  # turns that are open now finish as they began

        def later():
            return [
                prompt for served in list(self.served.values()) for began, prompt in served if began > since
            ]

        eventually(lambda: len(later()) >= turns)
        return set(later())


def test_no_turn_is_lost_or_mixed_and_every_birth_is_accounted_for(project):
    fleet = desk.fleet(40)
    project.load(fleet)
    runbook = project.runbook(STEPS)
    traffic = Traffic(project, fleet)

    def command(*arguments):
        process = project.spawn(*arguments)
        assert process.wait() == 0, process.communicate()

    with traffic.flowing():
        assert traffic.prompts_of_the_next(20) == {desk.V1}
        command("run", runbook, "--yes", "--foreground")
        assert traffic.prompts_of_the_next(30) == {desk.V2}
        command("rollback", "last")
        assert traffic.prompts_of_the_next(30) == {desk.V1}
        command("run", runbook, "--yes", "--foreground")
        assert traffic.prompts_of_the_next(30) == {desk.V2}

    assert project.pinned() == dict.fromkeys(traffic.said, desk.V2)
    assert project.transcripts() == traffic.said
    for served in traffic.served.values():
        assert len(list(itertools.groupby(prompt for _, prompt in served))) <= 4, (
            "a session went back and forth"
        )
    assert not project.sql(
        """SELECT t.id FROM turns t JOIN moves m USING (session_id)
        WHERE t.started_at < m.applied_at AND t.ended_at > m.applied_at AND coalesce(t.run_id, '') <> m.run_id"""
    ), "a session moved in the middle of a turn"

    second, first = project.ok("runs")
    assert first["born"]["reverted"] > 0
    assert second["born"]["on_old"] == 0
    assert set(second["counts"]) == {"verified"}
    assert second["counts"]["verified"] + second["born"]["on_new"] == len(traffic.said)
    assert_promises_kept(project)
