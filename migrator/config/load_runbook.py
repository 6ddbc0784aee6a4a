"""Reads a runbook and the files it names, and checks them against each other and the config."""

import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from migrator.config.document import Document, read_yaml
from migrator.config.find_plugins import find_runbook_checks, require_source
from migrator.config.instructions_loader import InstructionsLoader, ReferenceReader
from migrator.config.load_instructions import is_file
from migrator.config.load_label_change import load_label_change
from migrator.config.load_session_filter import with_sessions_as_written
from migrator.config.load_settings import ConfigFile, way_to_project_above
from migrator.config.load_tool_policy import checked_tool_policy
from migrator.config.validate_metrics import check_metrics
from migrator.config.validate_signals import check_signals
from migrator.config.validate_values import validate_slot_defaults
from migrator.core.command_lines import command_on
from migrator.core.errors import InputError
from migrator.core.instructions import Instructions, PartialInstructions
from migrator.core.labels import LabelChange
from migrator.core.migration import Migration
from migrator.core.quantities import Share
from migrator.core.runbook import Runbook
from migrator.core.steps import Migrate, MoveLabel, NewSessions, SwitchDefault, Watch
from migrator.text import first_few, well_formed


class _NeedsSourceError(Exception):
    """A runbook has a reference, and no prompt source is to be asked."""


@dataclass(frozen=True, slots=True)
class _UnaskedSources:
    """Knows which names are references, and reads none."""

    schemes: list[str]

    def read(self, reference: str, folder: Path) -> PartialInstructions:
        raise _NeedsSourceError

    def check_move(self, change: LabelChange) -> None:
        raise _NeedsSourceError


def load_without_sources(path: Path, config: ConfigFile, schemes: list[str]) -> Migration | Runbook:
    """Do the same as `load_migration`, but return only the runbook if its instructions are in a prompt source."""
    try:
        return load_migration(path, config, _UnaskedSources(schemes))
    except _NeedsSourceError:
        return read_runbook(path)


def read_runbook(path: Path) -> Runbook:
    """Read a runbook alone, without the instructions that it names."""
    return with_sessions_as_written(read_yaml(path)).validate(Runbook)


def load_migration(
    path: Path, config: ConfigFile, sources: ReferenceReader, target: str | None = None
) -> Migration:
    """Read and check a runbook with its `from` and `to` instructions.

    `target` is used if the runbook names none, or if it is the one that the runbook `requires`.
    """
    try:
        document = with_sessions_as_written(read_yaml(path))
    except InputError as error:
        if not is_file(path):
            error.hint = error.hint or _where_runbooks_are(config)
        raise
    runbook = document.validate(Runbook)
    _check_requires(document, runbook, config)
    if target and target != runbook.target:
        if "target" in runbook.model_fields_set and target != runbook.required_target:
            raise document.error(["target"], f"the runbook is for target `{runbook.target}`, not `{target}`")
        runbook = runbook.model_copy(update={"target": target})
    try:
        settings = config.target(runbook.target)
    except InputError as error:
        raise document.error(["target"], str(error), error.hint) from None
    require_source(config, runbook.target)
    models = config.config.models
    _check_label_step(document, runbook)
    loader = InstructionsLoader(sources)
    old, *other_old = _load_from(document, runbook, loader)
    new = loader.load_named(document, ["to"], runbook.new)
    tools = checked_tool_policy(document, runbook.tools, old, new, settings, other_old)
    runbook = runbook.model_copy(update={"tools": tools})
    new = new.model_copy(update={"renames": tools.renames})
    migration = Migration(
        runbook=runbook,
        old=old,
        other_old=other_old,
        new=_with_slot_defaults(document, runbook, _with_removals([old, *other_old], new)),
        read_only_tools=settings.read_only_tools,
        production=settings.production,
        source=settings.source,
        agent=models.agent.facts if models.agent else {},
        analyst=models.analyst is not None,
        currency=models.currency,
        checks=find_runbook_checks(document, runbook.checks),
        states_concurrency="concurrency" in runbook.limits.model_fields_set,
        runbook_file=well_formed(os.path.relpath(path, config.folder)),
    )
    _check_change(document, migration)
    _check_steps(document, runbook)
    check_signals(document, runbook)
    check_metrics(document, runbook)
    _check_judge(document, migration)
    return migration.model_copy(
        update={"label_change": load_label_change(document, migration, loader, config)}
    )


def _check_requires(document: Document, runbook: Runbook, config: ConfigFile) -> None:
    """Refuse a `requires` that names no target of the config, or that could never keep the run from starting."""
    if runbook.requires is None:
        return
    if "target" in runbook.model_fields_set and runbook.requires.target == runbook.target:
        raise document.error(["requires", "target"], "a runbook cannot require its own `target`")
    try:
        config.target(runbook.requires.target)
    except InputError as error:
        raise document.error(["requires", "target"], str(error), error.hint) from None


def _load_from(document: Document, runbook: Runbook, loader: InstructionsLoader) -> list[PartialInstructions]:
    """Read each file in `from`. Files that would share a label are labelled with their paths."""
    loaded: dict[str, PartialInstructions] = {}
    for index, name in enumerate(runbook.old_files):
        old = loader.load_named(document, ["from"], name)
        for earlier_name, earlier in loaded.items():
            if earlier.anonymous == old.anonymous:
                cause = f"from: {earlier_name} and {name} contain the same instructions"
                raise document.error(["from", index], cause)
        loaded[name] = old
    uses = Counter(old.label for old in loaded.values())
    for name, old in loaded.items():
        if uses[old.label] > 1:
            loaded[name] = old.model_copy(update={"label": name})
    return list(loaded.values())


def _with_removals(all_old: list[PartialInstructions], new: PartialInstructions) -> PartialInstructions:
    """Mark `to` as taking away what it leaves out of an agent's `model`, and every tool if it says `tools: []`."""
    not_given = PartialInstructions(label="")
    agents = {
        name: _with_removals([old.agents.get(name, not_given) for old in all_old], agent)
        for name, agent in new.agents.items()
    }
    no_tools = new.tools == [] and any(old.tools != [] for old in all_old)
    return new.model_copy(update={"no_tools": no_tools, "removes_settings": True, "agents": agents})


def _with_slot_defaults(
    document: Document, runbook: Runbook, new: PartialInstructions
) -> PartialInstructions:
    """Add the runbook's `slots` to `to`, and refuse a default for a slot that no prompt of `to` has."""
    validate_slot_defaults(document, runbook.slots)
    known = new.applied_to(Instructions("")).slots
    for name in runbook.slots:
        if name not in known:
            hint = f"Its slots are: {', '.join(sorted(known)) or 'none'}."
            raise document.error(["slots", name], f"{runbook.new} has no slot {{{{{name}}}}}", hint)
    return new.model_copy(update={"slot_defaults": new.slot_defaults | runbook.slots})


def _where_runbooks_are(config: ConfigFile) -> str:
    """Say what to do about a runbook that is not where it was said to be."""
    if config.path is None:
        return way_to_project_above() or (
            "There is no migrator.toml here either. Go to your app's folder, or set this one up: migrator init"
        )
    files = sorted(os.path.relpath(file) for file in config.folder.glob("runbooks/*.y*ml"))
    return f"The project has {first_few(files)}." if files else "To write a first runbook: migrator init"


def _check_change(document: Document, migration: Migration) -> None:
    """Refuse a runbook that could change no session's instructions."""
    # A part that `from` leaves out could be anything, so it is filled with a value that `to` cannot equal.
    placeholder = Instructions("\0", [{"\0": None}], {"\0": None})
    for name, old in zip(migration.runbook.old_files, migration.all_old, strict=True):
        if migration.destination(old.applied_to(placeholder)) is None:
            which = f"{name} in `from`" if migration.other_old else "`from`"
            cause = f"{which} and `to` contain the same instructions, so there is nothing to change"
            again = command_on(migration.runbook.target, "plan", document.path)
            new = migration.runbook.new
            if is_file(file := document.path.parent / new):
                new = os.path.normpath(file)
            raise document.error(["to"], cause, f"Make your change in {new}, and then: {again}")


def _check_steps(document: Document, runbook: Runbook) -> None:
    """Refuse steps that are in an impossible order."""
    last_share: Share | None = None
    last_ramp: Share | None = None
    migrated = False
    switched = False
    for index, step in enumerate(runbook.steps):
        cause = None
        match step:
            case Migrate() | SwitchDefault() if switched:
                cause = "sessions cannot move after `switch_default`; make that the last wave"
            case Migrate(migrate=Share() as share) if last_share and share.fraction <= last_share.fraction:
                cause = f"shares are cumulative, so {share} must be more than the {last_share} before it"
            case Migrate(migrate=amount):
                migrated = True
                if isinstance(amount, Share):
                    last_share = amount
            case NewSessions() if switched:
                cause = "`switch_default` has already given every new session the new instructions"
            case NewSessions(new_sessions=share) if not share.fraction:
                cause = "the share of new sessions must be above 0%"
            case NewSessions(new_sessions=share) if last_ramp and share.fraction <= last_ramp.fraction:
                cause = f"a ramp only rises, so {share} must be more than the {last_ramp} before it"
            case NewSessions(new_sessions=share):
                last_ramp = share
            case SwitchDefault():
                switched = True
            case Watch() if not (migrated or last_ramp or switched):
                cause = "there is nothing to `watch` before a session has moved"
        if cause:
            raise document.error(["steps", index], cause)


def _check_label_step(document: Document, runbook: Runbook) -> None:
    """Refuse a `move_label` that would reach the label's readers before the run has tried the change on sessions."""
    moves_sessions = any(isinstance(step, Migrate | SwitchDefault) for step in runbook.steps)
    for index, step in enumerate(runbook.steps):
        if not isinstance(step, MoveLabel):
            continue
        hint = "It switches every app that reads the label at once, with no snapshot."
        if index != len(runbook.steps) - 1:
            raise document.error(["steps", index], "`move_label` must be the last step", hint)
        if not moves_sessions:
            raise document.error(
                ["steps", index], "`move_label` needs a `migrate` or `switch_default` before it", hint
            )


def _check_judge(document: Document, migration: Migration) -> None:
    """Refuse to judge by rules alone, unless the runbook accepts that or the target is not in production."""
    judge = migration.runbook.replay.judge
    if migration.analyst or judge == "rules":
        return
    if judge:
        cause = "`judge: analyst` needs an analyst"
    elif migration.production:
        cause = "a production target with no analyst needs `judge: rules`"
    else:
        return
    hint = "Add [models.analyst] to migrator.toml, or accept rules alone with `replay: {judge: rules}`."
    raise document.error(["replay", "judge"], cause, hint)
