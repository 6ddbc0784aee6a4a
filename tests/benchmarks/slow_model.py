"""A model that takes 200 ms and little CPU. It gives the recorded reply, unless its name is `rewording`."""

import asyncio
import json
import random
import re
import sys
from contextlib import suppress

# Each part of a reply, first as it was recorded and then in other words.
PARTS = (
    ("Thanks for asking.", "Glad you asked.", "Let me see.", "Good question."),
    (
        "Bike {bike} is free on Friday from 9:30 am.",
        "You can have bike {bike} this Friday, any time after 9:30 am.",
        "From 9:30 am on Friday, bike {bike} is available.",
    ),
    (
        "It costs ${price} a day, and the deposit is $50.",
        "The hire comes to ${price} a day, with a deposit of $50.",
        "You would pay ${price} a day, plus the $50 deposit.",
    ),
    (
        "You can cancel up to 2 days before at no charge.",
        "Cancelling is free of charge until two days before.",
        "There is no charge if you cancel up to 2 days ahead.",
    ),
    ("Shall I hold it for you?", "Would you like me to hold it?", "Do you want it put aside?"),
)


def reply_to(question, *, reworded=False):
    """No two are alike, since each gives its own question's bike and price."""
    turn, bike = map(int, re.findall(r"\d+", question))
    parts = (random.choice(wordings[1:]) if reworded else wordings[0] for wordings in PARTS)
    return " ".join(parts).format(bike=bike, price=12 + turn)


async def answer(reader, writer):
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            length = re.search(rb"(?i)content-length: *(\d+)", await reader.readuntil(b"\r\n\r\n"))[1]
            request = json.loads(await reader.readexactly(int(length)))
            reply = reply_to(request["messages"][-1]["content"], reworded=request.get("model") == "rewording")
            await asyncio.sleep(0.2)
            body = json.dumps({"choices": [{"message": {"content": reply}}]}).encode()
            writer.write(
                b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b"
                % (len(body), body)
            )


async def main():
    await (await asyncio.start_server(answer, "127.0.0.1", int(sys.argv[1]), backlog=1024)).serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
