"""Tests how a runbook's `sessions` and a list in `from` are read."""

import json

import pytest

from migrator.api import Migrator
from migrator.core.errors import InputError
from migrator.core.migration import Migration
from tests.support import desk


def load(project, sessions="{}", **keys):
    path = project.folder / project.runbook(**keys)
    path.write_text(f"{path.read_text()}sessions: {sessions}\n")
    return Migrator(project.folder / "migrator.toml").load(path)


def test_values_are_compared_as_text(project):
    given = '{where: {a: [7, 1.5, "007", no, 2026-01-05]}, exclude: {vip: True}, ids: [007, 1.10, true, 007]}'
    sessions = load(project, given).runbook.sessions
    assert sessions.where == {"a": ["7", "1.5", "007", "no", "2026-01-05"]}
    assert sessions.exclude == {"vip": ["true"]}
    assert sessions.ids == ["007", "1.10", "true"]


@pytest.mark.parametrize("written", ["007", "1.10", "1e3", "0x1F", "1_000", "2026-01-05 10:00:00"])
def test_a_value_that_yaml_reads_as_another_is_refused(project, written):
    with pytest.raises(InputError, match=f"runbook.yaml:7: YAML reads {written} as "):
        load(project, "{exclude: {<<: {a: [VALUE]}}}".replace("VALUE", written))


@pytest.mark.parametrize(
    ("sessions", "message"),
    [
        ("{ids: []}", "at least one id"),
        ("{ids: }", "at least one id"),
        ("{ids: [[a]]}", "an id is text"),
        ("{ids: s-1}", "there is no file"),
        ("{where: {tenant: []}}", "at least one value"),
        ("{exclude: {vip: }}", "a value is text"),
        ("{exclude: }", "should contain keys and values"),
        ("{exclude: [vip]}", "should contain keys and values"),
        ("{where: {a b: 1}}", "a name has up to"),
        ("{exlude: {vip: true}}", "the nearest known key is `exclude`"),
    ],
)
def test_a_filter_that_is_empty_or_misshapen_is_refused(project, sessions, message):
    with pytest.raises(InputError, match=message):
        load(project, sessions)


@pytest.mark.parametrize(
    "content",
    [
        b"007\ns 2",
        "\ufeff007\r\ns 2\r\n".encode("utf-16-le"),
        b"# From support\n\n  007 \ns 2\n007\n",
        b'Session ID;\r"007";\r;\r"s 2";\r',
    ],
)
def test_a_file_of_ids_is_read_as_people_save_it(project, content):
    assert load(project, f"{{ids: {project.write('ids.csv', content)}}}").runbook.sessions.ids == [
        "007",
        "s 2",
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [("id\n\n", "lists no session ids"), ("s-1\ns-2,acme\n", "ids.txt:2: there should be one id")],
)
def test_a_file_of_ids_is_not_guessed_at(project, content, message):
    with pytest.raises(InputError, match=message):
        load(project, f"{{ids: {project.write('ids.txt', content)}}}")


def test_a_migration_is_stored_without_the_keys_that_it_does_not_use(project):
    stored = json.loads(load(project).model_dump_json(by_alias=True))
    assert (stored["runbook"]["from"], stored["runbook"]["sessions"]) == ("v1.md", {"active_within": None})
    assert "other_old" not in stored
    assert Migration.model_validate(stored).old_label == "v1"


@pytest.mark.parametrize(
    ("old", "message"),
    [
        (["v1.md", "v1.md"], "v1.md and v1.md contain the same"),
        (["v1.md", "v2.md"], "v2.md in `from` and `to` contain the same"),
        (["v1.md", "v0.md"], "there is no file"),
        ([], "at least 1 item"),
    ],
)
def test_each_file_in_from_is_checked(project, old, message):
    with pytest.raises(InputError, match=message):
        load(project, old=old)


def test_files_of_one_name_are_told_apart(project):
    old = [project.write("a/p.md", desk.V1), project.write("b/p.md", desk.V3)]
    assert load(project, old=old).old_label == "a/p.md or b/p.md"


def with_tools(project, name, *tools):
    return project.write(
        f"{name}.yaml", json.dumps({"prompt": f"Be {name}.", "tools": list(map(desk.tool, tools))})
    )


def test_a_rename_needs_its_tool_in_one_file_of_from_and_a_clash_in_none(project):
    keys = {"new": with_tools(project, "new", "hire"), "tools": {"rename": {"book": "hire"}}}
    without, with_it = with_tools(project, "a", "look"), with_tools(project, "b", "book")
    assert load(project, old=[without, with_it], **keys).new.renames
    with pytest.raises(InputError, match="`from` has no tool `book`"):
        load(project, old=[without, with_tools(project, "c")], **keys)
    with pytest.raises(InputError, match="another tool of `from`"):
        load(project, old=[with_it, with_tools(project, "d", "book", "hire")], **keys)


def test_an_empty_list_takes_away_the_tools_of_any_file_in_from(project):
    old = [with_tools(project, "a"), with_tools(project, "b", "book")]
    assert load(project, old=old, new=with_tools(project, "new")).new.no_tools
