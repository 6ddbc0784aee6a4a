"""Lists the turns that a rolled-back run had served."""

from migrator.cli.command import Invocation, tell
from migrator.core.errors import MigratorError
from migrator.core.rollbacks import PostRollbackActivity


async def list_aftermath(call: Invocation, run_id: str) -> list[PostRollbackActivity]:
    """Lists the turns that a rolled-back run had served. A failure here is only a warning."""
    try:
        return await call.migrator.runs.aftermath(run_id)
    except MigratorError as error:
        tell(f"warning: the rollback stands, but the turns served meanwhile could not be listed. {error}")
        return []
