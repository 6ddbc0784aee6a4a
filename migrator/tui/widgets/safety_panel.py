"""Defines the panel that says whether a run's change is safe so far."""

from migrator.tui.render import safety
from migrator.tui.render.rows import note
from migrator.tui.widgets.text_grid import TextGrid
from migrator.views.runs import RunView
from migrator.views.safety import Safety, judge_safety


class SafetyPanel(TextGrid):
    """The safety panel has the answer in its title, its border in the answer's colour, and the evidence inside."""

    def __init__(self) -> None:
        super().__init__(id="safety", classes="framed")

    def show_run(self, view: RunView | None, placeholder: str, *, short: bool) -> None:
        """Show the answer for a run, or `placeholder` while there is no view of it."""
        if view is None:
            self.set_titles("Is it safe?")
            self.show([note(placeholder)])
            return
        answer = judge_safety(view)
        for one in Safety:
            self.set_class(one is answer.safety, f"-{one.name.lower()}")
        self.set_titles(safety.safety_title(answer))
        self.show(safety.safety_rows(view, answer, most_causes=3 if short else 5))
