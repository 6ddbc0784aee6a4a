"""Explains how to install an optional dependency when importing it fails."""

import json
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from migrator.core.errors import InputError

_PACKAGE = "session-migrator"


@contextmanager
def needs_extra(extra: str, what: str) -> Iterator[None]:
    """Turns an ImportError inside the block into an InputError that says that `what` needs this extra."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"{what} needs the `{extra}` extra: {error.name} is not installed.", hint=_how_to_install(extra)
        ) from None


def _how_to_install(extra: str) -> str:
    """Returns a command that adds the extra from where migrator was installed, since it is on no package index."""
    from importlib import metadata  # slow to import, and needed only here

    with suppress(metadata.PackageNotFoundError):
        origin = json.loads(metadata.distribution(_PACKAGE).read_text("direct_url.json") or "{}")
        if origin and not origin.get("dir_info", {}).get("editable"):
            url = origin["url"]
            if vcs := origin.get("vcs_info"):
                url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
            return f"Run: pip install {shlex.quote(f'{_PACKAGE}[{extra}] @ {url}')}"
    return f'In migrator\'s checkout: pip install ".[{extra}]"'
