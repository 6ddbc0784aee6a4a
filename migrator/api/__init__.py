"""The facade that the CLI, the console and the demo go through. Start at `Migrator`.

This is the one package that connects the config to the store, the sources and the models. Where a caller needs
a name from a lower package, the module here that uses it also exports it.
"""

from migrator.api.migrator import Migrator
from migrator.formats.output_file import output_file
from migrator.formats.traces.detect_format import FORMATS as TRACE_FORMATS
from migrator.formats.traces.tables.columns import FIELDS as TABLE_FIELDS
from migrator.formats.traces.tables.columns import ROLES as TABLE_ROLES
from migrator.formats.traces.tables.columns import TableOptions

__all__ = ["TABLE_FIELDS", "TABLE_ROLES", "TRACE_FORMATS", "Migrator", "TableOptions", "output_file"]
