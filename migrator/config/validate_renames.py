"""Checks a runbook's `tools.rename` against the tools that its `from` and `to` list."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from migrator.config.document import Document, KeyPath
from migrator.core.instructions import PartialInstructions, ToolRename, tool_name
from migrator.core.renames import argument_names
from migrator.core.values import JsonObject

_KEY = ("tools", "rename")
_ToolsByAgent = dict[str, dict[str, JsonObject]]
"""The listed tools by name, for each agent whose tools a file lists. The main agent's key is empty."""


def validate_renames(
    document: Document,
    renames: list[ToolRename],
    old: PartialInstructions,
    new: PartialInstructions,
    other_old: Sequence[PartialInstructions] = (),
) -> None:
    """Raise InputError for the first rename that is ambiguous, or that `from` or `to` contradicts."""
    _check_unambiguous(document, _KEY, {rename.old: rename.new for rename in renames})
    all_before = [_listed_tools(file) for file in (old, *other_old)]
    after = _listed_tools(new)
    for rename in renames:
        arguments_key = [*_KEY, rename.old, "arguments"]
        if rename.old == rename.new and all(was == now for was, now in rename.arguments.items()):
            raise document.error([*_KEY, rename.old], f"`{rename.old}` is renamed to itself")
        _check_unambiguous(document, arguments_key, rename.arguments)
        concerned = _files_concerned(all_before, rename)
        for before in concerned:
            _check_tool(document, rename, before, after)
        definitions = [tool for before in concerned for tool in _definitions(before, rename.old)]
        for was, now in rename.arguments.items():
            _check_argument(document, [*arguments_key, was], "from", definitions, was)
            _check_argument(document, [*arguments_key, was], "to", _definitions(after, rename.new), now)


def _listed_tools(file: PartialInstructions) -> _ToolsByAgent:
    return {
        name: {tool_name(tool): tool for tool in agent.tools}
        for name, agent in {"": file, **file.agents}.items()
        if agent.tools is not None
    }


def _files_concerned(all_before: list[_ToolsByAgent], rename: ToolRename) -> list[_ToolsByAgent]:
    """Return the files of `from` to check a rename against. It is enough that one has the tool, or may have it."""
    with_the_tool = [before for before in all_before if any(_definitions(before, rename.old))]
    without_a_list = [before for before in all_before if not before]
    return with_the_tool or without_a_list or all_before


def _definitions(listed: _ToolsByAgent, name: str) -> Iterator[JsonObject]:
    return (tools[name] for tools in listed.values() if name in tools)


def _check_unambiguous(document: Document, key_path: KeyPath, names: Mapping[str, str]) -> None:
    """Refuse names that would mean two things, since a transcript has calls from before and after the move."""
    taken: dict[str, str] = {}
    for was, now in names.items():
        if now in taken:
            raise document.error([*key_path, was], f"`{taken[now]}` and `{was}` cannot both become `{now}`")
        if now != was and now in names:
            cause = f"`{was}` cannot become `{now}`, which is itself renamed; use a name that is not in use"
            raise document.error([*key_path, was], cause)
        taken[now] = was


def _check_tool(document: Document, rename: ToolRename, before: _ToolsByAgent, after: _ToolsByAgent) -> None:
    key_path = [*_KEY, rename.old]
    had_it = {agent for agent, tools in before.items() if rename.old in tools}
    has_it = {agent for agent, tools in after.items() if rename.new in tools}
    # `from` need not list the tools of the agent that has this one.
    if before and not had_it and has_it <= before.keys():
        raise document.error(key_path, f"`from` has no tool `{rename.old}`", _tools_hint(before))
    if (after or had_it) and not has_it:
        raise document.error(key_path, f"`to` has no tool `{rename.new}`", _tools_hint(after))
    if rename.new != rename.old and any(rename.new in before[agent] for agent in had_it):
        cause = f"`{rename.old}` cannot become `{rename.new}`, which is another tool of `from`"
        raise document.error(key_path, cause)


def _check_argument(
    document: Document, key_path: KeyPath, file: str, definitions: Iterable[JsonObject], argument: str
) -> None:
    for tool in definitions:
        known = argument_names(tool)
        if known and argument not in known:
            cause = f"`{tool_name(tool)}` has no argument `{argument}` in `{file}`"
            raise document.error(key_path, cause, f"Its arguments are: {', '.join(known)}.")


def _tools_hint(listed: _ToolsByAgent) -> str:
    names = sorted({name for tools in listed.values() for name in tools})
    return f"The tools that it lists are: {', '.join(names) or 'none'}."
