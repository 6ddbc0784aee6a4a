"""Parses an object as Python prints it, since the Agents SDK stores `str()` of whatever a tool returns."""

import ast
import re

_LONGEST = 100_000
_CONTAINER = re.compile(r"\[?\{'|\w+\(\w+=")
_MODEL = re.compile(r"\w+=")
_STRING_OR_GAP = re.compile(r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?)|(?<!,) (?=\w+=)""")
# Python never prints these, and would warn of them as it parses.
_BAD_ESCAPE = re.compile(r"""\\[^\\'"nrtxuU]""")


def parse_printed(text: str) -> object:
    """Parse a dict, a list of dicts, a dataclass or a pydantic model, running nothing. Otherwise None."""
    if len(text) > _LONGEST:
        return None
    if _MODEL.match(text):
        text = f"Model({_STRING_OR_GAP.sub(lambda found: found[1] or ', ', text)})"
    if not _CONTAINER.match(text) or _BAD_ESCAPE.search(text.replace("\\\\", "")):
        return None
    try:
        return _value(ast.parse(text, mode="eval").body)
    except (ValueError, SyntaxError, MemoryError):  # the last is the parser's word for deep nesting
        return None


def _value(node: ast.expr | None) -> object:
    match node:
        case ast.Constant(value=int(number)) if number.bit_length() > 64:
            return "(a number)"  # `str()` refuses a very long one
        case ast.Constant(value=value):
            return value
        case ast.List(elts=items):
            return list(map(_value, items))
        case ast.Dict(keys=keys, values=values):
            return {str(_value(key)): _value(item) for key, item in zip(keys, values, strict=True)}
        case ast.Call(args=[], keywords=keywords):
            return {str(keyword.arg): _value(keyword.value) for keyword in keywords}
    return "(an object)"
