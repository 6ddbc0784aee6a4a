"""Reads a bounded part of an app's folder. Python files are parsed, and never imported or run."""

import ast
import os
import re
import sqlite3
import warnings
from collections import deque
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatch
from functools import cached_property
from itertools import islice
from pathlib import Path

from migrator.config.document import decode_text
from migrator.core.errors import InputError

_MOST_ENTRIES = 20_000
_MOST_DEPTH = 5
_MOST_FILE_BYTES = 200_000
_MOST_BYTES = 4_000_000
_MOST_DATABASES = 20
_SKIPPED_FOLDERS = frozenset(
    {
        "__pycache__",
        "build",
        "dist",
        "docs",
        "examples",
        "node_modules",
        "site-packages",
        "test",
        "tests",
        "vendor",
    }
)
_TEST_FILES = ("test_*", "*_test.*", "*.test.*", "*.spec.*", "conftest.py")
_PYTHON_DEPENDENCIES = ("pyproject.toml", "requirements*.txt", "requirements*.in", "Pipfile", "setup.cfg")
_OTHER_DEPENDENCIES = (
    *("package.json", "deno.json", "go.mod", "Cargo.toml", "Gemfile", "composer.json"),
    *("pom.xml", "build.gradle*", "*.csproj", "mix.exs"),
)
_OTHER_CODE = (
    ".js",
    ".mjs",
    ".cjs",
    ".ts",
    ".mts",
    ".tsx",
    ".go",
    ".rs",
    ".rb",
    ".php",
    ".java",
    ".kt",
    ".cs",
)
_DATABASES = (".db", ".sqlite", ".sqlite3")
_UNREADABLE = (OSError, InputError, sqlite3.Error, SyntaxError, ValueError, RecursionError, MemoryError)
_VARIABLE = re.compile(r"\b[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+\b")
_VARIABLE_IN_ENV_FILE = re.compile(r"^[ \t]*(?:export[ \t]+)?([A-Z][A-Z0-9_]*)[ \t]*=", re.MULTILINE)


@dataclass(frozen=True)
class PythonFile:
    """One parsed file of an app."""

    path: Path
    text: str
    tree: ast.Module

    @cached_property
    def imports(self) -> set[str]:
        """The dotted name of each module, and of each thing, that it imports absolutely."""
        names = set()
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                names |= {f"{node.module}.{alias.name}" for alias in node.names}
        return names

    @cached_property
    def calls(self) -> list[tuple[str, ast.Call]]:
        """Each call, with the dotted name of what it calls."""
        calls = (node for node in ast.walk(self.tree) if isinstance(node, ast.Call))
        return [(_dotted_name(call.func), call) for call in calls]

    @cached_property
    def constants(self) -> dict[str, ast.expr]:
        """The value that is assigned to each name at the top level."""
        values = {}
        for statement in self.tree.body:
            match statement:
                case ast.Assign(targets=[ast.Name(id=name)], value=value):
                    values[name] = value
                case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value):
                    values[name] = value
        return values

    def text_of(self, value: ast.expr) -> str:
        """Returns the value of a string literal, or of a top-level name for one. Returns "" for anything else."""
        match self._resolve(value):
            case ast.Constant(value=str(text)):
                return text
        return ""

    def variable_of(self, value: ast.expr) -> str:
        """Returns the name of the environment variable that an expression reads, or else ""."""
        match self._resolve(value):
            case ast.Subscript(value=owner, slice=key) if _dotted_name(owner).endswith("environ"):
                return self.text_of(key)
            case ast.Call(func=read, args=[key, *_]) if _dotted_name(read).endswith(
                ("getenv", "environ.get")
            ):
                return self.text_of(key)
        return ""

    def default_of(self, value: ast.expr) -> str:
        """Returns the text that an expression has when the variable that it reads is unset, or else ""."""
        match self._resolve(value):
            case ast.Call(args=[_, default]) if self.variable_of(value):
                return self.text_of(default)
        return ""

    def _resolve(self, value: ast.expr) -> ast.expr:
        if isinstance(value, ast.Name):
            return self.constants.get(value.id, value)
        return value


def _dotted_name(node: ast.expr) -> str:
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    if isinstance(node, ast.Name):
        parts.append(node.id)
    return ".".join(reversed(parts))


@dataclass(slots=True)
class AppFiles:
    """What an app's folder shows. Paths are relative to it, and the shallowest come first."""

    python: list[PythonFile] = field(default_factory=list)
    other_code: dict[Path, str] = field(default_factory=dict)
    packages: dict[str, Path] = field(default_factory=dict)
    """Each word of the Python dependency files, spelled as a package's name, with the file that has it."""
    other_dependencies: list[Path] = field(default_factory=list)
    tables: dict[Path, set[str]] = field(default_factory=dict)
    """The names of the tables of each SQLite file."""
    variables: set[str] = field(default_factory=set)
    """The names of the environment variables that the code or a `.env` file mentions. No value is kept."""
    local_modules: set[str] = field(default_factory=set)


def read_app(folder: Path) -> AppFiles:
    """Reads the files that may say how the app is built. One that cannot be read is passed over."""
    app = AppFiles()
    bytes_left = _MOST_BYTES
    for path in islice(_walk(folder), _MOST_ENTRIES):
        relative = path.relative_to(folder)
        with suppress(*_UNREADABLE):
            if not path.is_file() or _matches(path, _TEST_FILES):
                continue
            if path.suffix in _DATABASES and len(app.tables) < _MOST_DATABASES:
                app.tables[relative] = _table_names(path)
            elif _matches(path, _OTHER_DEPENDENCIES):
                app.other_dependencies.append(relative)
            elif _is_worth_reading(path) and path.stat().st_size <= min(_MOST_FILE_BYTES, bytes_left):
                content = path.read_bytes()
                bytes_left -= len(content)
                _add_file(app, relative, content)
    return app


def _walk(folder: Path) -> Iterator[Path]:
    """Yields what the folder contains, level by level. It follows no link to a folder, and enters no environment."""
    waiting = deque([(folder, 1)])
    while waiting:
        current, depth = waiting.popleft()
        with suppress(OSError), os.scandir(current) as listing:
            entries = sorted(islice(listing, _MOST_ENTRIES), key=lambda entry: entry.name)
            if depth > 1 and any(entry.name in ("pyvenv.cfg", "conda-meta") for entry in entries):
                continue
            for entry in entries:
                is_skipped = entry.name in _SKIPPED_FOLDERS or entry.name.startswith(".")
                if entry.is_dir(follow_symlinks=False) and not is_skipped and depth < _MOST_DEPTH:
                    waiting.append((Path(entry.path), depth + 1))
                yield Path(entry.path)


def _matches(path: Path, patterns: tuple[str, ...]) -> bool:
    return any(fnmatch(path.name, pattern) for pattern in patterns)


def _is_worth_reading(path: Path) -> bool:
    return path.suffix in (".py", *_OTHER_CODE) or _matches(path, (".env*", *_PYTHON_DEPENDENCIES))


def _add_file(app: AppFiles, path: Path, content: bytes) -> None:
    if path.suffix == ".py":
        text = content.decode(errors="replace")
        with warnings.catch_warnings(action="ignore"):  # such as of an invalid escape in the app's strings
            app.python.append(PythonFile(path, text, ast.parse(content)))
        app.local_modules |= {path.stem, *path.parent.parts}
        app.variables.update(_VARIABLE.findall(text))
        return
    text = decode_text(content, path)
    if path.name.startswith(".env"):
        app.variables.update(_VARIABLE_IN_ENV_FILE.findall(text))
    elif path.suffix in _OTHER_CODE:
        app.other_code[path] = text
        app.variables.update(_VARIABLE.findall(text))
    else:
        for word in re.findall(r"[\w.-]+", re.sub(r"#.*", "", text)):
            app.packages.setdefault(re.sub(r"[_.]", "-", word.lower()), path)


def _table_names(path: Path) -> set[str]:
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, timeout=0.2)) as database:
        return {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
