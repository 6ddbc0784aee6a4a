"""A registry's slots become ours, and what a prompt cannot express is refused by name."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from migrator.core.errors import InputError
from migrator.core.templates import fill_slots
from migrator.prompt_sources.templates import to_prompt

SYSTEM = {"role": "system", "content": "Hello, {{ name }}."}


@pytest.mark.parametrize(
    ("template", "prompt"),
    [
        ("Hello, {{ name }}, {{\ttier\n}} {{name}}.", "Hello, {{name}}, {{tier}} {{name}}."),
        ("\ufeffOne\r\ntwo\n", "One\ntwo"),
        ('Reply as {"user": {"name": {{ name }}}}', 'Reply as {"user": {"name": {{name}}}}'),
        ('Reply as {{"ok": true}} or {{}}, 100% {%}', 'Reply as {{"ok": true}} or {{}}, 100% {%}'),
        ("{{ok: true}} {{'a':1}} {{ ... }}", "{{ok: true}} {{'a':1}} {{ ... }}"),
        ([SYSTEM], "Hello, {{name}}."),
        ([{**SYSTEM, "role": "System"}], "Hello, {{name}}."),
        ([{**SYSTEM, "role": "developer", "type": "chatmessage"}], "Hello, {{name}}."),
    ],
)
def test_slots_are_converted_and_other_braces_stay(template, prompt):
    assert to_prompt(template) == prompt


@pytest.mark.parametrize(
    ("template", "named"),
    [
        ("{% if n % 2 %}Odd{% endif %}", "a Jinja statement, {% if n % 2 %}"),
        ("{%- for x in y -%}", "a Jinja statement"),
        ("{{ name | upper }}", "a Jinja expression, {{ name | upper }}"),
        ("{{ items[0] }}", "a Jinja expression"),
        ("{{ a if b else 'c' }}", "a Jinja expression"),
        ("{{- name }}", "a Jinja expression"),
        ("{{ name or 'friend' }}", "a Jinja expression"),
        ("{{ 'Dear ' ~ name }}", "a Jinja expression"),
        ("{{ count % 2 }}", "a Jinja expression"),
        ("{{.}}", "a Mustache tag"),
        ("{{user's name}}", "a slot whose name"),
        ("{{user:name}}", "a slot whose name"),
        ("{{$name}}", "a slot whose name"),
        ("{{#vip}}Dear{{/vip}}", "a section, {{#vip}}"),
        ("{{^vip}}Hi{{/vip}}", "a section"),
        ("{{> footer}}", "a Mustache tag"),
        ("{{{name}}}", "three braces"),
        ("{{ user.name }}", "a dotted name, {{ user.name }}"),
        ("{{first name}}", "a slot whose name"),
        ("{{first-name}}", "a slot whose name"),
        ("{{prénom}}", "a slot whose name"),
        ("@@@langfusePrompt:name=tone|label=production@@@", "an included prompt"),
        ([SYSTEM, {"role": "user", "content": "Hi"}], "message 2 is an extra message, with the role `user`"),
        ([SYSTEM, SYSTEM], "message 2 is an extra message"),
        ([{"role": "user", "content": "Hi"}], "message 1 is an extra message"),
        ([SYSTEM, {"type": "placeholder", "name": "history"}], "a placeholder, `history`"),
        ([{"role": "system", "content": [{"type": "text"}]}], "not plain text"),
        (["text"], "has no role"),
        ([], "empty"),
        (" \n", "empty"),
    ],
)
def test_what_is_not_a_plain_slot_is_refused_by_name(template, named):
    with pytest.raises(InputError) as refused:
        to_prompt(template)

    assert named in str(refused.value)


SPACE = st.text(" \t\n", max_size=2)
SLOTS = st.lists(st.tuples(st.text("ab .,", max_size=5), SPACE, st.sampled_from(["x", "_y1"]), SPACE))


@given(SLOTS)
def test_every_slot_can_be_filled_however_it_was_spaced(parts):
    template = "".join(f"{text}{{{{{left}{name}{right}}}}}" for text, left, name, right in parts)

    filled = fill_slots(to_prompt(f"<{template}>"), {"x": "1", "_y1": "1"})

    assert filled == "<" + "".join(f"{text}1" for text, *_ in parts) + ">"
