"""Two calm themes, and one that borrows the terminal's own colours."""

import os
from dataclasses import replace

from textual.theme import BUILTIN_THEMES, Theme


def _quiet(*, muted: str, rule: str, cursor: str, ground: str) -> dict[str, str]:
    return {
        "text-muted": muted,
        "border-blurred": rule,
        "block-cursor-background": cursor,
        "scrollbar": rule,
        "scrollbar-hover": muted,
        "scrollbar-active": muted,
        "scrollbar-background": ground,
        "scrollbar-background-hover": ground,
        "scrollbar-background-active": ground,
    }


_ANSI = BUILTIN_THEMES["ansi-dark"]

THEMES = (
    Theme(
        "dark",
        primary="#7aa7f0",
        secondary="#6cc5d0",
        accent="#b9a0f0",
        success="#7fcb92",
        warning="#e8b964",
        error="#f2777f",
        foreground="#d7dce5",
        background="#14171d",
        surface="#1b1f27",
        panel="#222733",
        variables=_quiet(muted="#8a93a5", rule="#39414f", cursor="#2a3850", ground="#14171d"),
    ),
    Theme(
        "light",
        primary="#1f5bc0",
        secondary="#0b6e7a",
        accent="#6f42c1",
        success="#1a7338",
        warning="#935a00",
        error="#c0222f",
        foreground="#22272f",
        background="#fbfbf9",
        surface="#f2f3f3",
        panel="#e7e9ec",
        dark=False,
        variables=_quiet(muted="#5f6877", rule="#c3c8d0", cursor="#d8e5fa", ground="#fbfbf9"),
    ),
    replace(
        _ANSI,
        name="terminal",
        primary="ansi_cyan",
        accent="ansi_magenta",
        variables=_ANSI.variables
        | _quiet(
            muted="ansi_default", rule="ansi_bright_black", cursor="ansi_default", ground="ansi_default"
        ),
    ),
)


def choose_theme(asked: str, color_system: str | None) -> str:
    """Our own shades would collapse into each other on a terminal with 16 colours or none."""
    if "NO_COLOR" in os.environ:
        return "terminal"
    if asked != "auto":
        return asked
    if color_system not in ("256", "truecolor"):
        return "terminal"
    return "light" if os.environ.get("COLORFGBG", "").endswith((";7", ";15")) else "dark"
