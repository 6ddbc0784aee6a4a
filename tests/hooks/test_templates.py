"""Recovering a template's slots from a prompt that an app has filled."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from migrator.core.templates import AmbiguousSlotsError, fill_slots, recover_slots

PROFILE = "Notes: {{notes}}\nPlan: {{plan}}\nBe kind."


@pytest.mark.parametrize(
    ("template", "prompt", "values"),
    [
        (PROFILE, "Notes: two\nlines\nPlan: gold\nBe kind.", {"notes": "two\nlines", "plan": "gold"}),
        (PROFILE, "\ufeffNotes: \r\nPlan: gold\r\nBe kind.\r\n", {"notes": "", "plan": "gold"}),
        (PROFILE, "Notes: x\nPlan: gold\nBe mean.", None),
        ("Help.\n\nNotes: {{notes}}", "Help.\n\nNotes: ", {"notes": ""}),
        ("{{intro}}\nHelp.", "\nHelp.", {"intro": ""}),
        ("Hi {{name}}. Bye {{name}}!", "Hi Al. Bye Al!", {"name": "Al"}),
        ("Hi {{name}}. Bye {{name}}!", "Hi Al. Bye Bo!", None),
        ("ab{{middle}}bc", "abc", None),
        ("{{everything}}", "Any prompt at all.", None),
        ("No slots.", "No slots.\n", {}),
    ],
)
def test_the_values_are_those_that_filled_the_template(template, prompt, values):
    assert recover_slots(template, prompt) == values


def test_a_value_that_holds_the_next_words_of_the_template_is_refused_without_being_quoted():
    with pytest.raises(AmbiguousSlotsError, match=r"^it is not clear where \{\{notes\}\} ends$"):
        recover_slots(PROFILE, "Notes: was on\nPlan: gold\nPlan: basic\nBe kind.")


_TEXT = st.text("ab. \n", max_size=6)


@given(st.lists(st.tuples(_TEXT, _TEXT), min_size=1, max_size=4))
def test_recovered_values_are_never_wrong(values_and_literals):
    template = "<" + "".join(f"{{{{s{n}}}}}{text}" for n, (_, text) in enumerate(values_and_literals)) + ">"
    values = {f"s{n}": value for n, (value, _) in enumerate(values_and_literals)}
    with suppress(AmbiguousSlotsError):
        assert recover_slots(template, fill_slots(template, values)) == values
