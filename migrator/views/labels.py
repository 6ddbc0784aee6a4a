"""Words where a run's prompts came from, and what became of its label, for the CLI, the console and the reports."""

from collections.abc import Iterator
from dataclasses import dataclass

from migrator.core.labels import LabelMove, describe_version
from migrator.core.migration import Migration
from migrator.core.values import JsonObject


def describe_prompt_origins(migration: Migration) -> Iterator[str]:
    """Yields a line for each reference of the runbook, with the version that it named."""
    return map(str, migration.prompt_origins)


def encode_prompt_origins(migration: Migration) -> list[JsonObject]:
    keys = {"reference", "address", "prompt", "version", "hash", "config_keys"}
    return [origin.model_dump(mode="json", include=keys) for origin in migration.prompt_origins]


def encode_label_change(migration: Migration) -> JsonObject | None:
    change = migration.label_change
    if change is None:
        return None
    return {
        "label": change.label.reference,
        "from": change.old_version,
        "to": change.new.version,
        "skipped": change.skipped_because or None,
    }


@dataclass(frozen=True, slots=True)
class LabelView:
    """A run's move of a label, as an operator should read it."""

    move: LabelMove
    rolled_back: bool

    @property
    def is_left_over(self) -> bool:
        """Whether the run is rolled back, and the label may still name its version."""
        return self.rolled_back and self.move.state.in_force

    @property
    def advice(self) -> str:
        """Says how to move back a label that is left over."""
        by_hand = f"or move it to {describe_version(self.move.old_version)} yourself"
        return f"To try again: `migrator rollback {self.move.run_id}`, {by_hand}."

    @property
    def dry_run_note(self) -> str:
        move = self.move
        if not move.state.in_force:
            return f"{self}."
        old = describe_version(move.old_version)
        return f"Would then move {move.label} back to {old}, if it still names {describe_version(move.new_version)}."

    def to_data(self) -> JsonObject:
        move = self.move
        return {
            "label": move.label.reference,
            "from": move.old_version,
            "to": move.new_version,
            "state": move.state,
            "left_over": self.is_left_over,
            "problem": move.problem or None,
        }

    def __str__(self) -> str:
        if self.is_left_over and not self.move.problem:
            return (
                f"{self.move.label} has not been moved back to {describe_version(self.move.old_version)} yet"
            )
        return str(self.move)
