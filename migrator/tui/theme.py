"""Defines the colour themes: dark, light, and one that uses the terminal's own colours."""

import os
from dataclasses import replace

from textual.theme import BUILTIN_THEMES, Theme


def _variables(*, muted: str, border: str, cursor: str, background: str) -> dict[str, str]:
    """Return the theme variables for muted text, borders, the cursor and scrollbars."""
    return {
        "text-muted": muted,
        "border-blurred": border,
        "block-cursor-background": cursor,
        "scrollbar": border,
        "scrollbar-hover": muted,
        "scrollbar-active": muted,
        "scrollbar-background": background,
        "scrollbar-background-hover": background,
        "scrollbar-background-active": background,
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
        variables=_variables(muted="#8a93a5", border="#39414f", cursor="#2a3850", background="#14171d"),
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
        variables=_variables(muted="#5f6877", border="#c3c8d0", cursor="#d8e5fa", background="#fbfbf9"),
    ),
    replace(
        _ANSI,
        name="terminal",
        primary="ansi_cyan",
        accent="ansi_magenta",
        variables=_ANSI.variables
        | _variables(
            muted="ansi_default", border="ansi_bright_black", cursor="ansi_default", background="ansi_default"
        ),
    ),
)


def choose_theme(configured: str, color_system: str | None) -> str:
    """Return the name of the theme to start with, given the configured one and the terminal's colours.

    "auto" picks the terminal's own colours if it has only 16 or none, since our shades would look alike there.
    """
    if "NO_COLOR" in os.environ:
        return "terminal"
    if configured != "auto":
        return configured
    if color_system not in ("256", "truecolor"):
        return "terminal"
    has_light_background = os.environ.get("COLORFGBG", "").endswith((";7", ";15"))
    return "light" if has_light_background else "dark"
