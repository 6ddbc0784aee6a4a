"""Works out an app's framework, and where it keeps its sessions, from its files."""

import ast
from collections.abc import Iterator
from pathlib import Path

from migrator.api.onboarding.app_files import AppFiles, PythonFile
from migrator.api.onboarding.choices import PYTHON, SessionsPlace, has_secret
from migrator.api.onboarding.frameworks import FRAMEWORKS
from migrator.config.target_config import is_database_url
from migrator.core.turn_reports import GATEWAY

_TABLES = {
    "openai-agents": {"agent_sessions", "agent_messages"},
    "langgraph": {"checkpoints", "writes"},
    "adk": {"sessions", "events", "app_states"},
}
_OPENERS = {
    "openai-agents": {"SQLiteSession": 1, "SQLAlchemySession.from_url": 1},
    "langgraph": {"SqliteSaver.from_conn_string": 0, "PostgresSaver.from_conn_string": 0, "SqliteSaver": 0},
    "adk": {"SqliteSessionService": 0, "DatabaseSessionService": 0},
}
"""What each framework's database is opened with, and the position of the argument that says where it is."""
_PLACE_KEYWORDS = ("db_path", "db_url", "url", "conn_string", "conn")


def find_frameworks(app: AppFiles) -> dict[str, Path]:
    """Returns the frameworks that the strongest evidence points to, each with a file that shows it."""
    imported = dict(_imported(app))
    required = dict(_required(app))
    ready_made = (
        {name: path for name, path in imported.items() if name != PYTHON},
        {name: path for name, path in required.items() if name != PYTHON},
        {name: path for name in _TABLES for path in _databases(app, name)},
    )
    for found in ready_made:
        if found:
            return found
    if path := imported.get(PYTHON) or required.get(PYTHON):
        return {PYTHON: path}
    for file in app.python:
        if "/chat/completions" in file.text:
            return {PYTHON: file.path}
    if elsewhere := [*app.other_dependencies, *app.other_code]:
        return {GATEWAY: elsewhere[0]}
    return {}


def _imported(app: AppFiles) -> Iterator[tuple[str, Path]]:
    for file in reversed(app.python):  # so that the shallowest file is the one that is kept
        imports = file.imports
        if "agents" in app.local_modules and "openai-agents" not in app.packages:
            imports = {name for name in imports if name.partition(".")[0] != "agents"}  # the app's own
        for name, framework in FRAMEWORKS.items():
            prefixes = tuple(f"{module}." for module in framework.modules)
            if any(f"{imported}.".startswith(prefixes) for imported in imports):
                yield name, file.path


def _required(app: AppFiles) -> Iterator[tuple[str, Path]]:
    for name, framework in FRAMEWORKS.items():
        for package in framework.packages:
            if package in app.packages:
                yield name, app.packages[package]


def _databases(app: AppFiles, framework: str) -> list[Path]:
    return [path for path, tables in app.tables.items() if _TABLES[framework] <= tables]


def find_sessions(app: AppFiles, framework: str) -> tuple[SessionsPlace, Path] | None:
    """Returns the one database that the code opens, or else the one that is there, with the file that shows it."""
    if not FRAMEWORKS[framework].has_source:
        return None
    in_code = {place: file.path for file in app.python for place in _places_opened(file, framework) if place}
    on_disk = {SessionsPlace(f"sqlite:///{path}"): path for path in _databases(app, framework)}
    for found in (in_code, on_disk):
        if len(found) == 1:
            return found.popitem()
    return None


def _places_opened(file: PythonFile, framework: str) -> Iterator[SessionsPlace]:
    for called, call in file.calls:
        for opener, position in _OPENERS[framework].items():
            if called.endswith(opener):
                by_name = [keyword.value for keyword in call.keywords if keyword.arg in _PLACE_KEYWORDS]
                for argument in [*by_name, *call.args[position : position + 1]]:
                    yield _place_of(file, argument, takes_url="sqlite" not in opener.lower())


def _place_of(file: PythonFile, argument: ast.expr, *, takes_url: bool) -> SessionsPlace:
    if isinstance(argument, ast.Name):
        argument = file.constants.get(argument.id, argument)
    match argument:
        case ast.Call(func=ast.Attribute(attr="connect"), args=[path, *_]):
            argument = path
    if takes_url and (variable := file.variable_of(argument)):
        return SessionsPlace(url_env=variable)
    text = file.text_of(argument)
    if not text or ":memory:" in text or has_secret(text):
        return SessionsPlace()
    if is_database_url(text):
        return SessionsPlace(text)
    if takes_url:
        return SessionsPlace()
    return SessionsPlace(f"sqlite:///{text}")
