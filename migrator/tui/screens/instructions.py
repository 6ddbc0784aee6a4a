"""Shows what a run changes in the instructions."""

from textual.app import ComposeResult

from migrator.tui.live_run import LiveRun
from migrator.tui.render import plans, runs
from migrator.tui.render.text import joined
from migrator.tui.screens.run_base import RunAwareScreen
from migrator.tui.widgets.scroll_pane import ScrollPane


class InstructionsScreen(RunAwareScreen[LiveRun]):
    """The instructions screen shows the diff as it was stored when the run started, so it is drawn only once."""

    AUTO_FOCUS = "#changes"
    KEY_BAR = ("decide",)
    OPENED_BY = "instructions"

    def __init__(self, live_run: LiveRun) -> None:
        super().__init__(live_run)
        self._changes = ScrollPane("What changes", id="changes")
        self._drawn = False

    def compose_body(self) -> ComposeResult:
        yield self._changes

    def draw(self) -> None:
        migration = self.live_run.run.migration
        charts = self.live_run.charts
        if charts and not self._drawn:
            self._drawn = True
            self._changes.show(plans.change_rows(migration, charts.changes))
            self._changes.set_titles(joined("What changes", runs.change_label(migration, charts)))
