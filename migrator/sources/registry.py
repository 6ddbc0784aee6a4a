"""Opens the external source that a target's settings name, of those that come with migrator."""

from pathlib import Path

from migrator.config.target_config import TargetConfig, is_database_url
from migrator.core.sessions import ExternalSource
from migrator.sources.adk import AdkSource
from migrator.sources.checkpointer import CheckpointerSource
from migrator.sources.database import open_database
from migrator.sources.openai_agents import OpenAIAgentsSource
from migrator.sources.sql import SqlSource


def open_external_source(settings: TargetConfig, url: str, key: str | None, folder: Path) -> ExternalSource:
    if settings.source == "langgraph" and not is_database_url(url):
        from migrator.sources.langgraph import LangGraphSource  # httpx is slow to import

        return LangGraphSource(url, key, settings)
    database = open_database(url, folder)
    if settings.source == "langgraph":
        return CheckpointerSource(database, settings.messages_key)
    if settings.source == "adk":
        return AdkSource(database, settings.app)
    if settings.source == "sql":
        return SqlSource(database, settings)
    return OpenAIAgentsSource(database, settings)
