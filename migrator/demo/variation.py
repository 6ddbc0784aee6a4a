"""Makes the simulated model vary as a real one does: it rewords, and now and then it gets a figure wrong.

It does both under any prompt, so neither is a change's fault. That is what the gate has to tell from harm.
"""

import re
from random import Random

_REWORDINGS = (
    ("Of course.", "Certainly.", "Happy to help.", "Sure."),
    ("What is the order number?", "Could you give me the order number?"),
    ("should reach you in", "ought to be with you in", "is expected in"),
    ("is being packed", "is being prepared", "is still being packed"),
    ("is on its way", "is in transit", "is with the carrier"),
    ("is still with us", "is still in our warehouse"),
    ("What a shame about", "I am sorry to hear about"),
    ("is going back to", "is being returned to"),
    ("Your return is open.", "I have opened your return."),
    ("You're welcome.", "My pleasure.", "Glad to help."),
    ("What can I do for you?", "How can I help?"),
)
_SLIPS = 0.12
"""The share of delivery times and stock counts that come out wrong."""
_SLIPPERY_FIGURE = re.compile(r"(?<=reach you in )\d+|(?<=we have )\d+")


def varied(reply: str, random: Random) -> str:
    if random.random() < _SLIPS:
        reply = _SLIPPERY_FIGURE.sub(lambda figure: str(int(figure[0]) + random.randint(1, 3)), reply)
    for wordings in _REWORDINGS:
        reply = reply.replace(wordings[0], random.choice(wordings))
    return reply
