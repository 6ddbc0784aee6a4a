"""Lists every action of the console with its keys.

An action's name is also the id of its Textual binding, and its name under `[console.keys]` in migrator.toml.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches

from textual.binding import Binding, BindingType
from textual.keys import Keys, format_key, key_to_character

from migrator.core.errors import InputError


@dataclass(frozen=True, slots=True)
class KeyAction:
    """A key action is something that the operator can do, together with its default keys."""

    keys: str
    """The default keys, separated by commas."""
    label: str
    """The short name in the key bar."""
    help: str
    writes: bool = False
    """Whether it changes anything. Such actions are off in a read-only console, and ignored in pasted text."""


GROUPS: dict[str, dict[str, KeyAction]] = {
    "Steer": {
        "rollback": KeyAction(
            "R", "ROLL BACK RUN", "Roll back the whole run, after three seconds", writes=True
        ),
        "undo": KeyAction("u", "roll back one", "Roll back the selected session", writes=True),
        "restore": KeyAction("b", "restore", "Restore the open session from its snapshot", writes=True),
        "continue": KeyAction("c", "continue", "Start, resume, or take over from a dead driver", writes=True),
        "pause": KeyAction("p", "pause", "Pause the run, so that no session moves", writes=True),
        "stop": KeyAction("S", "stop", "End the run, leaving moved sessions moved", writes=True),
        "decide": KeyAction("a", "decide", "Decide the current cause or hold", writes=True),
        "decide_all": KeyAction("A", "decide all", "Decide every hold of the selected kind", writes=True),
        "edit": KeyAction("e", "edit prompt", "Edit a blocked prompt, then rehearse again", writes=True),
        "rehearse_again": KeyAction(
            "E", "rehearse again", "Rehearse again on the sessions that failed", writes=True
        ),
        "export": KeyAction("x", "export", "Write the run as a redacted bundle", writes=True),
        "confirm": KeyAction("y", "confirm", "Confirm a decision", writes=True),
    },
    "Look": {
        "diff": KeyAction("d", "diff", "The session's replay, turn by turn"),
        "snapshot": KeyAction("s", "snapshot", "The session's snapshot"),
        "review": KeyAction("v", "review", "The causes and holds, each with its evidence"),
        "instructions": KeyAction("i", "instructions", "What the run changes"),
        "result": KeyAction("o", "outcome", "What has moved, what has not, and why"),
        "log": KeyAction("l", "log", "The run's events"),
        "filter": KeyAction("/", "filter", "Filter the list, or search the sessions"),
        "sort": KeyAction(">", "sort", "Sort the sessions by the next column"),
        "reverse_sort": KeyAction("<", "reverse", "Sort the sessions the other way"),
        "needs_me": KeyAction("!", "needs me", "Only the sessions that need a person"),
        "target": KeyAction("t", "target", "The next target"),
    },
    "Move": {
        "up": KeyAction("up,k", "up", "Up"),
        "down": KeyAction("down,j", "down", "Down"),
        "page_up": KeyAction("pageup", "page up", "A page up"),
        "page_down": KeyAction("pagedown", "page down", "A page down"),
        "top": KeyAction("g,home", "top", "To the top"),
        "bottom": KeyAction("G,end", "bottom", "To the bottom"),
        "next_pane": KeyAction("tab", "next pane", "The next pane"),
        "open": KeyAction("enter", "open", "Open what is selected"),
        "back": KeyAction("escape", "back", "Clear the filter, or go back"),
        "previous_turn": KeyAction("[,left", "previous", "The previous turn of a diff"),
        "next_turn": KeyAction("],right", "next turn", "The next turn of a diff"),
        "next_finding": KeyAction("n", "finding", "The next finding, or example of a cause"),
        "previous_finding": KeyAction("N", "previous finding", "The previous finding or example"),
    },
    "Console": {
        "copy": KeyAction("Y", "copy id", "Copy the selected id, over SSH too"),
        "theme": KeyAction("T", "theme", "Dark, light, or the terminal's own colours"),
        "command_palette": KeyAction("ctrl+p", "commands", "Find a command by name"),
        "help": KeyAction("?", "help", "Keys, and what the states mean"),
        "quit": KeyAction("q", "detach", "Close the console; a run carries on"),
    },
}
ACTIONS = {name: action for group in GROUPS.values() for name, action in group.items()}
SCROLLING = ("up", "down", "page_up", "page_down", "top", "bottom")

_NAMED_KEYS = {key.value for key in Keys}
# A config that was written before these actions existed may use their keys, and must go on working.
_LATER_ACTIONS = ("restore", "edit", "rehearse_again", "sort", "reverse_sort")
_SPARE_KEYS = [f"f{number}" for number in range(2, 25)]


def bind(*names: str) -> list[BindingType]:
    """Return the Textual bindings of the named actions.

    All have priority, so that Textual finishes handling one key before it looks at the next.
    Otherwise an `R` typed straight after `/` could arrive before the filter had the focus.
    """
    return [
        Binding(
            ACTIONS[name].keys, name, ACTIONS[name].label, id=name, tooltip=ACTIONS[name].help, priority=True
        )
        for name in names
    ]


class Keymap:
    """A keymap gives each action its keys: the defaults, with the overrides from `[console.keys]`.

    A mistake in the overrides is an error, since it could leave a run with no rollback key.
    """

    def __init__(self, overrides: Mapping[str, str]) -> None:
        self.overrides = dict(overrides)
        for name in overrides.keys() - ACTIONS.keys():
            nearest = get_close_matches(name, ACTIONS, 1, cutoff=0)[0]
            raise InputError(f"[console.keys] has no action `{name}`; the nearest is `{nearest}`.")
        self._keys: dict[str, list[str]] = {}
        for name, action in ACTIONS.items():
            written = overrides.get(name, action.keys).split(",")
            self._keys[name] = [_parse_key(name, key.strip()) for key in written]
        self._move_later_actions_aside()
        self._refuse_shared_keys()

    def _move_later_actions_aside(self) -> None:
        """Gives a function key to each later action whose default key the overrides have taken."""
        taken = {key for name in self.overrides for key in self._keys[name]}
        spare = [key for key in _SPARE_KEYS if key not in taken]
        for name in _LATER_ACTIONS:
            if name not in self.overrides and taken.intersection(self._keys[name]) and spare:
                self.overrides[name] = spare.pop(0)
                self._keys[name] = [self.overrides[name]]

    def _refuse_shared_keys(self) -> None:
        owners: dict[str, str] = {}
        for name, keys in self._keys.items():
            for key in keys:
                owner = owners.setdefault(key, name)
                if owner != name:
                    message = f"[console.keys] gives `{key}` to both `{owner}` and `{name}`."
                    raise InputError(message, hint="Give one of them another key.")

    def action_of(self, *names_of_key: str | None) -> str | None:
        """Return the action that a key is bound to, given the key's name and its character."""
        return next((name for name, keys in self._keys.items() if set(keys) & set(names_of_key)), None)

    def first(self, name: str) -> str:
        """Return an action's main key, spelled for display."""
        return self.all(name)[0]

    def all(self, name: str) -> list[str]:
        """Return all the keys of an action, spelled for display."""
        return [_display_name(key) for key in self._keys[name]]


def _display_name(key: str) -> str:
    if len(key) == 1 or key == "enter":
        return key
    return format_key(key)


def _parse_key(name: str, key: str) -> str:
    """Return the character or Textual key name that `key` means, for the action called `name`."""
    if len(key) == 1 or key in _NAMED_KEYS:
        return key
    if key and (character := key_to_character(key)):
        return character
    hint = 'Write a character such as "U", or a name such as "f9" or "ctrl+r".'
    raise InputError(f"[console.keys] gives `{name}` the key {key!r}, and there is no such key.", hint=hint)
