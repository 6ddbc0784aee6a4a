"""Tests Parquet files that pyarrow writes: tables of messages, and the exports of Langfuse and LangSmith."""

import gzip

import pyarrow
import pyarrow.parquet
import pytest

from migrator.formats.traces.read_traces import TraceReader
from tests.formats.exports import expected, langfuse_tables, langsmith_runs, message_rows, sessions_in
from tests.support import desk

FLEET = desk.fleet(30)  # more rows than one batch
ROWS = [row for conversation in FLEET for row in message_rows(conversation)]
MAP = pyarrow.map_(pyarrow.string(), pyarrow.string())


def write(path, rows, **types):
    path.parent.mkdir(parents=True, exist_ok=True)
    columns = {name: pyarrow.array([row[name] for row in rows], types.get(name)) for name in rows[0]}
    pyarrow.parquet.write_table(pyarrow.table(columns), path)
    return path


def test_a_table_of_messages_is_ordered_by_its_typed_times(tmp_path):
    rows = [row | {"created_at": 10**18 + 1001 * number} for number, row in enumerate(ROWS)][::-1]
    zoned = pyarrow.timestamp("ns", "Europe/Lisbon")
    path = write(tmp_path / "no-suffix", rows, created_at=zoned, content=pyarrow.binary())
    assert sessions_in(TraceReader(), path) == expected(FLEET)


def test_nested_calls_and_ids_that_pandas_made_floats(tmp_path):
    rows = [
        {"chat": 7.0, "role": "user", "text": "NULL", "tool_calls": None},
        {"chat": 7.0, "role": "ai", "text": None, "tool_calls": [{"name": "book", "args": {"bike": 1}}]},
    ]
    assert sessions_in(TraceReader(), write(tmp_path / "t.parquet", rows)) == {
        "7": ("", [("user", "NULL", []), ("assistant", "", [("book", {"bike": 1})])])
    }


def test_a_column_may_be_in_the_folder_names(tmp_path):
    pyarrow.parquet.write_to_dataset(pyarrow.Table.from_pylist(ROWS), tmp_path, ["session_id", "role"])
    assert sessions_in(TraceReader(), tmp_path) == expected(FLEET)


@pytest.mark.parametrize("folders", [["traces", "observations"], ["observations_v2"]], ids="+".join)
def test_langfuses_blob_export(tmp_path, folders):
    tables = langfuse_tables(FLEET)
    for folder in [*folders, "scores"]:
        for hour, rows in enumerate([tables[folder][:40], tables[folder][35:]]):
            path = write(tmp_path / folder / f"{hour}.parquet", rows, metadata=MAP, tool_definitions=MAP)
        pyarrow.parquet.write_table(pyarrow.parquet.read_table(path).slice(0, 0), path.with_stem("empty"))
    reader = TraceReader()

    assert sessions_in(reader, tmp_path) == expected(FLEET)

    assert all("passed over" in warning for warning in reader.warnings)
    assert next(reader.traces([tmp_path])).metadata == {"tenant": "acme"}


def test_langsmiths_bulk_export(project):
    runs = list(langsmith_runs(FLEET))
    for export, day, rows in (("a", 4, runs[:51]), ("a", 5, runs[51:]), ("b", 5, runs[40:])):
        folder = (
            f"out/export_id={export}/tenant_id=workspace/session_id=project/runs/year=2026/month=3/day={day}"
        )
        write(project.folder / folder / "part-0.parquet", rows)
    write(project.folder / "out/prices.parquet", [{"bike": 1, "price": 12}])

    assert sessions_in(TraceReader(), project.folder / "out") == expected(FLEET)

    [warning] = project.ok("import", "out")["warnings"]
    assert warning.startswith("out/prices.parquet: passed over")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:-100], "damaged or cut short"),
        (lambda data: data[:4] + bytes(200) + data[204:], "damaged or cut short"),
        (lambda data: b"version 1\n", "not a Parquet file"),
        (gzip.compress, "read only from a plain file"),
    ],
)
def test_a_damaged_file_says_so_and_imports_nothing(project, damage, cause):
    path = write(project.folder / "t.parquet", ROWS)
    path.write_bytes(damage(path.read_bytes()))
    done = project.cli("import", "t.parquet")
    assert (done.code, cause in done.err) == (2, True), done.err
    assert not project.store.exists()


def test_a_bad_row_is_named_by_its_number(project):
    write(project.folder / "t.parquet", [*ROWS[:2], ROWS[2] | {"role": "Shopper"}])
    assert "t.parquet:3: the role `Shopper`" in project.cli("import", "t.parquet").err
