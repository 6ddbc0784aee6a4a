"""Styled text. All that comes from the store passes `line` or `prose`, and is never read as markup."""

from datetime import datetime

from textual.content import Content

from migrator.core.assurance import Assurance
from migrator.core.moves import MoveState
from migrator.core.reports import Verdict
from migrator.core.runs import RunStatus
from migrator.text import clip, printable

GOOD, WARN, BAD = "$success", "$warning", "$error"
ACTIVE, MUTED, FAINT = "$primary", "$text-muted", "$border-blurred"

_LONGEST_LINE = 600
_LONGEST_PROSE = 4000

# Colour only repeats what the word says, so nothing is lost without it.
TONES: dict[str, str] = {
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
    """`text` on one line."""
    return Content.styled(printable(clip(str(text), _LONGEST_LINE)), style)


def shortened(text: str, limit: int = _LONGEST_PROSE) -> tuple[str, Content]:
    """As much of `text` as is worth drawing, and a note of the rest."""
    rest = f" … and {len(text) - limit:,} more characters" if len(text) > limit else ""
    return printable(text[:limit]).expandtabs(4), Content.styled(rest, f"italic {MUTED}")


def prose(text: str, style: str = "", limit: int = _LONGEST_PROSE) -> Content:
    """`text` with its line breaks."""
    shown, rest = shortened(text, limit)
    return Content.styled(shown, style) + rest


def word(state: str) -> Content:
    return Content.styled(state.replace("_", " "), TONES[state])


def badge(text: str, tone: str) -> Content:
    return Content.styled(f" {text.replace('_', ' ').upper()} ", f"bold reverse {tone}")


def joined(*parts: Content | str | None, by: str = " · ") -> Content:
    """Leaves out the parts that are empty."""
    return Content.styled(by, MUTED).join(line(p) if isinstance(p, str) else p for p in parts if p)


def bar(done: float, total: float, width: int, tone: str = ACTIVE) -> Content:
    """Never empty once begun, and never full until finished."""
    share = min(done / total, 1) if total else 0
    filled = width if share == 1 else min(width - 1, max(share > 0, round(share * width)))
    return Content.assemble(("━" * filled, tone), ("─" * (width - filled), FAINT))


def clock(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).strftime("%H:%M:%S")


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "?", "!")) else ".") if text else ""
