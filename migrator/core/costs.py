"""Words an amount of money. Prices are the user's own, so a currency is named only if the config states one."""

import math


def format_cost(amount: float, currency: str) -> str:
    """Returns such as `1,204.50 USD`. An amount under 0.01 keeps two digits, so that it does not read as free."""
    decimals = 2
    if 0 < amount < 0.01:
        decimals = 1 - math.floor(math.log10(amount))
    return f"{amount:,.{decimals}f} {currency}".rstrip()


def describe_cost(amount: float, currency: str) -> str:
    """Returns such as `cost 4.20 USD`, and says so if the currency is not known."""
    text = f"cost {format_cost(amount, currency)}"
    if currency:
        return text
    return f"{text} (no currency is set)"
