"""Limits what an app's database role may do, through grants and through the triggers in `guards.sql`."""

from importlib.resources import files

from migrator.core.errors import InputError
from migrator.store.sql import Sql
from migrator.store.upgrade import LATEST

_GUARDS_VERSION = f"for schema {LATEST}"
# UPDATE is granted by column, since on a whole table it would also let the role lock that table.
_HOOK_GRANTS = (
    "SELECT ON migrator_schema, migrator_upgrades, store_id, instructions, defaults",
    "SELECT (id, target, status, switched_at, prior_default_digest, prior_default_run_id) ON runs",
    "SELECT (number, failed_gate) ON runs",
    "SELECT ON ramps",
    "INSERT ON ramp_draws",
    "SELECT, INSERT ON pins",
    "SELECT, INSERT, UPDATE (digest, run_id, lease_until, ended_at) ON turns",
    "SELECT, INSERT, UPDATE (revision, turns, waiting, active_at) ON transcripts",
    "SELECT (target, session_id, at, turn_id), INSERT ON chunks",
    "SELECT, INSERT, UPDATE (value, set_at) ON attributes",
    "INSERT ON signals",
    "SELECT ON run_instructions, transcript_ends",
    "SELECT, INSERT, UPDATE (requests, busy_until, due_at, state) ON gateway_sessions",
    "SELECT, INSERT, UPDATE (hour, requests) ON gateway_counts",
    "INSERT ON turn_contexts, turn_hooks, failed_turns, turn_reports, turn_slots, observations",
)
_APP_ROLES = """SELECT rolname, rolconnlimit FROM pg_roles WHERE oid IN (
        SELECT grantee FROM pg_class, aclexplode(relacl) WHERE oid = to_regclass('turns') AND privilege_type = 'INSERT')
    AND NOT has_table_privilege(oid, to_regclass('turns'), 'DELETE') ORDER BY 1"""


def grant(sql: Sql, role: str) -> None:
    """Gives a role what the hook needs, and takes away what an earlier release gave beyond that."""
    query = "SELECT quote_ident(rolname), quote_ident(current_schema()) FROM pg_roles WHERE rolname = ?"
    if "?" in role or not (found := sql.rows(query, role)):
        hint = "Create it first: CREATE ROLE ... LOGIN PASSWORD ..."
        raise InputError(f"There is no role {role!r}.", hint=hint)
    [(name, schema)] = found
    [(is_operator,)] = sql.rows("SELECT has_table_privilege(CAST(? AS NAME), 'turns', 'DELETE')", role)
    if not is_operator:
        sql.run(f"REVOKE UPDATE ON turns, transcripts FROM {name}")
    for privileges in (f"USAGE ON SCHEMA {schema}", *_HOOK_GRANTS):
        sql.run(f"GRANT {privileges} TO {name}")


def app_roles(sql: Sql) -> dict[str, int | None]:
    """Returns the roles that may use the hook and no more, each with its limit on connections."""
    return {name: None if limit < 0 else limit for name, limit in sql.rows(_APP_ROLES)}


def renew_grants(sql: Sql) -> None:
    """Brings every app role's grants up to date, after an upgrade."""
    # Every hook reads it, whichever role it has. It contains only version numbers.
    sql.run("GRANT SELECT ON migrator_upgrades TO PUBLIC")
    for role in app_roles(sql):
        grant(sql, role)


def guards_are_due(sql: Sql) -> bool:
    """Whether the triggers are from before the latest upgrade, and this role may replace them."""
    query = """SELECT obj_description(to_regproc('migrator_refuse'), 'pg_proc') IS DISTINCT FROM ?
        AND pg_has_role(relowner, 'USAGE') AND NOT CAST(current_setting('transaction_read_only') AS BOOLEAN)
        FROM pg_class WHERE oid = to_regclass('turns')"""
    return bool(sql.rows(query, _GUARDS_VERSION)[0][0])


def install_guards(sql: Sql) -> None:
    """Creates or replaces the triggers, and marks them with the schema's version."""
    [(schema,)] = sql.rows("SELECT quote_ident(current_schema())")
    script = files("migrator.store.postgres").joinpath("guards.sql").read_text("utf-8")
    sql.run(script.replace("@schema@", schema))
    sql.run(f"COMMENT ON FUNCTION migrator_refuse IS '{_GUARDS_VERSION}'")
