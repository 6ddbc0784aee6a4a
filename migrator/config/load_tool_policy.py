"""Checks a runbook's `tools` key against its instructions and its target."""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

from migrator.config.document import Document, KeyPath, read_yaml
from migrator.config.target_config import TargetConfig
from migrator.config.validate_renames import validate_renames
from migrator.config.validate_values import validate_fixtures
from migrator.core.instructions import Instructions, PartialInstructions
from migrator.core.renames import read_only_across
from migrator.core.tool_policy import ToolPolicy


def load_tool_policy(
    path: Path, old: PartialInstructions | None, new: PartialInstructions, target: TargetConfig
) -> ToolPolicy:
    """Read and check the `tools` key of a YAML file, such as a runbook. Its other keys are ignored."""
    document = read_yaml(path)
    policy = document.section("tools").validate(ToolPolicy)
    return checked_tool_policy(document, policy, old or PartialInstructions(label=""), new, target)


def checked_tool_policy(
    document: Document,
    policy: ToolPolicy,
    old: PartialInstructions,
    new: PartialInstructions,
    target: TargetConfig,
    other_old: Sequence[PartialInstructions] = (),
) -> ToolPolicy:
    """Return the policy with its folders made absolute, or raise InputError for its first mistake."""
    validate_renames(document, policy.renames, old, new, other_old)
    _check_new_names_are_used(document, policy)
    validate_fixtures(document, policy.fixtures, new.applied_to(old.applied_to(Instructions(""))))
    _check_one_server_each(document, policy)
    if target.production:
        for file in (old, *other_old):
            before = file.applied_to(Instructions(""))
            after = new.model_copy(update={"renames": policy.renames}).applied_to(before)
            _check_read_only(document, policy, read_only_across(before, after, target.read_only_tools))
    servers = []
    for index, server in enumerate(policy.live):
        if not server.http_url and not find_spec("mcp"):
            hint = 'In migrator\'s checkout: pip install ".[mcp]"'
            raise document.error(["tools", "live", index], "an MCP server needs the `mcp` extra", hint)
        if server.command:
            server = server.model_copy(update={"cwd": str((document.path.parent / server.cwd).resolve())})
        servers.append(server)
    return policy.model_copy(update={"live": servers})


def _live_tools(policy: ToolPolicy) -> Iterator[tuple[KeyPath, str]]:
    for index, server in enumerate(policy.live):
        for position, name in enumerate(server.tools):
            yield ["tools", "live", index, "tools", position], name


def _check_new_names_are_used(document: Document, policy: ToolPolicy) -> None:
    new_names = {rename.old: rename.new for rename in policy.renames if rename.old != rename.new}
    named = list(_live_tools(policy))
    named += [(["tools", "fixtures", index], fixture.tool) for index, fixture in enumerate(policy.fixtures)]
    for key_path, name in named:
        if name in new_names:
            raise document.error(key_path, f"`{name}` is renamed, so call it `{new_names[name]}` here")


def _check_one_server_each(document: Document, policy: ToolPolicy) -> None:
    seen = set()
    for key_path, name in _live_tools(policy):
        if name in seen:
            raise document.error(key_path, f"`{name}` is named as a live tool twice")
        seen.add(name)


def _check_read_only(document: Document, policy: ToolPolicy, read_only: frozenset[str]) -> None:
    for key_path, name in _live_tools(policy):
        if name not in read_only:
            cause = f"`{name}` may change state, so it cannot run live on a production target"
            hint = "Give it a fixture. If it only reads, list it in the target's `read_only_tools`."
            raise document.error(key_path, cause, hint)
