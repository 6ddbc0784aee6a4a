"""What every framework's team app is: a front desk that hands refunds to a specialist.

Each `<framework>_app.py` has a class `App`, written as that framework's users would write it:

    class App:
        target: str              # the lines under [targets.default] that read its sessions
        refunded: list[str]      # the order of each refund that its tool has made

        def __init__(self, folder, model_url, hook): ...
        async def say(self, session_id, customer, text) -> str: ...
        async def close(self): ...

It keeps its sessions in `folder`. `hook` is None for no hook, or else the hook's keywords, `store` and `shadow`.
`say` streams one turn, and returns the last reply. It is called for several sessions at once.

Both agents use `MODEL` with `TEMPERATURE`, and build their prompts from the customer's name, which the app does not
give to the hook. The desk's handoff is a tool whose name starts with `transfer_to`. The specialist has the one tool
`refund(order_id: str)`, which returns `refund_result(order_id)`.
"""

DESK = "triage"
SPECIALIST = "refunds"
MODEL = "gpt-4.1"
TEMPERATURE = 0.2


def desk_prompt(customer):
    return (
        f"You are the front desk of a bike shop. The customer is {customer}. Hand refunds to the specialist."
    )


def specialist_prompt(customer):
    return f"You make refunds. You are speaking with {customer}. Be brief."


def refund_result(order_id):
    return f"Order {order_id} is refunded."
