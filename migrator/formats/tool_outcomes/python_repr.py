"""Parses an object as Python prints it, since the Agents SDK stores `str()` of whatever a tool returns."""

import ast
import re

_MAX_CHARACTERS = 100_000
_CONTAINER = re.compile(r"\[?\{'|\w+\(\w+=")
_PYDANTIC_MODEL = re.compile(r"\w+=")
_STRING_OR_GAP = re.compile(r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?)|(?<!,) (?=\w+=)""")
# Python never prints these, and would warn of them as it parses.
_BAD_ESCAPE = re.compile(r"""\\[^\\'"nrtxuU]""")


def parse_python_repr(text: str) -> object:
    """Parse a printed dict, list of dicts, dataclass or pydantic model, running no code. Any other text gives None."""
    if len(text) > _MAX_CHARACTERS:
        return None
    if _PYDANTIC_MODEL.match(text):
        # pydantic prints `a=1 b=2`, which is rewritten as the call `Model(a=1, b=2)`.
        arguments = _STRING_OR_GAP.sub(lambda found: found[1] or ", ", text)
        text = f"Model({arguments})"
    if not _CONTAINER.match(text) or _BAD_ESCAPE.search(text.replace("\\\\", "")):
        return None
    try:
        return _node_to_value(ast.parse(text, mode="eval").body)
    except (ValueError, SyntaxError, MemoryError):  # the parser raises MemoryError for deep nesting
        return None


def _node_to_value(node: ast.expr | None) -> object:
    match node:
        case ast.Constant(value=int(number)) if number.bit_length() > 64:
            return "(a number)"  # `str()` refuses a very long one
        case ast.Constant(value=value):
            return value
        case ast.List(elts=items):
            return list(map(_node_to_value, items))
        case ast.Dict(keys=keys, values=values):
            return {
                str(_node_to_value(key)): _node_to_value(item) for key, item in zip(keys, values, strict=True)
            }
        case ast.Call(args=[], keywords=keywords):
            return {str(keyword.arg): _node_to_value(keyword.value) for keyword in keywords}
    return "(an object)"
