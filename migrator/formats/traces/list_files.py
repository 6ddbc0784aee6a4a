"""Lists the trace files in folders, and names what it passes over."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from migrator.core.errors import InputError
from migrator.formats.parquet_files import is_parquet
from migrator.formats.traces.file_warnings import FileWarnings

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
CSV_SUFFIXES = (".csv", ".tsv")
_SUFFIXES = (*JSON_SUFFIXES, *CSV_SUFFIXES, ".parquet")
_SUFFIX_LIST = f"{', '.join(_SUFFIXES[:-1])} or {_SUFFIXES[-1]}"
_LANGFUSE_SPAN_FOLDERS = ("traces", "observations", "observations_v2")
_LANGFUSE_OTHER_FOLDERS = ("scores", "manifests")
_NOT_SPANS = "Langfuse's scores and manifests contain no conversations"


class TraceFile(NamedTuple):
    """A file to read, or stdin."""

    path: Path
    in_folder: bool
    """Whether it was found in a folder. If not, the operator named it, and so expects it to contain traces."""

    def has_suffix(self, suffixes: tuple[str, ...]) -> bool:
        return self.path.name.lower().removesuffix(".gz").endswith(suffixes)

    @property
    def may_be_empty(self) -> bool:
        """Whether it is part of Langfuse's blob export, which writes a file even for a period with no traces."""
        folder = self.path.absolute().parent
        if folder.name not in _LANGFUSE_SPAN_FOLDERS:
            return False
        others = {*_LANGFUSE_SPAN_FOLDERS, *_LANGFUSE_OTHER_FOLDERS} - {folder.name}
        return _has_sibling(folder, others)


def list_files(paths: Iterable[Path], warnings: FileWarnings) -> Iterator[TraceFile]:
    """Yield each path, replacing a folder with the trace files under it."""
    for path in paths:
        if not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises for a name that is too long
            if _is_langfuse_extra(path.absolute().parent):
                warnings.pass_over(path, _NOT_SPANS)
            else:
                yield TraceFile(path, in_folder=False)
            continue
        found = list(_walk(path, warnings))
        if not found and not _is_langfuse_extra(path.absolute()):
            cause = f"there are no {_SUFFIX_LIST} files in this folder"
            raise InputError.at(path, None, cause, hint="\n".join(warnings))
        yield from found


def _walk(folder: Path, warnings: FileWarnings) -> Iterator[TraceFile]:
    is_langfuse_extra = _is_langfuse_extra(folder.absolute())
    try:
        for path in sorted(folder.iterdir()):
            file = TraceFile(path, in_folder=True)
            if path.name.startswith("."):
                warnings.pass_over(path, "hidden")
            elif path.is_dir() and not path.is_symlink():
                yield from _walk(path, warnings)
            elif not path.is_file():
                warnings.pass_over(path, "a link to a folder, a broken link or a special file")
            elif is_langfuse_extra:
                warnings.pass_over(path, _NOT_SPANS)
            elif file.has_suffix(_SUFFIXES) or is_parquet(path):
                yield file
            else:
                warnings.pass_over(path, f"not {_SUFFIX_LIST}; name a file by itself to have it read")
    except OSError as error:
        raise InputError.at(folder, None, f"cannot be read: {error.strerror}") from None


def _is_langfuse_extra(folder: Path) -> bool:
    """Return whether a folder is one that Langfuse's blob export writes beside its traces."""
    return folder.name in _LANGFUSE_OTHER_FOLDERS and _has_sibling(folder, _LANGFUSE_SPAN_FOLDERS)


def _has_sibling(folder: Path, names: Iterable[str]) -> bool:
    return any((folder.parent / name).is_dir() for name in names)
