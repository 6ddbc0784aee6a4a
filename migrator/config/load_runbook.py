"""Reads a runbook and the files it names, and checks them against each other and the config."""

from pathlib import Path

from migrator.config.document import Document, read_yaml
from migrator.config.load_instructions import load_instructions, named_file
from migrator.config.load_settings import ConfigFile
from migrator.core.errors import InputError
from migrator.core.instructions import Instructions
from migrator.core.quantities import Share
from migrator.core.runbook import Migrate, Migration, Runbook, SwitchDefault, Watch


def load_migration(path: Path, config: ConfigFile, target: str | None = None) -> Migration:
    """`target` serves a runbook that names none."""
    document = read_yaml(path)
    runbook = document.validate(Runbook)
    if target and target != runbook.target:
        if "target" in runbook.model_fields_set:
            raise document.error(["target"], f"the runbook is for target `{runbook.target}`, not `{target}`")
        runbook = runbook.model_copy(update={"target": target})
    try:
        settings = config.target(runbook.target)
    except InputError as error:
        raise document.error(["target"], str(error), error.hint) from None
    migration = Migration(
        runbook=runbook,
        old=load_instructions(named_file(document, ["from"], runbook.old)),
        new=load_instructions(named_file(document, ["to"], runbook.new)),
        read_only_tools=settings.read_only_tools,
        production=settings.production,
        source=settings.source,
        agent=agent.facts if (agent := config.config.models.agent) else {},
        analyst=config.config.models.analyst is not None,
    )
    _check_change(document, migration)
    _check_steps(document, runbook)
    _check_judge(document, migration)
    return migration


def _check_change(document: Document, migration: Migration) -> None:
    # Parts that `from` leaves open could be anything, so they stand in as something that `to` cannot be.
    anything = Instructions("\0", [{"\0": None}], {"\0": None})
    if migration.destination(migration.old.over(anything)) is None:
        raise document.error(
            ["to"], "`from` and `to` hold the same instructions, so there is nothing to change"
        )


def _check_steps(document: Document, runbook: Runbook) -> None:
    reached: Share | None = None
    migrated = switched = False
    for index, step in enumerate(runbook.steps):
        cause = None
        match step:
            case Migrate() | SwitchDefault() if switched:
                cause = "sessions cannot move after `switch_default`; make that the last wave"
            case Migrate(migrate=Share() as share) if reached and share.fraction <= reached.fraction:
                cause = f"shares are cumulative, so {share} must be more than the {reached} before it"
            case Migrate(migrate=amount):
                migrated, reached = True, amount if isinstance(amount, Share) else reached
            case SwitchDefault():
                switched = True
            case Watch() if not (migrated or switched):
                cause = "there is nothing to `watch` before a session has moved"
        if cause:
            raise document.error(["steps", index], cause)


def _check_judge(document: Document, migration: Migration) -> None:
    asked = migration.runbook.replay.judge
    if migration.analyst or asked == "rules" or not (asked or migration.production):
        return
    cause = (
        "`judge: analyst` needs an analyst"
        if asked
        else "a production target with no analyst needs `judge: rules`"
    )
    hint = "Add [models.analyst] to migrator.toml, or accept rules alone with `replay: {judge: rules}`."
    raise document.error(["replay", "judge"], cause, hint)
