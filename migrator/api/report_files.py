"""Where reports go."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from migrator.core.errors import InputError
from migrator.exports import html, junit, markdown
from migrator.exports.report_data import ReportData
from migrator.formats.output_file import output_file

_RENDERERS = {".md": markdown.render, ".xml": junit.render, ".html": html.render}


@contextmanager
def report_files(paths: Sequence[Path], *inputs: Path) -> Iterator[Callable[[ReportData], None]]:
    """Each in the format that its suffix names."""
    for path in paths:
        if path.suffix.lower() not in _RENDERERS:
            raise InputError.at(path, None, "a report's name ends in .md, .xml (JUnit) or .html")
    with ExitStack() as stack:
        writers = [
            (stack.enter_context(output_file(path, *inputs)), _RENDERERS[path.suffix.lower()])
            for path in paths
        ]

        def write(dossier: ReportData) -> None:
            for to_file, render in writers:
                to_file([render(dossier)])

        yield write
