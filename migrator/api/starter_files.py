"""Writes the starter files of `migrator init`."""

from importlib.resources import as_file, files
from pathlib import Path

from migrator.core.errors import InputError


def write_starter(folder: Path) -> dict[Path, bool]:
    """Copies the starter files into `folder`, and returns whether each was written. It overwrites none."""
    written = {}
    with as_file(files("migrator.api") / "starter") as starter:
        for template in sorted(path for path in starter.rglob("*") if path.is_file()):
            path = folder / template.relative_to(starter)
            try:
                is_new = not path.exists()
                if is_new:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(template.read_bytes())
            except OSError as error:
                raise InputError.at(path, None, f"cannot be written: {error.strerror}") from None
            written[path] = is_new
    return written
