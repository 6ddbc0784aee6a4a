"""Works out which label a runbook's `move_label` step moves, and to which version."""

from migrator.config.document import Document, KeyPath
from migrator.config.instructions_loader import InstructionsLoader
from migrator.config.load_settings import ConfigFile
from migrator.core.errors import InputError
from migrator.core.instructions import Instructions, PartialInstructions
from migrator.core.labels import LabelChange, PromptLabel, PromptOrigin, describe_version
from migrator.core.migration import Migration
from migrator.core.runbook import Runbook
from migrator.core.steps import LabelOptions, MoveLabel

_WHAT_IS_A_LABEL = (
    "A label is a Langfuse label or an MLflow alias other than `latest`, or a local git branch."
    " A file, a version's number, a tag and a remote's branch are not."
)


def load_label_change(
    document: Document, migration: Migration, loader: InstructionsLoader, config: ConfigFile
) -> LabelChange | None:
    """Return the change that the runbook's last step makes, or None if that is not `move_label`."""
    runbook = migration.runbook
    step = runbook.steps[-1]
    if not isinstance(step, MoveLabel):
        return None
    key_path: KeyPath = ["steps", len(runbook.steps) - 1]
    options = step.move_label
    named = loader.load_named(document, [*key_path, "move_label"], options.label) if options.label else None
    try:
        old = _named_label(migration, named) if named else _only_label(migration)
        change = LabelChange(
            label=PromptLabel(
                reference=old.reference, address=old.address, prompt=old.prompt, name=old.label or ""
            ),
            old_version=old.version,
            new=_new_version(migration, old),
            skipped_because=_why_skipped(document, runbook, options, config),
        )
        _check_config(old, change.new, options)
        if not change.skipped_because:
            loader.sources.check_move(change)
    except InputError as error:
        raise document.error(key_path, f"move_label: {error}", error.hint) from None
    return change


def _only_label(migration: Migration) -> PromptOrigin:
    """Return the one label in `from`. Of several, one whose prompt does not change is passed over."""
    labelled = [origin for old in migration.all_old for origin in old.origins if origin.label]
    if not labelled:
        raise InputError("`from` has no label to move", hint=_WHAT_IS_A_LABEL)
    kept = {(new.address, new.prompt, new.version) for new in migration.new.origins}
    changing = {old.reference: old for old in labelled if (old.address, old.prompt, old.version) not in kept}
    if len(changing) > 1:
        hint = f"Say which one, as in `move_label: {next(iter(changing))}`."
        raise InputError(f"`from` has several labels: {', '.join(changing)}", hint=hint)
    return next(iter(changing.values()), labelled[0])


def _named_label(migration: Migration, named: PartialInstructions) -> PromptOrigin:
    """Return the label that the step names. Its readers must be on `from`, the only start that the run checks."""
    origin = named.origin
    if origin is None or origin.label is None:
        raise InputError("what it names is not a label", hint=_WHAT_IS_A_LABEL)
    agents = [agent for old in migration.all_old for agent in (old, *old.agents.values())]
    if not any(named.matches(agent.applied_to(Instructions(""))) for agent in agents):
        raise InputError(
            f"{origin.reference} names {describe_version(origin.version)}, which is not in `from`"
        )
    return origin


def _new_version(migration: Migration, old: PromptOrigin) -> PromptOrigin:
    versions = {new.version: new for new in migration.new.origins if new.is_same_prompt(old)}
    if len(versions) != 1:
        hint = (
            f"A label moves between versions of one prompt, so `to` must name {old.prompt} in the same place."
        )
        raise InputError(f"`to` does not name one version of the prompt of {old.reference}", hint=hint)
    [new] = versions.values()
    if new.version == old.version:
        raise InputError(f"{old.reference} already names {describe_version(new.version)}")
    return new


def _check_config(old: PromptOrigin, new: PromptOrigin, options: LabelOptions) -> None:
    if old.config_hash != new.config_hash and not options.accept_config:
        raise InputError(
            f"the model config of {describe_version(new.version)} differs from that of {old.reference}."
            " The label's readers would get it, and the run does not check it",
            hint="To move the label all the same, write `move_label: {accept_config: true}`.",
        )


def _why_skipped(document: Document, runbook: Runbook, options: LabelOptions, config: ConfigFile) -> str:
    """Say why a run on the runbook's target leaves the label alone, or return an empty text if it moves it.

    Every target shares the one label, so a trial on staging would otherwise switch production's readers.
    """
    target = runbook.target
    if options.targets:
        for listed in options.targets:
            config.target(listed)
        return "" if target in options.targets else f"the step's `targets` does not list `{target}`"
    to_ask = f"to move it from here, write `move_label: {{targets: [{target}]}}`"
    if runbook.requires and runbook.requires.target == target:
        return f"`{target}` is where the change must pass first; {to_ask}"
    if config.target(target).production or len(config.targets) == 1:
        return ""
    if any(other.production for other in config.targets.values()):
        return f"`{target}` is not a production target; {to_ask}"
    if target != str(document.data.get("target", "default")).strip():
        return f"`{target}` is not the runbook's own target; {to_ask}"
    return ""
