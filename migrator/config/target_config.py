"""Defines the settings under [targets] in migrator.toml."""

import re
from typing import Annotated, Self

from pydantic import Field, model_validator

from migrator.config.setting_fields import ANY_CASE, VariableName
from migrator.core.values import Frozen, JsonObject

TableName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*(\.[A-Za-z_][A-Za-z0-9_]*)?$")]
_DATABASE_URL = re.compile(r"sqlite(\+\w+)?:///.|postgres(ql)?(\+\w+)?://")
_KEYS_OF_ANY_SOURCE = ("source", "production", "read_only_tools", "allow_partial_history")
_KEYS_OF_SOURCE = {
    "builtin": (),
    "openai-agents": ("url", "url_env", "sessions_table", "messages_table"),
    "adk": ("url", "url_env", "app"),
    "langgraph": ("url", "url_env", "api_key_env", "graph", "messages_key"),
    "sql": ("url", "url_env", "sessions_query", "messages_query"),
}
BUILT_IN_SOURCES = tuple(_KEYS_OF_SOURCE)
_KEYS_OF_LANGGRAPH_SERVER = {"api_key_env", "graph"}


def is_database_url(url: str) -> bool:
    return bool(_DATABASE_URL.match(url))


class TargetConfig(Frozen):
    """The settings of one target: where its sessions are read from, and how carefully they are treated."""

    source: Annotated[str, Field(min_length=1), ANY_CASE] = Field(
        default="builtin", description=f"One of {', '.join(BUILT_IN_SOURCES)}, or the name of a plug-in."
    )
    production: bool = False
    read_only_tools: list[str] = []
    allow_partial_history: bool = Field(
        default=False, description="Move a session even if its history lacks older turns that the hook saw."
    )
    url: str | None = Field(default=None, description="The address of the source's database or server.")
    url_env: VariableName | None = Field(
        default=None,
        description="An environment variable that contains the address. Use it instead of `url`.",
    )
    api_key_env: VariableName | None = None
    sessions_table: TableName = "agent_sessions"
    messages_table: TableName = "agent_messages"
    app: str | None = Field(default=None, description="Read only the sessions of this ADK app.")
    graph: str | None = Field(default=None, description="Read only the threads of this LangGraph graph.")
    messages_key: str = "messages"
    sessions_query: str = Field(
        default="", description="SQL that returns each session's id, and optionally `active_at`."
    )
    messages_query: str = Field(
        default="", description="SQL that returns the messages of `:session_id`, in order."
    )
    options: JsonObject = Field(default={}, description="The settings of a source from a plug-in.")

    @property
    def has_plugin_source(self) -> bool:
        """Whether `source` is not built in. The name is looked up only when it is read, so never for a rollback."""
        return self.source not in BUILT_IN_SOURCES

    @model_validator(mode="after")
    def _check_keys_for_plugin(self) -> Self:
        stray = sorted(self.model_fields_set - {*_KEYS_OF_ANY_SOURCE, "options"})
        if self.has_plugin_source and stray:
            raise ValueError(
                f"`{stray[0]}` is a setting of a built-in source ({', '.join(BUILT_IN_SOURCES)}), and"
                f" `{self.source}` is not one; a plug-in's settings go under `options`"
            )
        return self

    @model_validator(mode="after")
    def _check_keys_for_source(self) -> Self:
        if self.has_plugin_source:
            return self
        allowed = {*_KEYS_OF_ANY_SOURCE, *_KEYS_OF_SOURCE[self.source]}
        if stray := sorted(self.model_fields_set - allowed):
            raise ValueError(f"`{stray[0]}` is not a setting of the {self.source} source")
        if self.source != "builtin" and bool(self.url) == bool(self.url_env):
            raise ValueError(f"the {self.source} source needs one of `url` and `url_env`")
        if self.source == "sql" and not (self.sessions_query and ":session_id" in self.messages_query):
            raise ValueError("the sql source needs `sessions_query`, and a `messages_query` with :session_id")
        if self.url:
            self.check_url(self.url)
        return self

    def check_url(self, url: str) -> None:
        """Raise ValueError unless `url` is the kind of address that this target's source takes."""
        if is_database_url(url):
            if stray := sorted(self.model_fields_set & _KEYS_OF_LANGGRAPH_SERVER):
                raise ValueError(f"`{stray[0]}` is a setting for a LangGraph server, and not for a database")
        elif self.source != "langgraph":
            raise ValueError("`url` must start with sqlite:/// or postgresql://")
        elif not url.startswith(("http://", "https://")):
            raise ValueError("`url` must start with http:// or https://, sqlite:/// or postgresql://")
