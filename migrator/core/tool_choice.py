"""Translates the `tool_choice` setting, which every API shapes differently, to and from the chat API's shape."""

from migrator.core.values import JsonObject

_MODES = {"auto": "auto", "none": "none", "required": "required", "any": "required"}
_ANY_FOR_REQUIRED = {"auto": "auto", "none": "none", "required": "any"}


def read_choice(choice: object) -> str | JsonObject | None:
    """Returns a choice of any API in the chat API's shape, or None if it is in that shape already or is unknown."""
    match choice:
        case str(mode) if mode in _MODES:
            return _MODES[mode]
        case str(name) | {"type": "function" | "tool", "name": str(name)}:
            return _function(name)
        case {"type": str(mode)} if mode in _MODES:
            return _MODES[mode]
        case {"type": "allowed_tools", "mode": mode, "tools": list(tools)}:
            return _allowed(mode, [read_choice(tool) or tool for tool in tools])
        case {"mode": "ANY" | "any", "allowed_function_names": [str(name)]}:
            return _function(name)
        case {"mode": "ANY" | "any", "allowed_function_names": [_, *_] as names}:
            return _allowed("required", [_function(name) for name in names])
        case {"mode": str(mode), **rest} if not any(rest.values()):
            return _MODES.get(mode.lower())
    return None


def choice_for_responses(choice: object) -> object:
    match choice:
        case {"type": "function", "function": {"name": name}}:
            return {"type": "function", "name": name}
        case {"type": "allowed_tools", "allowed_tools": {"mode": mode, "tools": list(tools)}}:
            return {"type": "allowed_tools", "mode": mode, "tools": list(map(choice_for_responses, tools))}
    return choice


def choice_for_anthropic(choice: object) -> object:
    match choice:
        case str(mode) if mode in _ANY_FOR_REQUIRED:
            return {"type": _ANY_FOR_REQUIRED[mode]}
        case {"type": "function", "function": {"name": name}}:
            return {"type": "tool", "name": name}
    return choice


def choice_for_gemini(choice: object) -> JsonObject | None:
    """Returns Gemini's `function_calling_config` for a choice, or None if it has no such choice."""
    match choice:
        case str(mode) if mode in _ANY_FOR_REQUIRED:
            return {"mode": _ANY_FOR_REQUIRED[mode].upper()}
        case {"type": "function", "function": {"name": name}}:
            return {"mode": "ANY", "allowed_function_names": [name]}
        case {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": list(tools)}}:
            names = list(map(_function_name, tools))
            if all(names):
                return {"mode": "ANY", "allowed_function_names": names}
    return None


def _function(name: object) -> JsonObject:
    return {"type": "function", "function": {"name": name}}


def _function_name(tool: object) -> str | None:
    match tool:
        case {"function": {"name": str(name)}}:
            return name
    return None


def _allowed(mode: object, tools: list[object]) -> JsonObject:
    return {"type": "allowed_tools", "allowed_tools": {"mode": mode, "tools": tools}}
