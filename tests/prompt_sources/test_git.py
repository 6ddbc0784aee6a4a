"""Instructions in real git repositories, and a branch as their label."""

import json
import subprocess

import pytest

from migrator.core.errors import InputError
from migrator.core.labels import PromptLabel
from migrator.core.prompt_sources import PromptSourceSettings
from migrator.prompt_sources.git import GitPrompts
from tests.support import desk

ENDS = {"old": "git:production:prompts/desk.md", "new": "git:main:prompts/desk.md"}
STEPS = [{"migrate": "100%"}, "switch_default", "move_label"]


class Repository:
    def __init__(self, project):
        self.project = project
        self.git("init", "--initial-branch=main")

    def git(self, *arguments):
        who = ("-c", "user.name=ops1", "-c", "user.email=ops1@example.com", "-c", "commit.gpgsign=false")
        command = ["git", *who, *arguments]
        return subprocess.check_output(command, cwd=self.project.folder, text=True).strip()

    def commit(self, files):
        for name, content in files.items():
            self.git("add", self.project.write(name, content))
        self.git("commit", "-qm", "A change")
        return self.at("HEAD")

    def at(self, revision="production"):
        return self.git("rev-parse", revision)


@pytest.fixture
def repository(project):
    """`production` has version 1 of the prompt, and `main`, which is checked out, has version 2."""
    made = Repository(project)
    made.first = made.commit({"prompts/desk.md": desk.V1})
    made.git("branch", "production")
    made.second = made.commit({"prompts/desk.md": desk.V2})
    project.write("prompts/desk.md", "An edit that was not committed.")
    return made


def adopted(project, name):
    project.ok("adopt", "--instructions", name)
    project.say("s-1")
    return project.ok("show", "s-1")["instructions"]


def test_a_run_moves_the_branch_and_a_rollback_moves_it_back(project, repository):
    project.load(desk.fleet(2))

    run = project.run(STEPS, **ENDS)
    after_run = repository.at(), project.prompts()
    project.ok("rollback", "last")

    assert run["to"] == f"desk@{repository.second[:10]}"
    assert after_run == (repository.second, {desk.V2})
    assert (repository.at(), project.prompts()) == (repository.first, {desk.V1})
    assert project.cli("verify").code == 0


def test_git_refuses_a_writer_whose_branch_has_moved_since_it_was_read(project, repository):
    label = PromptLabel(
        reference=ENDS["old"], address=str(project.folder / ".git"), prompt="", name="production"
    )
    third = repository.commit({"other.md": "More."})
    repository.git("branch", "-f", "production", third)

    with pytest.raises(InputError, match="but expected"):
        GitPrompts(PromptSourceSettings(project.folder, None, 60)).move_label(
            label, repository.first, repository.second
        )

    assert repository.at() == third


def test_a_branch_that_was_checked_out_meanwhile_is_not_moved_back(project, repository):
    project.load(desk.fleet(1))
    project.run(STEPS, **ENDS)
    repository.git("checkout", "-qf", "production")

    done = project.cli("rollback", "last")

    assert "is checked out" in done.out
    assert (done.code, repository.at(), project.prompts()) == (0, repository.second, {desk.V1})


def test_the_files_that_instructions_name_come_from_the_same_commit(project, repository):
    instructions = "prompt_file: ../prompts/desk.md\ntools: tools.json\nslots: {n: 7}\n"
    files = {"agents/desk.yaml": instructions.encode("utf-16"), "agents/tools.json": json.dumps(desk.TOOLS)}
    repository.commit(files)
    repository.git("tag", "-am", "A release", "v2")
    repository.commit({"prompts/desk.md": desk.V3, "agents/tools.json": "[]"})

    served = adopted(project, "git:v2:agents/desk.yaml")

    assert (served["prompt"], served["tools"]) == (desk.V2, desk.TOOLS)


def test_a_link_is_followed_within_the_commit(project, repository):
    (project.folder / "current.md").symlink_to("prompts/desk.md")
    repository.git("add", "current.md")
    repository.commit({})

    assert adopted(project, "git:HEAD:./current.md")["prompt"] == desk.V2


def test_a_path_is_from_the_top_of_the_runbooks_repository_unless_it_begins_with_a_dot(
    project, repository, monkeypatch
):
    monkeypatch.setenv("GIT_DIR", ".git")  # as in a commit hook

    def validate(new):
        text = (project.folder / project.runbook(old="git:main~1:prompts/desk.md", new=new)).read_text()
        return project.cli("validate", project.write("prompts/runbook.yaml", text))

    assert validate("git:main:./desk.md").code == 0
    assert validate("git:main:../prompts/desk.md").code == 0
    assert "Did you mean git:main:prompts/desk.md?" in validate("git:main:desk.md").err


def test_what_is_not_a_committed_file_is_refused(project, repository):
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"
    repository.commit(
        {"large.md": pointer, "wrong.yaml": "\nprompt_file: gone.md", "image.md": b"\x89\xff\xfe"}
    )
    repository.git("branch", "twice")
    repository.git("tag", "twice", "production")
    refusals = {
        "git:main": "write git:REV:PATH",
        "git::prompts/desk.md": "write git:REV:PATH",
        "git:--output=written:prompts/desk.md": "cannot begin with -",
        "git:main:--help": "has no file --help",
        "git:nightly:prompts/desk.md": "has no revision `nightly`",
        "git:^main:prompts/desk.md": "has no revision",
        "git:production..main:prompts/desk.md": "has no revision",
        "git:twice:prompts/desk.md": "`twice` is ambiguous",
        "git:main:prompts": "has no file prompts",
        "git:main:v1.md": "must be committed",
        "git:main:../outside.md": "has no file ../outside.md",
        "git:main:large.md": "Git LFS",
        "git:main:image.md": "not UTF-8",
        "git:main:wrong.yaml": "git:main:wrong.yaml:2: prompt_file: there is no file git:main:gone.md",
    }

    for name, said in refusals.items():
        done = project.cli("adopt", "--instructions", name)
        assert (done.code, said in done.err) == (2, True), done.err
    assert not (project.folder / "written").exists()


def test_a_folder_outside_any_repository_is_named(project, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(project.folder.parent))

    done = project.cli("adopt", "--instructions", "git:main:v1.md")

    assert (done.code, "not a git repository" in done.err) == (2, True)


def test_only_a_local_branch_that_is_safe_to_move_is_a_label(project, repository):
    repository.git("tag", "released", "production")
    repository.git("update-ref", "refs/remotes/origin/production", repository.first)
    repository.git("checkout", "-qfb", "hotfix", "production")
    repository.commit({"fix.md": desk.V3})
    repository.git("checkout", "-q", "main")
    refusals = [
        ("git:released:prompts/desk.md", ENDS["new"], "no label to move"),
        ("git:origin/production:prompts/desk.md", ENDS["new"], "no label to move"),
        (ENDS["new"], ENDS["old"], "main is checked out"),
        ("git:hotfix:prompts/desk.md", ENDS["new"], "would lose commits"),
        (ENDS["old"], "git:hotfix:fix.md", "must name prompts/desk.md"),
    ]

    for old, new, said in refusals:
        done = project.cli("validate", project.runbook(STEPS, old=old, new=new))
        assert (done.code, said in done.err) == (2, True), done.err


@pytest.mark.parametrize("name", ["desk.md", "desk", "my prompts/desk.md"])
def test_a_file_is_shown_by_its_own_name_wherever_it_is(project, repository, name):
    commit = repository.commit({name: desk.V3})
    repository.git("tag", "v1.0")

    done = project.cli("validate", project.runbook(new=f"git:v1.0:{name}"))

    assert f"v1 to desk@{commit[:10]} " in done.out


def test_a_fault_in_a_file_names_it_once(project, repository):
    repository.commit({"desk.yaml": "promt: Hello."})

    done = project.cli("validate", project.runbook(new="git:main:desk.yaml"))

    assert "runbook.yaml:5: to: git:main:desk.yaml:1: unknown key" in done.err
