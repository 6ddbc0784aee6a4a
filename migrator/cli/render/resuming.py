"""Says how to carry a run on."""


def resume_command(run_id: str) -> str:
    """Returns the command that every hint gives.

    A plain `resume` detaches and exits with 0, which a script would take for a run that has completed.
    """
    return f"migrator resume {run_id} --foreground"
