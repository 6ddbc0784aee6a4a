"""Reads instructions from a revision of a git repository, and moves a local branch as their label."""

import os
import posixpath
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from migrator.config.document import MAX_BYTES, decode_text
from migrator.config.load_instructions import parse_instructions
from migrator.core.errors import InputError, OutageError
from migrator.core.instructions import PartialInstructions
from migrator.core.labels import PromptLabel, describe_version, short_version
from migrator.core.prompt_sources import PromptSourceSettings, PromptVersion
from migrator.text import clip

_BRANCHES = "refs/heads/"
_LFS_POINTER = b"version https://git-lfs."
# git sets these for its hooks. They would override the repository that a folder is in.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_NAMESPACE")


@dataclass(frozen=True, slots=True)
class _Repository:
    """Runs git in a folder."""

    folder: Path
    timeout: float

    def attempt(self, *arguments: str, stdin: str = "") -> subprocess.CompletedProcess[bytes]:
        environment = {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}
        try:
            return subprocess.run(
                ["git", "-C", self.folder.absolute(), *arguments],
                input=os.fsencode(stdin),
                capture_output=True,
                timeout=self.timeout,
                env=environment | {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"},
            )
        except FileNotFoundError:
            raise InputError("git is not installed") from None
        except subprocess.TimeoutExpired:
            raise OutageError(f"git did not finish within {self.timeout:g} s") from None

    def output(self, *arguments: str, stdin: str = "") -> bytes:
        done = self.attempt(*arguments, stdin=stdin)
        if done.returncode:
            said = done.stderr.decode(errors="replace").removeprefix("fatal: ")
            raise InputError(f"git failed in {self.folder.absolute()}: {clip(said, 300)}")
        return done.stdout

    def text(self, *arguments: str, stdin: str = "") -> str:
        return os.fsdecode(self.output(*arguments, stdin=stdin)).removesuffix("\n")

    def resolve(self, revision: str) -> tuple[str, str | None]:
        """Returns the commit that a revision names, and the branch if it is a local one."""
        verify = ("rev-parse", "--verify", "--end-of-options")
        done = self.attempt(*verify, f"{revision}^{{commit}}")
        if b"ambiguous" in done.stderr:
            raise InputError(
                f"`{revision}` is ambiguous", hint="Write heads/NAME, tags/NAME or a longer hash."
            )
        commit = done.stdout.decode().strip()
        if done.returncode or not commit.isalnum():
            hint = "migrator does not fetch. For a remote's branch, fetch it and write origin/NAME."
            raise InputError(
                f"the repository at {self.folder.absolute()} has no revision `{revision}`", hint=hint
            )
        ref = self.text("rev-parse", "--symbolic-full-name", *verify[1:], revision)
        if ref.startswith(_BRANCHES):
            return commit, ref.removeprefix(_BRANCHES)
        return commit, None

    def is_ancestor(self, earlier: str, later: str) -> bool:
        return not self.attempt("merge-base", "--is-ancestor", "--end-of-options", earlier, later).returncode


@dataclass(frozen=True, slots=True)
class _CommittedFile:
    """A path in one commit. The files that it names are read from the same commit."""

    repository: _Repository
    revision: str
    commit: str
    name: str
    """The path from the top of the repository."""

    @property
    def path(self) -> Path:
        return Path(f"git:{self.revision}:{self.name}")

    def beside(self, name: str) -> "_CommittedFile":
        return replace(self, name=posixpath.normpath(posixpath.join(posixpath.dirname(self.name), name)))

    def exists(self) -> bool:
        return self._find_blob() is not None

    def read_text(self) -> str:
        blob = self._find_blob()
        assert blob is not None
        blob_id, size = blob
        if size > MAX_BYTES:
            raise InputError.at(self.path, None, f"is larger than {MAX_BYTES // 1_000_000} MB")
        data = self.repository.output("cat-file", "blob", blob_id)
        if data.startswith(_LFS_POINTER):
            raise InputError.at(self.path, None, "is kept in Git LFS, so the commit has only a pointer to it")
        return decode_text(data, self.path)

    def read_reference(self, name: str) -> PartialInstructions | None:
        """Returns None: a committed file may not name a reference, so that the commit alone fixes the instructions."""
        return None

    def _find_blob(self) -> tuple[str, int] | None:
        """Returns the id and size of the file's content, following links, or None if the path is not a file."""
        if not self.name.isprintable() or self.name.partition("/")[0] in ("", ".", ".."):
            return None
        asked = f"{self.commit}:{self.name}\n"
        answer = self.repository.text("cat-file", "--batch-check", "--follow-symlinks", stdin=asked)
        match answer.split(" "):
            case [blob_id, "blob", size] if size.isdigit():
                return blob_id, int(size)
        return None


class GitPrompts:
    """The prompt source for `git:REV:PATH`, in the repository that contains the folder of whatever names it."""

    def __init__(self, settings: PromptSourceSettings) -> None:
        self._repository = _Repository(settings.folder, settings.timeout)

    def read(self, name: str) -> PromptVersion:
        revision, _, path = (part.strip() for part in name.partition(":"))
        if not revision or not path or not name.isprintable():
            raise InputError("write git:REV:PATH, such as git:main:prompts/support.md")
        if revision.startswith("-"):
            raise InputError("a revision cannot begin with -")
        common = self._repository.text("rev-parse", "--git-common-dir")
        commit, branch = self._repository.resolve(revision)
        file = self._find_file(revision, commit, path)
        instructions = parse_instructions(file)
        return PromptVersion(
            prompt=file.name,
            version=commit,
            content=instructions.model_copy(update={"label": PurePosixPath(file.name).stem}),
            address=str((self._repository.folder / common).resolve()),
            label=branch,
        )

    def _find_file(self, revision: str, commit: str, path: str) -> _CommittedFile:
        """Finds a path as `git show` does: from the top of the repository, unless it begins with ./ or ../."""
        prefix = self._repository.text("rev-parse", "--show-prefix")
        from_top = _CommittedFile(self._repository, revision, commit, posixpath.normpath(path))
        from_here = replace(from_top, name=posixpath.normpath(posixpath.join(prefix, path)))
        file = from_here if path.startswith(("./", "../")) else from_top
        if file.exists():
            return file
        hint = (
            "PATH is from the top of the repository, unless it begins with ./ or ../, and must be committed."
        )
        for other in (from_here, from_top):
            if other.exists():
                hint = f"Did you mean {other.path}? {hint}"
        raise InputError(f"{describe_version(commit)} has no file {file.name}", hint=hint)

    def check_move(self, label: PromptLabel, old: str, new: str) -> None:
        repository = self._repository_of(label)
        if folder := self._branch_field(label, "worktreepath"):
            raise InputError(
                f"the branch {label.name} is checked out in {folder}, whose files would no longer match it",
                hint="Check out another branch there.",
            )
        if not (repository.is_ancestor(old, new) or repository.is_ancestor(new, old)):
            raise InputError(
                f"the branch {label.name} has diverged from {describe_version(new)}, and would lose commits",
                hint=f"Merge {label.name} into the revision of `to` first.",
            )

    def read_label(self, label: PromptLabel) -> str | None:
        return self._branch_field(label, "objectname") or None

    def move_label(self, label: PromptLabel, old: str, new: str) -> None:
        """Moves the branch to `new`. git refuses the write unless the branch is still at `old`."""
        self.check_move(label, old, new)
        reason = f"migrator: moved from {short_version(old)}"
        update = ("update-ref", "--create-reflog", "-m", reason, "--", _BRANCHES + label.name, new, old)
        self._repository_of(label).output(*update)

    def _repository_of(self, label: PromptLabel) -> _Repository:
        if not Path(label.address, "HEAD").is_file():
            raise InputError(f"there is no repository at {label.address} on this machine")
        return replace(self._repository, folder=Path(label.address))

    def _branch_field(self, label: PromptLabel, field: str) -> str:
        """Returns one of the facts that `git for-each-ref` has on a branch, or an empty text if there is none."""
        ref = _BRANCHES + label.name
        listed = self._repository_of(label).text("for-each-ref", f"--format=%(refname) %({field})", "--", ref)
        # The pattern also matches the branches under that name.
        for line in listed.split("\n"):
            if line.startswith(f"{ref} "):
                return line.removeprefix(f"{ref} ")
        return ""
