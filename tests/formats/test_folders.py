"""Tests exports that are folders: Langfuse's blob export, and the files that are passed over."""

import gzip
import json
import sys
from datetime import timedelta

import pytest

from migrator.formats.traces.read_traces import TraceReader
from tests.formats.exports import as_csv, expected, langfuse_tables, sessions_in
from tests.support import desk

FLEET = desk.fleet(2)
TABLES = langfuse_tables(FLEET)


def json_lines(rows):
    return "".join(json.dumps(row, default=str) + "\n" for row in rows)


WRITERS = {
    "jsonl": json_lines,
    "json": lambda rows: json.dumps(rows, default=str),
    "csv": as_csv,
    "csv.gz": lambda rows: gzip.compress(as_csv(rows).encode()),
}
LAYOUTS = (["traces", "observations"], ["observations_v2"], ["traces", "observations", "observations_v2"])


@pytest.mark.parametrize("folders", LAYOUTS, ids="+".join)
@pytest.mark.parametrize("suffix", WRITERS)
def test_a_blob_export_joins_across_overlapping_files(project, suffix, folders):
    for folder in [*folders, "scores"]:
        rows = TABLES[folder]
        for hour, window in enumerate([rows[1:], [], rows[:3]]):
            project.write(f"export/p/{folder}/2026-03-04T0{hour}-00-00.{suffix}", WRITERS[suffix](window))
    project.write("export/p/manifests/2026-03-04T00-00-00.json", '{"files": []}')
    reader = TraceReader()

    assert sessions_in(reader, project.folder / "export") == expected(FLEET)

    others, empty = sorted(reader.warnings, key=lambda warning: warning.endswith("empty"))
    assert f"scores/2026-03-04T02-00-00.{suffix}: passed over: Langfuse's scores and manifests" in others
    assert f"T01-00-00.{suffix}: passed over: empty" in empty
    trace = next(
        TraceReader().traces(sorted(project.folder.glob("export/p/*/*")))
    )  # as a shell would list them
    assert [tool["function"]["name"] for tool in trace.instructions.tools] == ["find_bike", "book_bike"]
    assert (trace.transcript.record["model"], trace.metadata) == ("m-1", {"tenant": "acme"})


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_the_latest_copy_of_an_observation_wins(project, names):
    rows = TABLES["observations_v2"]
    earlier = [
        row | {"output": "So f", "updated_at": row["updated_at"] - timedelta(seconds=1)} for row in rows
    ]
    project.write(f"export/{names[0]}.jsonl", json_lines(rows))
    project.write(f"export/{names[1]}.jsonl", json_lines(earlier))
    assert sessions_in(TraceReader(), project.folder / "export") == expected(FLEET)


def test_a_table_of_inputs_and_outputs_joins_by_its_session(project):
    rows = "ID,Timestamp,Session ID,Input,Output\nb,2026-03-05,s,Two?,Two.\na,2026-03-04,s,One?,One.\n"
    project.ok("import", project.write("t.csv", rows))
    assert [message["content"] for message in project.ok("show", "s")["messages"]] == [
        "One?",
        "One.",
        "Two?",
        "Two.",
    ]


def test_observations_without_their_trace_are_warned_of(project):
    imported = project.ok(
        "import", project.write("observations.jsonl", json_lines(TABLES["observations"][:1]))
    )
    assert "lacks its trace's row" in imported["warnings"][0]


def test_each_file_that_is_passed_over_is_named_with_the_reason(project):
    project.traces(FLEET, "export/a.jsonl")
    project.write("export/notes.md", "Not a trace.")
    project.write("export/.git/HEAD", "")
    project.write("export/prices.csv", "bike,price\n1,12\n")
    project.write("export/users.csv", "id,name,role\n1,Sam,admin\n")
    (project.folder / "export/latest").symlink_to(project.folder)

    imported = project.ok("import", "export")

    assert imported["sessions"] == 2
    assert [warning.partition(";")[0] for warning in imported["warnings"]] == [
        "export/.git: passed over: hidden",
        "export/latest: passed over: a link to a folder, a broken link or a special file",
        "export/notes.md: passed over: not .json, .jsonl, .ndjson, .csv, .tsv or .parquet",
        "export/prices.csv, export/users.csv: passed over: a table with no columns of messages or spans",
    ]
    assert "export/notes.md: passed over" in project.cli("compare", "export", "export", "--json").err


def test_many_files_are_counted_and_named_even_if_nothing_is_read(project):
    for number in range(300):
        project.write(f"export/{number:03}.log", "")
    done = project.cli("import", "export")
    assert (done.code, "export/019.log and 280 more: passed over" in done.err) == (2, True), done.err


def test_parquet_without_its_extra_says_how_to_install_it(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    project.write("export/part-0", b"PAR1")
    done = project.cli("import", "export")
    assert (done.code, 'pip install ".[parquet]"' in done.err) == (2, True), done.err
