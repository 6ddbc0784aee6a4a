"""The baseline: Textual's own DataTable with a run's rows, one of which changes twice a second."""

import sqlite3
import sys

from textual.app import App
from textual.coordinate import Coordinate
from textual.widgets import DataTable


class Stock(App):
    def compose(self):
        yield DataTable(cursor_type="row")

    def on_mount(self):
        table = self.query_one(DataTable)
        table.add_columns("SESSION", "STATE", "ON", "TURNS", "COMPLETE", "REGRESS", "NOTE")
        query = "SELECT session_id, state, 'old', turns, '1.00', '0.00', reason FROM moves ORDER BY position"
        table.add_rows(sqlite3.connect(sys.argv[1]).execute(query))
        self.set_interval(0.5, lambda: table.update_cell_at(Coordinate(table.row_count - 1, 1), "applied"))

    def on_data_table_row_highlighted(self, event):
        event.data_table.update_cell_at(Coordinate(event.cursor_row, 6), f"row {event.cursor_row}.")


Stock().run()
