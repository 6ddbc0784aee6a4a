"""Tests that a table of messages, however it was saved, reads as the clean one does or says why it cannot."""

import csv
import gzip
import json
import subprocess
import sys
from datetime import datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from migrator.core.errors import InputError
from migrator.formats.traces.read_traces import TraceReader
from migrator.formats.traces.tables.columns import TableOptions
from tests.formats.exports import as_csv, expected, message_rows, sessions_in
from tests.formats.shapes import gist
from tests.support import desk

AWKWARD = desk.conversation("7", desk.user('Grüße, "Sam"; a|b\tc'), desk.agent(" One.\n\nTwo, 5 €. "))
FLEET = [desk.hire(1), AWKWARD]
ROWS = [row for conversation in FLEET for row in message_rows(conversation)]
CLEAN = as_csv(ROWS)
HEADER, _, BODY = CLEAN.partition("\n")
CELLS = [list(row.values()) for row in ROWS]


@pytest.fixture
def read(tmp_path):
    """Reads files with the given contents, and keeps the warnings in `read.warnings`."""

    def read(*contents, skip_invalid=False, **options):
        paths = [tmp_path / f"t{number or ''}.csv" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        reader = TraceReader(skip_invalid=skip_invalid, tables=TableOptions(**options))
        sessions = sessions_in(reader, *paths)
        read.warnings = [warning.replace(f"{tmp_path}/", "") for warning in reader.warnings]
        return sessions

    return read


def texts(sessions):
    return {session_id: [text for _, text, _ in messages] for session_id, (_, messages) in sessions.items()}


def changed(column, change, rows=ROWS):
    return as_csv([row | {column: change(row[column])} for row in rows])


def newest_first(form):
    return changed("created_at", form, ROWS[::-1])


def padded(cell):
    return "" if cell is None else ' "' + str(cell).replace('"', '""') + '"'


ROLE_WORDS = {"user": " Customer", "assistant": "AI", "system": "SYSTEM", "tool": "Tool result"}
SAVED = {
    "clean": CLEAN,
    "semicolons": as_csv(ROWS, delimiter=";"),
    "tabs": as_csv(ROWS, delimiter="\t"),
    "pipes": as_csv(ROWS, delimiter="|"),
    "a sep= line": "sep=^\n" + as_csv(ROWS, delimiter="^"),
    "every cell quoted": as_csv(ROWS, quoting=csv.QUOTE_ALL),
    "spaces after separators": "\n".join(",".join(map(padded, row)) for row in [ROWS[0], *CELLS]),
    "Excel's UTF-8": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "Excel's Unicode text": as_csv(ROWS, delimiter="\t").encode("utf-16"),
    "old line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip("\n"),
    "gzip": gzip.compress(CLEAN.encode()),
    "names as words": "Session ID ,CREATED AT,Role,Content,toolCalls,Tool-Call-Id\n" + BODY,
    "other names": "conversation,timestamp,speaker,text,function_call,call_id\n" + BODY,
    "columns reversed": as_csv([dict(reversed(row.items())) for row in ROWS]),
    "a title and notes": '[Export] of "chats\n\nType,Message\nDate,2026-03-04,,,,\n,,,,,\n' + CLEAN,
    "a row of group names": "Chat,,Message,,Tool,\n" + CLEAN,
    "empty rows": as_csv([list(ROWS[0]), [], *CELLS[:2], ["  "], [""] * 6, *CELLS[2:], [""] * 6, []]),
    "files joined": as_csv(ROWS[:3]).encode("utf-8-sig") + as_csv(ROWS[3:]).encode("utf-8-sig"),
    "empty columns at the end": as_csv([[*row, "", ""] for row in [ROWS[0], *CELLS]]),
    "a separator after each row": as_csv([list(ROWS[0]), *([*row, ""] for row in CELLS)]),
    "pandas' row numbers": as_csv([{"": number, **row} for number, row in enumerate(ROWS[::-1])]),
    "another column": as_csv([{**row, "latency": number} for number, row in enumerate(ROWS)]),
    "NULL": as_csv([{key: cell or "NULL" for key, cell in row.items()} for row in ROWS]),
    "\\N": as_csv([{key: cell or "\\N" for key, cell in row.items()} for row in ROWS]),
    "empty lists": changed("tool_calls", lambda calls: calls or "[]"),
    "PostgreSQL's empty arrays": changed("tool_calls", lambda calls: calls or "{}"),
    "psql's count of rows": as_csv(ROWS, delimiter="|") + f"({len(ROWS)} rows)\n",
    "role words": changed("role", ROLE_WORDS.get),
    "sessions interleaved": as_csv(sorted(ROWS, key=lambda row: row["created_at"])),
    "newest first": as_csv(ROWS[::-1]),
    "day first": newest_first(lambda time: f"{time:%d.%m.%Y %H:%M:%S}"),
    "month first": newest_first(lambda time: f"{time:%m/%d/%y %I:%M:%S %p}"),
    "month names": newest_first(lambda time: f"{time:%d %b %Y, %H:%M:%S} UTC"),
    "epoch milliseconds": newest_first(lambda time: 999_999_997_000 + time.second * 1000),
    "a spreadsheet's days": newest_first(lambda time: f"46085,{time.second:05}"),
    "time zones": newest_first(lambda time: f"{time - timedelta(hours=time.second)}-{time.second:02}:00"),
    "date and time apart": as_csv(
        [{"date": "2026-03-04", **row, "created_at": row["created_at"].time()} for row in ROWS[::-1]]
    ),
    "an index past 9": as_csv(
        [{"seq": f"{8 + row['created_at'].second}.0", **row, "created_at": "?"} for row in ROWS[::-1]]
    ),
    "ties that an id breaks": as_csv(
        [{"id": 98 + number, **row, "created_at": "2026-03-04"} for number, row in enumerate(ROWS)][::-1]
    ),
    "ties, oldest first": changed("created_at", lambda time: time.date()),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_each_reads_as_the_clean_file_does(read, content):
    assert read(content) == expected(FLEET)
    assert read.warnings == []


HEAD = "session,role,text\n"
TIMED = "session,time,role,text\n"
REFUSED = {
    "t.csv:3: the role `Shopper` is not a known one": HEAD + "s,user,a\ns,Shopper,b",
    "t.csv:4: this row has 4 cells": HEAD + 's,user,"a\nb"\ns,bot,Yes, it is',
    "t.csv:3: this row has 1 cell": HEAD + "s,user,a\nb\ns,bot,c",
    "t.csv:3: this row has 5 cells, and the one on line 2 has 4": "chat,role,text,plan\ns,user,a,\ns,bot,Yes, sir,",
    "t.csv:2: a quote in this row is not closed": HEAD + 's,user,"a\ns,bot,b\n',
    "t.csv:3: a quote in this row is not closed": HEAD + 's,user,a\ns,bot,"b\ns,user,"c"\n',
    "t.csv:3: this row has no session id": HEAD + "s,user,a\n,bot,b",
    "t.csv:3: this row has no role": HEAD + "s,user,a\nTotal,,1",
    "id `1.23E+15` has been formatted as a number": HEAD + "1.23E+15,user,a",
    "id `1,001` has been formatted": HEAD + '"1,001",user,a',
    "id `12.0` has been formatted": HEAD + "12.0,user,a\n13.0,user,a",
    "id `13.0` has been formatted": HEAD + "13,user,a\n13.0,bot,a",
    "may have the day or the month first": TIMED + "s,01/02/2026,user,a\ns,02/01/2026,bot,b",
    "t.csv:2: the time `00:05.1` is not a whole date": TIMED + "s,00:05.1,user,a\ns,00:07.2,bot,b",
    "the time `1.77E+12`": TIMED + "s,1.77E+12,user,a\ns,1.77E+12,bot,b",
    "t.csv:3: the time `46085` is not written like": TIMED + "s,2026-03-04,user,a\ns,46085,bot,b",
    "t.csv:3: this row has no time": TIMED + "s,9,user,a\ns,,bot,b\ns,1,user,c",
    "their order is unknown": TIMED + "s,2,bot,a\ns,1,user,b\ns,1,user,c",
    "the index `1.000` is not a plain whole number": "chat,seq,role,text\ns,999,user,a\ns,1.000,bot,b",
    "t.csv:4: this user message has the same session and index": "chat,seq,role,text\ns,1,user,a\ns,2,bot,b\ns,1,user,c",
    "opposite orders": "index,chat,time,role,text\n0,s,2,bot,b\n1,s,1,user,a",
    "`chat_id` and `thread_id` could each be the session": "chat_id,thread_id,role,text\na,b,user,c",
    "`text` and `Text` could each be the content": "chat,role,text,Text\na,user,b,c",
    "no session column among: Vorgang, role, text": "Vorgang,role,text\n1,user,a",
    "no content column among: chat, role, Inhalt": "chat,role,Inhalt\n1,user,a",
    "t.csv:2: there is no role column": "chat,Wer,text\n1,user,a",
    "none of the first 50 lines names a column": "s,user,a\ns,bot,b",
    "t.csv:2: the tool calls are not JSON": "chat,role,text,tool_calls\ns,bot,,[{'name': 'find'}]",
    "t.csv:2: a tool call in this row has no name": "chat,role,text,arguments\ns,bot,,{}",
    "a user message cannot make a tool call": "chat,role,text,arguments\ns,user,a,{}",
    "a tool's result and no call": "chat,role,text,result\ns,bot,a,solved",
    "t.csv:10: this is not UTF-8": CLEAN.encode("cp1252"),
    "save the sheet as CSV": b"PK\x03\x04",
    "no conversations in this file": HEAD,
}


@pytest.mark.parametrize(("cause", "content"), REFUSED.items(), ids=REFUSED)
def test_what_is_ambiguous_or_broken_names_the_cause(read, cause, content):
    with pytest.raises(InputError) as raised:
        read(content)
    assert cause in str(raised.value)


def two_turns(first, second):
    return TIMED + f"s,{first}:00,user,a\ns,{first}:09,bot,b\ns,{second}:00,user,c\ns,{second}:09,bot,d"


WARNED = {
    "t.csv:3: the text is NULL": HEAD + "s,user,a\ns,bot,NULL",
    "t.csv:2: the text is a spreadsheet's error": HEAD + "s,user,#NAME?",
    "t.csv:2: a cell has 32,767 characters": HEAD + "s,user," + "a" * 32_767,
    "t.csv:2: the text contains \\n": "chat\trole\ttext\ns\tuser\ta\\nb",
    "t.csv:3: the text contains \\n": "chat\trole\ttext\ns\tuser\ta\ns\tbot\tC:\\\\temp",
    "t.csv:2: the text contains \\n, ": 'chat\trole\ttext\ns\tuser\t{"a": "x\\\\ny"}',
    "t.csv:2: the text contains \\n, \\\\": HEAD + 's,user,"a\\\nb"',
    "t.csv:2: the text has a line like a row": HEAD + 's,user,"a\ns,bot,b"',
    "t.csv:2: every text of this session is JSON": HEAD + 's,user,"""a"""\ns,bot,"{""text"": ""b""}"',
    "t.csv:2: this session was sorted by a clock": two_turns("2026-10-25 02:59", "2026-10-25 02:01"),
    "t.csv:2: this session was sorted by a clock that": two_turns("2026-03-04 12:59", "2026-03-04 01:00"),
    "t.csv:2: this session's ids give a likelier order": "id," + TIMED + "9,s,2,user,a\n10,s,1,bot,b",
    "t.csv:2: a reply shares its time or turn": TIMED + "s,1,bot,b\ns,1,user,a\ns,2,user,c\ns,2,bot,d",
    "t.csv:2: this session has all its replies before": HEAD + "s,bot,b\ns,bot,d\ns,user,a\ns,user,c",
    "t.csv:2: the column `type` was not read": "chat,role,text,type\ns,user,a,text\ns,bot,{},tool_call",
    "t.csv:2: the column `parent_id` was not read": "chat,role,text,parent_id\ns,user,a,\ns,bot,b,1\ns,bot,c,1\ns,user,d,3",
    "t.csv:2: the column `is_deleted` was not read": "chat,role,text,is_deleted\ns,user,a,f\ns,bot,b,t",
    "t.csv:2: the column `response` was not read": "chat,role,text,response\ns,user,a,b",
    "t.csv:2: the column `user_id` was not read": "chat,role,text,user_id\ns,user,a,1\ns,user,b,2",
    "t.csv:2: this user message has no text": HEAD + "s,user,",
    "t.csv:2: this session may be newest first": HEAD + "s,bot,b\ns,user,a",
    "t.csv:2: the column `tool_payload` was not read": "chat,role,text,tool_payload\ns,user,a,\ns,bot,b,{}",
    "t.csv:2: the column `plan` is not an attribute": "chat,role,text,plan\ns,user,a,Pro\ns,bot,b,pro\ns,user,c,pro",
}


@pytest.mark.parametrize(("warning", "content"), WARNED.items(), ids=WARNED)
def test_what_may_not_be_as_it_was_said_is_warned_of(read, warning, content):
    read(content)
    assert [found[: len(warning)] for found in read.warnings] == [warning]


def test_text_is_kept_as_it_is(read):
    said = ["None", "N/A", '[{"type": "bike"}]', "e\u0301\u00a0\0", "x" * 300_000, "=1+1"]
    assert texts(read(as_csv([{"chat": "007", "role": "user", "text": text} for text in said]))) == {
        "007": said
    }


def test_another_date_in_the_file_says_whether_the_day_comes_first(read):
    unclear = TIMED + "s,02/03/2026,user,a\ns,03/01/2026,user,b\n"
    assert texts(read(unclear + "t,01/31/2026,user,c"))["s"] == ["a", "b"]
    assert texts(read(unclear + "t,31/01/2026,user,c"))["s"] == ["b", "a"]


@pytest.mark.parametrize(
    "days", [("26/01/31", "26/02/01"), ("25.12.31", "26.01.01"), ("26-02-28", "26-03-01")]
)
def test_a_short_year_may_come_first_or_last(read, days):
    year_last = [day[6:] + day[2:6] + day[:2] for day in days]
    assert texts(read(two_turns(*(f"{day} 10:00" for day in year_last)))) == {"s": list("abcd")}
    assert read.warnings == []
    assert texts(read(two_turns(*(f"{day} 10:00" for day in days)))) == {"s": list("abcd")}
    assert "read with the year first" in read.warnings[0]


def test_a_short_year_that_could_be_at_either_end_is_refused(read):
    with pytest.raises(InputError, match="or the year"):
        read(two_turns("26/12/25 10:00", "26/01/26 10:00"))


def test_backslashes_that_are_no_escapes_get_no_warning(read):
    said = ["C:\\new\\Users", '{"a": "x\\ny"}', "Type \\n\nto go on."]
    rows = [{"chat": "s", "role": "user", "text": text} for text in said]
    assert (texts(read(as_csv(rows, delimiter="\t"))), read.warnings) == ({"s": said}, [])


def test_ties_in_a_newest_first_file_are_ordered_by_role_with_a_warning(read):
    rows = "s,2,bot,d\ns,2,user,c\ns,1,bot,b\ns,1,user,a\nt,1,bot,f\nt,1,user,e"
    assert texts(read(TIMED + rows)) == {"s": ["a", "b", "c", "d"], "t": ["e", "f"]}
    assert "their roles gave the order" in read.warnings[0]


def test_overlapping_exports_double_nothing(read):
    assert read(as_csv(ROWS[3:]), as_csv(ROWS[:5]), CLEAN) == expected(FLEET)
    said_twice = TIMED + "s,1,user,yes\ns,1,user,yes"
    assert texts(read(said_twice, said_twice)) == {"s": ["yes", "yes"]}


def test_a_copy_is_known_by_its_times_however_they_are_written_or_else_warned_of(read):
    assert read(CLEAN, changed("created_at", lambda time: f"{time.isoformat()}.000Z")) == expected(FLEET)
    read(changed("created_at", lambda time: time.date()), CLEAN)
    assert "so it is in its session twice" in read.warnings[0]


def test_equal_rows_of_one_file_are_one_message_only_if_their_id_is_a_messages(read):
    rows = "chat,id,role,text\ns,1,user,yes\ns,{},bot,Sure?\ns,1,user,yes"
    assert texts(read(rows.format(2))) == {"s": ["yes", "Sure?"]}
    assert texts(read(rows.format(1))) == {"s": ["yes", "Sure?", "yes"]}


def test_files_with_no_order_must_agree_on_a_session(read):
    assert texts(read(HEAD + "s,user,a", HEAD + "s,user,a\ns,bot,b")) == {"s": ["a", "b"]}
    with pytest.raises(InputError, match="session s is already on"):
        read(HEAD + "s,user,a", HEAD + "s,user,b")


CALL = '"{""bike"": 1}"'
TOOL_LAYOUTS = {
    "a row for the call and one for its result": f"tool,args\ns,bot,,book,{CALL}\ns,tool,booked,book,\ns,bot,Done.,,",
    "the result beside the call": f"tool,args,result\ns,bot,,book,{CALL},booked\ns,bot,Done.,,,",
    "the whole reply in one row": f"tool,args,result\ns,bot,Done.,book,{CALL},booked",
    "one row of the tool's": f"name,tool_input\ns,tool,booked,book,{CALL}\ns,bot,Done.,Sam,",
    "roles for calls": f"tool_name\ns,tool_call,{CALL},book\ns,tool_result,booked,\ns,bot,Done.,",
    "a list with results": "tool_calls\n"
    + as_csv([["s", "bot", "Done.", [{"name": "book", "args": {"bike": 1}, "result": "booked"}]]]),
}


@pytest.mark.parametrize("layout", TOOL_LAYOUTS.values(), ids=TOOL_LAYOUTS)
def test_tool_calls_are_read_from_their_columns(read, layout):
    names, _, rows = layout.partition("\n")
    question = "s,user,Book." + "," * len(names.split(","))
    said = [desk.user("Book."), desk.calls("book", bike=1), desk.result("booked"), desk.agent("Done.")]
    assert read(f"chat,role,text,{names}\n{question}\n{rows}") == {"s": ("", gist(said))}
    assert read.warnings == []


def test_parallel_calls_are_one_reply_and_get_their_own_results(project):
    rows = "s,user,Go.,\ns,bot,,find\ns,bot,,book\ns,tool,booked,book\ns,tool,found,find\ns,bot,Done.,"
    assert project.ok("import", project.write("t.csv", "chat,role,text,tool\n" + rows))["tool_calls"] == 2
    _, reply, *results, _ = project.ok("show", "s")["messages"]
    names = {call["id"]: call["function"]["name"] for call in reply["tool_calls"]}
    assert {names[one["tool_call_id"]]: one["content"] for one in results} == {
        "book": "booked",
        "find": "found",
    }


def test_a_cell_may_be_a_whole_message_or_its_parts(read):
    stored = [{"id": 1, "session_id": "s", "message": {"type": "human", "data": {"content": "a"}}}]
    assert texts(read(as_csv(stored))) == {"s": ["a"]}
    assert texts(read(as_csv([{"chat": "s", "role": "user", "text": [{"type": "text", "text": "a"}]}]))) == {
        "s": ["a"]
    }


def test_a_file_with_only_roles_and_text_is_one_conversation(read):
    assert list(texts(read("role,text\nuser,a\nbot,b")).values()) == [["a", "b"]]


def test_ids_that_only_look_like_numbers_are_kept(read):
    assert list(read(HEAD + "12.0,user,a\n12.1,user,a\n1e5,user,a")) == ["12.0", "12.1", "1e5"]


@pytest.mark.parametrize("bad", ["s,Shopper,b", "s,bot,Yes, it is", "the rest of a", ",bot,b"])
def test_skip_invalid_leaves_out_the_whole_session_of_a_bad_row(read, bad):
    assert list(read(HEAD + f"s,user,a\n{bad}\nt,user,c\ns,user,d", skip_invalid=True)) == ["t"]
    assert [warning.split(": ")[0] for warning in read.warnings] == ["skipped t.csv:3", "skipped t.csv:2"]


def test_a_bad_last_row_imports_nothing(project):
    done = project.cli("import", project.write("t.csv", CLEAN + "7,2026-03-05,Shopper,a,,"))
    assert (done.code, "--role Shopper=user" in done.err) == (2, True)
    assert not project.store.exists()


def test_columns_give_the_prompt_the_tools_and_attributes(project):
    session = {
        "chat": "s",
        "System prompt": desk.V1,
        "tools": desk.TOOLS,
        "Tenant ID": "acme",
        "metadata": {"vip": True},
    }
    rows = [
        session | {"role": "user", "text": "a", "ms": None},
        session | {"role": "bot", "text": "b", "ms": 9},
    ]
    project.ok("import", project.write("t.csv", as_csv(rows)))
    shown = project.ok("show", "s")
    assert (shown["instructions"]["prompt"], shown["instructions"]["tools"]) == (desk.V1, desk.TOOLS)
    assert shown["attributes"] == {"tenant_id": "acme", "vip": "true"}


def test_options_name_the_columns_roles_separator_and_encoding_in_each_command(project):
    name = project.write(
        "t.txt", "Vorgang~Wer~Inhalt~time\n7~Kunde~Grüße~früh\n7~Bot~Noted.~spät\n".encode("cp1252")
    )
    options = ["--separator", "~", "--encoding", "cp1252", "--role", "Kunde=user"]
    for column in ("session=vorgang", "role=Wer", "content=Inhalt", "time="):
        options += ["--column", column]

    assert project.ok("import", name, *options)["added"] == 1
    assert project.ok("show", "7")["messages"] == [desk.user("Grüße"), desk.agent("Noted.")]
    for command in (["compare", name, name], ["replay", name, "--to", "v2.md"]):
        assert [report["verdict"] for report in project.ok(*command, *options)] == ["pass"]


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--column", "colour=a", "The fields are: session, role"),
        ("--column", "session=Ticket", "there is no column `Ticket`"),
        ("--role", "Kunde=boss", "The roles are: system, user"),
        ("--separator", "::", "give one character"),
        ("--encoding", "hex", "not a known encoding"),
        ("--encoding", "ascii", "--encoding cp1252"),
    ],
)
def test_a_wrong_option_says_why(project, option, value, cause):
    done = project.cli("import", project.write("t.csv", CLEAN), option, value)
    assert (done.code, cause in done.err) == (2, True), done.err


def test_stdin(project):
    command = [sys.executable, "-m", "migrator", "import", "-", "--json"]
    done = subprocess.run(command, cwd=project.folder, input=CLEAN.encode(), capture_output=True)
    assert json.loads(done.stdout)["added"] == 2


TEXTS = st.text("ab ,;|\t\"'\\\né€😀{}", max_size=12).map(lambda text: f"{text}.")
TIME_FORMS = ("%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%Y/%m/%d %H:%M:%S")


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    sessions=st.lists(st.lists(TEXTS, min_size=1, max_size=5), min_size=1, max_size=3),
    gap=st.sampled_from([timedelta(seconds=1), timedelta(hours=7), timedelta(days=9), timedelta(days=30)]),
    form=st.sampled_from(TIME_FORMS),
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    random=st.randoms(use_true_random=False),
)
def test_any_shuffled_export_is_read_rightly_or_called_ambiguous(
    tmp_path_factory, sessions, gap, form, delimiter, quoting, encoding, random
):
    names = ["Chat ID", "sent_at", "SENDER", "body"]
    rows = [
        [f"s{number}", (datetime(2026, 1, 3) + at * gap).strftime(form), ("human", "ai")[at % 2], text]
        for number, said in enumerate(sessions)
        for at, text in enumerate(said)
    ]
    rows += [[], names]
    random.shuffle(rows)
    order = random.sample(range(4), 4)
    reordered = [[row[position] for position in order if row] for row in [names, *rows]]
    path = tmp_path_factory.getbasetemp() / "shuffled.csv"
    path.write_bytes(as_csv(reordered, delimiter=delimiter, quoting=quoting).encode(encoding))
    try:
        found = texts(sessions_in(TraceReader(), path))
    except InputError as error:
        found = str(error)
    if form.startswith("%Y") or "the day or the month first" not in found:
        assert found == {f"s{number}": said for number, said in enumerate(sessions)}
