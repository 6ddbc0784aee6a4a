"""Every key of the console. An action's name is also its binding's id, and its name in migrator.toml."""

from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches

from textual.binding import Binding, BindingType
from textual.keys import Keys, format_key, key_to_character

from migrator.core.errors import InputError


@dataclass(frozen=True, slots=True)
class Action:
    keys: str
    label: str
    help: str
    writes: bool = False


GROUPS: dict[str, dict[str, Action]] = {
    "Steer": {
        "rollback": Action("R", "ROLL BACK RUN", "Roll back the whole run, after three seconds", writes=True),
        "undo": Action("u", "undo session", "Roll back the selected session", writes=True),
        "continue": Action("c", "continue", "Start, resume, or take over from a dead driver", writes=True),
        "pause": Action("p", "pause", "Stop forward work", writes=True),
        "stop": Action("S", "stop", "End the run, leaving moved sessions moved", writes=True),
        "decide": Action("a", "decide", "Decide the current cause or hold", writes=True),
        "decide_all": Action("A", "decide all", "Decide every hold of the selected kind", writes=True),
        "export": Action("x", "export", "Write the run as a redacted bundle", writes=True),
        "confirm": Action("y", "confirm", "Confirm a decision", writes=True),
    },
    "Look": {
        "diff": Action("d", "diff", "The session's replay, turn by turn"),
        "snapshot": Action("s", "snapshot", "The session's snapshot"),
        "review": Action("v", "review", "The causes and holds, each with its evidence"),
        "instructions": Action("i", "instructions", "What the run changes"),
        "result": Action("o", "outcome", "What has moved, what has not, and why"),
        "log": Action("l", "log", "The run's events"),
        "filter": Action("/", "filter", "Filter the list"),
        "needs_me": Action("!", "needs me", "Only the sessions that need a person"),
        "target": Action("t", "target", "The next target"),
    },
    "Move": {
        "up": Action("up,k", "up", "Up"),
        "down": Action("down,j", "down", "Down"),
        "page_up": Action("pageup", "page up", "A page up"),
        "page_down": Action("pagedown", "page down", "A page down"),
        "top": Action("g,home", "top", "To the top"),
        "bottom": Action("G,end", "bottom", "To the bottom"),
        "next_pane": Action("tab", "next pane", "The next pane"),
        "open": Action("enter", "open", "Open what is selected"),
        "back": Action("escape", "back", "Clear the filter, or go back"),
        "previous_turn": Action("[,left", "previous", "The previous turn of a diff"),
        "next_turn": Action("],right", "next turn", "The next turn of a diff"),
        "next_finding": Action("n", "finding", "The next turn with a finding"),
        "previous_finding": Action("N", "previous finding", "The previous turn with a finding"),
    },
    "Console": {
        "copy": Action("Y", "copy id", "Copy the selected id, over SSH too"),
        "theme": Action("T", "theme", "Dark, light, or the terminal's own colours"),
        "command_palette": Action("ctrl+p", "commands", "Find a command by name"),
        "help": Action("?", "help", "Keys, and what the states mean"),
        "quit": Action("q", "detach", "Close the console; a run carries on"),
    },
}
ACTIONS = {name: action for group in GROUPS.values() for name, action in group.items()}
SCROLLING = ("up", "down", "page_up", "page_down", "top", "bottom")

_NAMED_KEYS = {key.value for key in Keys}


def bind(*names: str) -> list[BindingType]:
    """All have priority, so that Textual finishes one key before it looks at the next.

    Otherwise an `R` typed straight after `/` could arrive before the filter had the focus.
    """
    return [
        Binding(
            ACTIONS[name].keys, name, ACTIONS[name].label, id=name, tooltip=ACTIONS[name].help, priority=True
        )
        for name in names
    ]


class Keymap:
    """The keys in force. A mistake is refused, since it could leave a run with no rollback key."""

    def __init__(self, changes: Mapping[str, str]) -> None:
        self.changes = dict(changes)
        for name in changes.keys() - ACTIONS.keys():
            nearest = get_close_matches(name, ACTIONS, 1, cutoff=0)[0]
            raise InputError(f"[console.keys] has no action `{name}`; the nearest is `{nearest}`.")
        self._keys = {
            name: [_checked(name, key.strip()) for key in changes.get(name, action.keys).split(",")]
            for name, action in ACTIONS.items()
        }
        owners: dict[str, str] = {}
        for name, keys in self._keys.items():
            for key in keys:
                if (owner := owners.setdefault(key, name)) != name:
                    hint = "Give one of them another key."
                    raise InputError(
                        f"[console.keys] gives `{key}` to both `{owner}` and `{name}`.", hint=hint
                    )

    def first(self, name: str) -> str:
        """An action's key, as the screen spells it."""
        return self.all(name)[0]

    def all(self, name: str) -> list[str]:
        return [key if len(key) == 1 or key == "enter" else format_key(key) for key in self._keys[name]]


def _checked(name: str, key: str) -> str:
    if len(key) == 1 or key in _NAMED_KEYS:
        return key
    if key and (character := key_to_character(key)):
        return character
    hint = 'Write a character such as "U", or a name such as "f9" or "ctrl+r".'
    raise InputError(f"[console.keys] gives `{name}` the key {key!r}, and there is no such key.", hint=hint)
