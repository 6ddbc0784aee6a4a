"""Names the instructions that a turn is served, in a form that suits a label on an app's own metrics."""

_VERSION_LENGTH = 12


def version_of(digest: str | None) -> str:
    """Returns the start of the digest, or "fallback" for a turn that is served no stored instructions."""
    if digest is None:
        return "fallback"
    return digest[:_VERSION_LENGTH]
