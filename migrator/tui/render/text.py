"""Builds small pieces of styled text.

All text from the store goes through `line` or `prose`, so it is never read as markup or obeyed by the terminal.
"""

from datetime import datetime

from textual.content import Content

from migrator.core.assurance import Assurance
from migrator.core.moves import MoveState
from migrator.core.reports import Verdict
from migrator.core.runs import RunStatus
from migrator.text import clip, printable
from migrator.views.runs import state_word

GOOD = "$success"
WARN = "$warning"
BAD = "$error"
ACTIVE = "$primary"
MUTED = "$text-muted"
FAINT = "$border-blurred"

_LONGEST_LINE = 600
_LONGEST_PROSE = 4000

# A state is always written as a word too, so a terminal without colour loses nothing.
STATE_COLOURS: dict[str, str] = {
    MoveState.PENDING: MUTED,
    MoveState.REVIEW: WARN,
    MoveState.READY: ACTIVE,
    MoveState.APPLIED: ACTIVE,
    MoveState.FLAGGED: WARN,
    MoveState.VERIFIED: GOOD,
    Assurance.SCREENED: GOOD,
    Assurance.ACCEPTED: GOOD,
    MoveState.SKIPPED: MUTED,
    MoveState.REVERTED: "$accent",
    MoveState.BLOCKED: BAD,
    RunStatus.RUNNING: ACTIVE,
    RunStatus.WAITING: WARN,
    RunStatus.PAUSED: WARN,
    RunStatus.COMPLETED: GOOD,
    RunStatus.STOPPED: WARN,
    RunStatus.ROLLED_BACK: "$accent",
    RunStatus.ROLLBACK_INCOMPLETE: BAD,
    Verdict.PASS: GOOD,
    Verdict.BLOCK: BAD,
    Verdict.INCONCLUSIVE: WARN,
}


def line(text: object, style: str = "") -> Content:
    """Return `text` on one line, shortened if it is very long, with terminal controls escaped."""
    return Content.styled(printable(clip(str(text), _LONGEST_LINE)), style)


def shorten(text: str, limit: int = _LONGEST_PROSE) -> tuple[str, Content]:
    """Return the first `limit` characters of `text`, made safe to print, and a note of how many were cut."""
    rest = ""
    if len(text) > limit:
        rest = f" … and {len(text) - limit:,} more characters"
    return printable(text[:limit]).expandtabs(4), Content.styled(rest, f"italic {MUTED}")


def prose(text: str, style: str = "", limit: int = _LONGEST_PROSE) -> Content:
    """Return up to `limit` characters of `text`, keeping its line breaks, with terminal controls escaped."""
    shown, rest = shorten(text, limit)
    return Content.styled(shown, style) + rest


def state_label(state: str) -> Content:
    """Return a move's state or a run's status, as a word in its colour."""
    return Content.styled(state_word(state), STATE_COLOURS[state])


def badge(text: str, colour: str) -> Content:
    """Return `text` in capitals on a coloured background."""
    return Content.styled(f" {text.replace('_', ' ').upper()} ", f"bold reverse {colour}")


def as_content(text: Content | str, style: str = "") -> Content:
    """Turn a plain string into one line in `style`. Text that is already styled is returned unchanged."""
    if isinstance(text, str):
        return line(text, style)
    return text


def joined(*parts: Content | str | None, by: str = " · ") -> Content:
    """Join the parts with a muted separator, leaving out those that are empty or None."""
    return Content.styled(by, MUTED).join(as_content(part) for part in parts if part)


def progress_bar(done: float, total: float, width: int, colour: str = ACTIVE) -> Content:
    """Return a bar that is never empty once work has begun, and never full until it has finished."""
    if not total or done <= 0:
        filled = 0
    elif done >= total:
        filled = width
    else:
        filled = min(width - 1, max(1, round(done / total * width)))
    return Content.assemble(("━" * filled, colour), ("─" * (width - filled), FAINT))


def clock_time(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp).strftime("%H:%M:%S")


def as_sentence(text: str) -> str:
    """Give `text` a capital letter and a full stop, if it lacks them. Empty text stays empty."""
    if text and not text.endswith((".", "?", "!")):
        text += "."
    return text[:1].upper() + text[1:]
