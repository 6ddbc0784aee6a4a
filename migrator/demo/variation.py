"""Makes the simulated model vary as a real one does: it rewords, and now and then it gets a number wrong.

It does both under any prompt. The gate has to tell this noise from harm that a change has caused.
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
_MISTAKE_RATE = 0.12
"""The share of delivery times and stock counts that come out wrong."""
_UNRELIABLE_NUMBER = re.compile(r"(?<=reach you in )\d+|(?<=we have )\d+")


def vary_reply(reply: str, random: Random) -> str:
    """Reword a reply at random, and sometimes add a little to a delivery time or a stock count in it."""
    if random.random() < _MISTAKE_RATE:
        reply = _UNRELIABLE_NUMBER.sub(lambda number: str(int(number[0]) + random.randint(1, 3)), reply)
    for wordings in _REWORDINGS:
        reply = reply.replace(wordings[0], random.choice(wordings))
    return reply
