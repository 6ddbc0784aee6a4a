"""The runbook's `tools` key: which tools are renamed, and where a replay gets the results that were not recorded."""

from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator

from migrator.core.instructions import ToolRename
from migrator.core.messages import ToolCall
from migrator.core.quantities import Duration
from migrator.core.values import Frozen, JsonObject, digest_of


def _check_variable_name(name: str) -> str:
    if not name.isidentifier():
        raise ValueError("must be the name of an environment variable, not its value")
    return name


def _check_address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("must start with http:// or https://, and name a host")
    if "@" in parts.netloc:
        raise ValueError("must not contain a user or a password, since a run stores it; use `api_key_env`")
    if parts.port == 0:  # reading it raises ValueError for any other port that is not valid
        raise ValueError("must not have the port 0")
    return url


Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_VariableName = Annotated[str, AfterValidator(_check_variable_name)]
_Address = Annotated[str, AfterValidator(_check_address)]


class NewNames(Frozen):
    """A tool's new name, the new names of its arguments, or both."""

    to: Name | None = None
    arguments: dict[Name, Name] = {}

    @model_validator(mode="after")
    def _check_not_empty(self) -> Self:
        if self.to is None and not self.arguments:
            raise ValueError("give the new name as `to`, or new names for `arguments`")
        return self


def _read_plain_name(given: object) -> object:
    if isinstance(given, str):
        return {"to": given}
    return given


_Rename = Annotated[NewNames, BeforeValidator(_read_plain_name, json_schema_input_type=NewNames | str)]


class Fixture(Frozen):
    """The result to give a replayed call that the recording has none for."""

    tool: Name
    arguments: JsonObject = Field(default={}, description="The call must have these, and may have others.")
    result: Any = Field(description="Text, or any other value, which is sent as JSON.")

    def answers(self, call: ToolCall) -> bool:
        if call.name != self.tool:
            return False
        given = call.parsed
        if not isinstance(given, dict):
            return not self.arguments
        return all(name in given and given[name] == value for name, value in self.arguments.items())


class ToolServer(Frozen):
    """A server whose named tools a replay may really run."""

    tools: list[Name] = Field(min_length=1)
    command: list[str] | None = Field(
        default=None, min_length=1, description="A program and its arguments, which start an MCP server."
    )
    mcp_url: _Address | None = Field(default=None, description="An MCP server's Streamable HTTP address.")
    http_url: _Address | None = Field(
        default=None, description="Where to POST a call's arguments. `{tool}` stands for the tool's name."
    )
    cwd: str = Field(default=".", description="The folder in which `command` runs, relative to the runbook.")
    env: list[_VariableName] = Field(default=[], description="The environment variables to give `command`.")
    api_key_env: _VariableName | None = Field(
        default=None, description="An environment variable that contains the address's bearer token."
    )
    timeout: Duration = Field(default=30, description="For one call, including the time to start or connect.")

    @model_validator(mode="after")
    def _check_keys_fit(self) -> Self:
        if sum(map(bool, (self.command, self.mcp_url, self.http_url))) != 1:
            raise ValueError("give one of `command`, `mcp_url` and `http_url`")
        if self.command and self.api_key_env:
            raise ValueError("`api_key_env` is for an address; name a command's variables in `env`")
        if self.timeout <= 0:
            raise ValueError("`timeout` must be more than 0")
        if "{" in (self.http_url or "").replace("{tool}", ""):
            raise ValueError("`http_url` can have no other slot than `{tool}`")
        if self.env and not self.command:
            raise ValueError("`env` is for a `command`; name an address's token in `api_key_env`")
        return self


class ToolPolicy(Frozen):
    """Which tools the change renames, and which have a fixture or may run live. Those go by their new names."""

    rename: dict[Name, _Rename] = {}
    fixtures: list[Fixture] = []
    live: list[ToolServer] = []

    @property
    def renames(self) -> list[ToolRename]:
        return [ToolRename(old, new.to or old, new.arguments) for old, new in self.rename.items()]

    @property
    def goal(self) -> JsonObject:
        """Returns what a manifest says of it, which leaves out results and addresses."""
        parts = {
            "rename": self.model_dump(mode="json")["rename"],
            "fixtures": {fixture.tool: self._fixtures_hash(fixture.tool) for fixture in self.fixtures},
            "live": sorted(name for server in self.live for name in server.tools),
        }
        if used := {key: part for key, part in parts.items() if part}:
            return {"tools": used}
        return {}

    def _fixtures_hash(self, tool: str) -> str:
        fixtures = [fixture.model_dump(mode="json") for fixture in self.fixtures if fixture.tool == tool]
        return f"sha256:{digest_of(fixtures)[:16]}"

    def fixture_for(self, call: ToolCall) -> Fixture | None:
        """Returns the fixture that answers a call. Of several, the one that names the most arguments wins."""
        fitting = (fixture for fixture in self.fixtures if fixture.answers(call))
        return max(fitting, key=lambda fixture: len(fixture.arguments), default=None)

    def server_of(self, tool: str) -> ToolServer | None:
        return next((server for server in self.live if tool in server.tools), None)
