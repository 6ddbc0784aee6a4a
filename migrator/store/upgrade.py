"""Numbered schema migrations. A released one is never edited: a change is a new file."""

from importlib.resources import files

from migrator.core.errors import StoreError
from migrator.store.sql import Sql

_SCRIPTS = sorted(
    (
        script
        for script in files("migrator.store").joinpath("schema").iterdir()
        if script.name.endswith(".sql")
    ),
    key=lambda script: script.name,
)
LATEST = len(_SCRIPTS)


def version(sql: Sql) -> int:
    found = int(sql.rows("SELECT coalesce(max(version), 0) FROM migrator_schema")[0][0])
    if found > LATEST:
        raise StoreError(
            f"The store has schema version {found}, and this migrator only knows up to {LATEST}.",
            hint="A newer migrator wrote it. Upgrade this one.",
        )
    return found


def upgrade(sql: Sql) -> None:
    sql.run("CREATE TABLE IF NOT EXISTS migrator_schema (version INTEGER PRIMARY KEY)")
    done = version(sql)
    for number, script in enumerate(_SCRIPTS[done:], done + 1):
        for statement in script.read_text("utf-8").split(";\n"):
            if statement.strip():
                sql.run(statement)
        sql.run("INSERT INTO migrator_schema VALUES (?)", number)
