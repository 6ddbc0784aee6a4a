"""A cost is shown in the currency that the config states, and in no other."""

import pytest

from tests.support import desk

PRICES = "input_price = 2\noutput_price = 8"


@pytest.mark.parametrize(("currency", "shown"), [("EUR", " EUR"), (None, " (no currency is set)")])
def test_each_cost_has_the_stated_currency_or_says_that_it_has_none(project, currency, shown):
    project.configure(agent=PRICES + f'\ncurrency = "{currency}"' * bool(currency))
    project.load(desk.fleet(1))

    assert project.ok("plan", project.runbook())["estimate"]["currency"] == currency
    assert shown in " ".join(project.cli("plan", "runbook.yaml").out.split())
    spent = project.run()["spent"]

    project.configure(agent=f'{PRICES}\ncurrency = "JPY"')
    assert spent["currency"] == currency
    for command in ("status", "report"):
        assert f"cost 0.00084{shown}" in " ".join(project.cli(command, "last").out.split())


def test_the_hold_at_a_limit_names_the_currency(project):
    project.configure(agent='input_price = 20000\noutput_price = 0\ncurrency = "EUR"')
    project.load(desk.fleet(1))

    [hold] = project.run(limits={"cost": 3}, code=4)["holds"]

    assert "4.00 EUR, its limit. Accept to allow 3.00 EUR more" in str(hold)


@pytest.mark.parametrize("other", ['currency = "USD"', ""])
def test_prices_that_may_be_in_two_currencies_are_not_added_up(project, other):
    analyst = f'[models.analyst]\nbase_url = "{project.agent.url}"\nmodel = "a"\n{PRICES}\n{other}'
    project.configure(agent=f'{PRICES}\ncurrency = "EUR"\n{analyst}')

    done = project.cli("plan", project.runbook())

    assert done.code == 2
    assert "the same `currency`" in " ".join(done.err.split())
