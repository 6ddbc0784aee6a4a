"""Describes an exception from a plug-in in words that may go into events and logs.

Its message is left out, since that may quote a conversation or an address with a password.
"""

import traceback
from pathlib import Path

from migrator.text import clip

_MIGRATOR = Path(__file__).parents[1]


def describe_fault(error: BaseException) -> str:
    """Say what a plug-in raised and where, such as "raised KeyError at checks.py:12"."""
    what = "exited" if isinstance(error, SystemExit) else f"raised {type(error).__name__}"
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if _is_outside(frame.filename)]
    if not frames:
        return what
    # The first is the plug-in's own. Those after it may be deep in a library.
    own = [frame for frame in frames if frame.filename == frames[0].filename][-1]
    return f"{what} at {Path(own.filename).name}:{own.lineno}"


def describe_import_fault(error: BaseException) -> str:
    """Say why a plug-in could not be imported. Python's own messages about code are safe to show."""
    if isinstance(error, ImportError | SyntaxError | AttributeError):
        return f"{type(error).__name__}: {clip(str(error), 200)}"
    return f"it {describe_fault(error)}"


def _is_outside(filename: str) -> bool:
    """Return whether a frame is in neither migrator nor the parts of Python that run a plug-in."""
    path = Path(filename)
    is_machinery = filename.startswith("<") or not {"importlib", "asyncio"}.isdisjoint(path.parts)
    return not (is_machinery or path.is_relative_to(_MIGRATOR))
