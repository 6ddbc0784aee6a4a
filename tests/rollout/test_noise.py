"""A model that varies at random: the gate must neither raise a false alarm nor miss a real harm."""

import json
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
        self._seed = seed
        self._harm = harm
        self._times = Counter()

    def __call__(self, asked):
        bike = desk.bike(asked)
        place = (asked.whole_prompt, *asked.said, len(asked.messages))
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


def fussy_judge(asked):
    """Flags about half of the harmless wordings, the same text always alike."""
    if "candidate" not in asked.data:
        return desk.summary(asked)
    flagged = random.Random(asked.said[-1]).random() < 0.5
    ruling = "REGRESSION" if flagged else "SEMANTICALLY_EQUIVALENT"
    return json.dumps({"comparison_classification": ruling, "difference_summary": "A matter of taste."})


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_a_harmless_change_completes_with_no_person(project, seed):
    project.load(desk.fleet(60))
    project.agent.behaviour = Noisy(seed)

    run = project.run(WAVES)

    assert (run["counts"], run["causes"]) == ({"verified": 60}, [])
    assert sum(step["checks"]["by_chance"] for step in run["steps"]) > 10


@pytest.mark.slow
def test_a_judge_that_errs_alike_on_both_sides_stops_nothing(project, serve):
    project.configure(analyst=serve(fussy_judge))
    project.load(desk.fleet(30))
    project.agent.behaviour = Noisy(0)

    run = project.run(WAVES)

    assert run["assurance"]["verified"] > 10, "what the judge has read is verified, chance or not"


@pytest.mark.parametrize("harm", ["fact", "write"])
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))])
def test_a_change_that_harms_one_session_in_five_stops_at_its_first_wave(project, seed, harm):
    project.load(desk.fleet(100))
    project.agent.behaviour = Noisy(seed, harm)

    run = project.run(WAVES, name=f"change-{seed}", code=4)

    assert (run["status"], run["steps"][1]["state"]) == ("waiting", "")
    assert {int(session[2:]) % 5 for cause in run["causes"] for session in cause["sessions"]} == {0}
    assert project.say("newborn") == V1
