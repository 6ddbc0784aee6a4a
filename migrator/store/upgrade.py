"""Upgrades the store's schema by running the numbered scripts in `schema/`.

A released script is never edited: a change is a new file.

Apps upgrade last, and the first released hook refuses a store whose `migrator_schema` is above 2. So that table
stays at 2. Later scripts are recorded in `migrator_upgrades`, each with the oldest hook that can still use the
store.
"""

from importlib.resources import files

from migrator.core.errors import StoreError
from migrator.core.values import new_id
from migrator.store.sql import Sql

_SCHEMA_FOLDER = files("migrator.store").joinpath("schema")
_SCRIPTS = sorted(
    (script for script in _SCHEMA_FOLDER.iterdir() if script.name.endswith(".sql")),
    key=lambda script: script.name,
)
LATEST = len(_SCRIPTS)
BASE = 2
"""The last version that `migrator_schema` records, and the oldest on which a hook can work."""
HOOK_VERSION = 3
"""This hook's version. Raise it when the hook gains a behaviour that a later schema may depend on."""
_OLDEST_HOOK = 1
"""The oldest hook that can use the latest schema."""


def version(sql: Sql, *, for_hook: bool = False) -> int:
    """Returns the store's schema version, or raises StoreError if this migrator is too old for it."""
    found = _highest(sql, "version", "migrator_schema")
    usable = found <= BASE
    if found == BASE and sql.has_table("migrator_upgrades"):
        found = max(found, _highest(sql, "version", "migrator_upgrades"))
        oldest_hook = _highest(sql, "oldest_hook", "migrator_upgrades")
        usable = oldest_hook <= HOOK_VERSION if for_hook else found <= LATEST
    if not usable:
        raise StoreError(
            f"The store has schema version {found}, which this migrator is too old for.",
            hint="A newer migrator wrote it. Upgrade this one.",
        )
    return found


def is_due(found: int, *, for_hook: bool) -> bool:
    """Whether a store of this version must be upgraded before use.

    A hook asks for no more than it needs, since an app's role may not be allowed to upgrade.
    """
    return found < (BASE if for_hook else LATEST)


def upgrade(sql: Sql) -> None:
    """Runs the scripts that the store has not had yet, and gives it an id if it has none."""
    sql.run("CREATE TABLE IF NOT EXISTS migrator_schema (version INTEGER PRIMARY KEY)")
    sql.run(
        "CREATE TABLE IF NOT EXISTS migrator_upgrades (version INTEGER PRIMARY KEY, oldest_hook INTEGER NOT NULL)"
    )
    recorded = sql.rows("SELECT version FROM migrator_schema UNION SELECT version FROM migrator_upgrades")
    done = {number for (number,) in recorded}
    for number, script in enumerate(_SCRIPTS, 1):
        if number in done:
            continue
        for statement in script.read_text("utf-8").split(";\n"):
            if statement.strip():
                sql.run(statement)
        if number <= BASE:
            sql.run("INSERT INTO migrator_schema (version) VALUES (?)", number)
        else:
            sql.run(
                "INSERT INTO migrator_upgrades (version, oldest_hook) VALUES (?, ?)", number, _OLDEST_HOOK
            )
    sql.run("INSERT INTO store_id (id) SELECT ? WHERE NOT EXISTS (SELECT 1 FROM store_id)", new_id("store"))


def _highest(sql: Sql, column: str, table: str) -> int:
    return int(sql.rows(f"SELECT coalesce(max({column}), 0) FROM {table}")[0][0])
