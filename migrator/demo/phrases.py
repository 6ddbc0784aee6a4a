"""Lists what the shop's customers say. If an opening line has no `{order}`, the agent asks for the number."""

TRACK = (
    "Where is order {order}?",
    "Any news on my {product}? The order is {order}.",
    "Can you tell me the status of {order}?",
    "I ordered a {product} last week. When will it arrive?",
    "We leave on Friday and I need the {product} by then. When will {order} arrive?",
    "hi, has my order shipped yet",
    "The tracking page shows nothing for {order}. What is going on?",
    "Just checking on the status of my {product}.",
)
TRACE = (
    "Order {order} seems to be stuck. Nothing has moved for a week.",
    "I think my parcel is lost. It had a {product} in it.",
    "The carrier says {order} is on its way, but it has been stuck for days. This is frustrating.",
)
CANCEL = (
    "Please cancel order {order}.",
    "I need to cancel my {product}. A friend is lending me one.",
    "I ordered the {product} twice by mistake. Can you cancel {order}?",
    "Our trip is off, sadly, so I'd like to cancel {order}.",
    "Is it too late to cancel my order?",
    "cancel {order} pls",
)
REDIRECT = (
    "I have moved. Can you send {order} to {address} instead?",
    "I gave you the wrong address for my {product}. It should be {address}.",
    "Could {order} go to {address}? I would rather get it at work.",
    "Please change the address on {order} to {address}. Do not leave it with a neighbour.",
)
RETURN = (
    "I'd like to return the {product} from order {order}.",
    "The {product} is not what I expected. Can I send it back?",
    "How do I return {order}? It is still in the box.",
    "I was given the same {product} for my birthday, so I want to return mine.",
    "The colour of the {product} is nothing like the photo. I want to send it back. Order {order}.",
    "need to return {order}",
)
DAMAGED = (
    "My {product} arrived damaged. The order is {order}.",
    "The box for {order} was crushed and the {product} is broken. I'm really disappointed.",
    "I unpacked the {product} today and it is faulty. I want my money back.",
    "Order {order} came soaked through, and the {product} is damaged. A refund must go to the same card.",
)
STOCK = (
    "Do you have the {product} in stock?",
    "Is the {product} available? My budget is tight, so what does it cost?",
    "I'm looking for a {product} for a trip in spring. Is it in stock?",
    "What's the price of the {product}?",
)
POLICY = (
    "How much is shipping?",
    "Is there a minimum for free shipping?",
    "How long does a refund take to show up?",
    "What does the warranty cover?",
    "If a zip fails next winter, is that under warranty?",
    "Can I phone you? I prefer to talk to someone.",
)
RETURN_WINDOW = "How long do I have to return something?"

GREETING = ("Hi", "Hello!", "Good morning.", "Hey, quick question.", "Hello, is anyone there?")
AGAIN = ("One more thing.", "Me again.", "Something else:", "Sorry, another question.", "", "", "")
NUMBER = ("{order}", "It's {order}.", "Sure, {order}.", "Let me look... {order}", "The email says {order}.")
YES = ("Yes, please.", "Yes.", "yes go ahead", "Please do.", "OK, do it.", "Yes, that's right.")
NO = ("No, leave it for now.", "Actually no. I'll think about it.")
THANKS = (
    "Thanks!",
    "Great, thank you.",
    "Perfect, thanks for the quick help.",
    "ok thanks",
    "Thank you, bye.",
)
STREETS = ("Alder Road", "Quarry Lane", "Harbour Street", "Juniper Avenue", "Mill Road", "Beacon Street")
