"""Writes a report as Markdown, JUnit or HTML."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from migrator.core.errors import InputError
from migrator.exports import html, junit, markdown
from migrator.exports.report_data import ReportData
from migrator.formats.output_file import output_file

_RENDERERS = {".md": markdown.render, ".xml": junit.render, ".html": html.render}


def report_to_markdown(data: ReportData) -> str:
    return markdown.render(data)


@contextmanager
def report_files(paths: Sequence[Path], *inputs: Path) -> Iterator[Callable[[ReportData], None]]:
    """Yields a function that writes a report to each of `paths`, in the format that its suffix names.

    A path that cannot be written, or that is one of `inputs`, is refused on entry.
    """
    for path in paths:
        if path.suffix.lower() not in _RENDERERS:
            raise InputError.at(path, None, "a report's name ends in .md, .xml (JUnit) or .html")
    with ExitStack() as stack:
        writers = [stack.enter_context(output_file(path, *inputs)) for path in paths]

        def write_all(data: ReportData) -> None:
            for path, write in zip(paths, writers, strict=True):
                render = _RENDERERS[path.suffix.lower()]
                write([render(data)])

        yield write_all
