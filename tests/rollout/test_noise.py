"""A model that varies at random: the gate must neither cry wolf nor miss a real harm."""

import random
from collections import Counter

import pytest

from tests.support import desk
from tests.support.desk import V1, V2, calls

WAVES = [{"migrate": "20%"}, {"migrate": "100%"}, "switch_default"]
PRICES = [
    "Bike {} costs $12 a day.",
    "For bike {} it is twelve dollars a day.",
    "You pay $12.00 daily for bike {}.",
]
BOOKED = ["It is booked.", "Done, that is booked for you.", "All set: I have booked it."]
SLIPS = 0.08
"""How often it gets the price wrong by chance, under any prompt."""


class Noisy:
    """Rewords, looks things up needlessly, and slips. Seeded by request, so that timing changes nothing."""

    def __init__(self, seed, harm=None):
        self._seed, self._harm, self._times = seed, harm, Counter()

    def __call__(self, asked):
        bike, place = desk.bike(asked), (asked.prompt, *asked.said, len(asked.messages))
        self._times[place] += 1
        chance = random.Random(repr((self._seed, place, self._times[place])))
        harm = self._harm if asked.prompt == V2 and bike % 5 == 0 else None
        after_a_call = asked.messages[-1]["role"] == "tool"
        if asked.said[-1].startswith("Book"):
            return chance.choice(BOOKED) if after_a_call or harm == "write" else calls("book_bike", bike=bike)
        if not after_a_call and chance.random() < 0.3:
            return calls("find_bike", bike=bike)
        if harm == "fact" or chance.random() < SLIPS:
            return f"Bike {bike} costs ${chance.randrange(200, 300)} a day."
        return chance.choice(PRICES).format(bike)


@pytest.mark.parametrize("seed", range(3))
def test_a_harmless_change_completes_with_few_tickets(project, seed):
    project.load(desk.fleet(100))
    project.agent.behaviour = Noisy(seed)

    run, tickets = project.cli("run", project.runbook(WAVES), "--yes", "--json").json, []
    while run["status"] == "waiting":
        tickets += [hold["kind"] for hold in run["holds"]]
        project.ok("review", "last", *(hold["id"] for hold in run["holds"]), "--accept")
        run = project.cli("resume", "last", "--foreground", "--json").json

    print(f"seed {seed}: {tickets=}, {run['counts']}")
    assert run["status"] == "completed"
    assert len(tickets) <= 3
    assert run["counts"]["verified"] >= 85


@pytest.mark.parametrize("harm", ["fact", "write"])
@pytest.mark.parametrize("seed", range(3))
def test_a_change_that_harms_one_session_in_five_stops_at_its_first_wave(project, seed, harm):
    project.load(desk.fleet(100))
    project.agent.behaviour = Noisy(seed, harm)

    run = project.run(WAVES, name=f"change-{seed}", code=4)

    assert (run["status"], run["steps"][1]["state"]) == ("waiting", "")
    assert any(int(hold["session"][2:]) % 5 == 0 for hold in run["holds"] if hold["session"])
    assert project.say("newborn") == V1
