"""Help text that the root command shares with the others. It imports nothing heavy, so `--help` stays fast."""

from collections.abc import Sequence

CONFIG_HELP = "Read this config file. Default: $MIGRATOR_CONFIG, or else ./migrator.toml."
TARGET_HELP = (
    "Work on this target. Default: `default`, except that a runbook names its own target,"
    " and that runs are looked for in every target."
)


def format_examples(examples: Sequence[str]) -> str | None:
    """Returns the paragraph that ends a command's help, or None if there are no examples."""
    if not examples:
        return None
    heading = "Example:" if len(examples) == 1 else "Examples:"
    # A line with only \b keeps click from rewrapping the paragraph.
    return "\n".join(["\b", heading, *(f"  {example}" for example in examples)])
