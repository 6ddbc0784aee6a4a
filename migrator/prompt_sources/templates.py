"""Turns a registry's template into a prompt with migrator's slots, and refuses what a prompt cannot express."""

import re

from migrator.core.errors import InputError
from migrator.core.templates import normalize_prompt
from migrator.core.values import JsonObject
from migrator.text import clip

_BRACES = re.compile(r"\{\{([^{}]*)\}\}")
_SLOT_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SYSTEM_ROLES = ("system", "developer")
_ONLY_SLOTS = "A prompt can have only plain slots, such as {{name}}."

_REFUSED_ANYWHERE = {
    "a Jinja statement": re.compile(r"\{%[-+]?\s*[a-z].{0,200}?%\}", re.DOTALL),
    "a slot in three braces": re.compile(r"\{\{\{\s*\w+\s*\}\}\}"),
    "an included prompt that the registry did not resolve": re.compile(r"@@@langfusePrompt:[^@]*@@@"),
}
# An example of an object, as in {{"ok": true}} or {{ok: true}}, or braces with no word in them.
_TEXT_IN_BRACES = re.compile(r"""(?:(?:"[^"]*"|'[^']*')\s*:|\w+\s*:[\s"'\[]).*|(?!\.\Z)\W*""", re.DOTALL)
# The first that fits names the fault.
_REFUSED_IN_BRACES = {
    "a section": re.compile(r"[#^/].*", re.DOTALL),
    "a Mustache tag": re.compile(r"[>!&=].*|\.", re.DOTALL),
    "a dotted name": re.compile(r"\w+(?:\.\w+)+"),
    "a Jinja expression": re.compile(
        r"""[-+"'].*|.*(?:[|\[(~+*/%=<>]|\s(?:if|or|and|is|in|-)\s).*""", re.DOTALL
    ),
}
_BAD_NAME = "a slot whose name has more than ASCII letters, digits and _, or begins with a digit"


def to_prompt(content: str | list[JsonObject]) -> str:
    """Returns the prompt for a template or for chat messages. Raises InputError, naming what it cannot take."""
    template = content if isinstance(content, str) else _only_system_message(content)
    for what, pattern in _REFUSED_ANYWHERE.items():
        if found := pattern.search(template):
            raise InputError(f"it has {what}, {clip(found[0], 60)}", hint=_ONLY_SLOTS)
    prompt = normalize_prompt(_BRACES.sub(_convert_slot, template))
    if not prompt:
        raise InputError("the prompt is empty")
    return prompt


def _convert_slot(braces: re.Match[str]) -> str:
    inside = braces[1].strip()
    if _SLOT_NAME.fullmatch(inside):
        return "{{" + inside + "}}"
    if _TEXT_IN_BRACES.fullmatch(inside):
        return braces[0]
    faults = (what for what, pattern in _REFUSED_IN_BRACES.items() if pattern.fullmatch(inside))
    what = next(faults, _BAD_NAME)
    raise InputError(f"it has {what}, {clip(braces[0], 60)}", hint=_ONLY_SLOTS)


def _only_system_message(messages: list[JsonObject]) -> str:
    hint = "A chat prompt can be used only if it is one system message. A run could not serve the rest."
    text = ""
    for number, message in enumerate(messages, 1):
        match message:
            case {"role": str(role), "content": str(content)} if (
                role.lower() in _SYSTEM_ROLES and number == 1
            ):
                text = content
            case {"role": str(role)} if role.lower() in _SYSTEM_ROLES and number == 1:
                raise InputError("its system message is not plain text", hint=hint)
            case {"role": role}:
                problem = f"message {number} is an extra message, with the role `{clip(str(role), 20)}`"
                raise InputError(problem, hint=hint)
            case {"name": name}:
                raise InputError(f"message {number} is a placeholder, `{clip(str(name), 60)}`", hint=hint)
            case _:
                raise InputError(f"message {number} has no role", hint=hint)
    return text
