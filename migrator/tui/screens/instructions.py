"""What a run changes in the instructions, as it was frozen when the run started."""

from textual.app import ComposeResult

from migrator.tui.live_run import Feed
from migrator.tui.render import plans, runs
from migrator.tui.screens.run_base import InRun
from migrator.tui.widgets.scroll_pane import Pane


class InstructionsScreen(InRun[Feed]):
    AUTO_FOCUS = "#changes"
    OFFERS = ("decide",)
    OWN_KEY = "instructions"

    def __init__(self, feed: Feed) -> None:
        super().__init__(feed)
        self._changes = Pane(id="changes")
        self._drawn = False

    def body(self) -> ComposeResult:
        yield self._changes

    def draw(self) -> None:
        migration, figures = self.feed.run.migration, self.feed.figures
        if figures and not self._drawn:
            self._drawn = True
            self._changes.show(plans.changes(migration, figures.changes))
            self._changes.entitle(runs.change(migration, figures))
