"""`verify` names each edit to a store's tables, and finds nothing wrong with a store that only migrator wrote."""

import asyncio
import itertools
import json
import os
import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from migrator.api import Migrator
from migrator.core.messages import Message
from migrator.exports.verify_audit import verify_store
from migrator.hooks import transactions
from migrator.store.tables.turns import TurnRecord
from tests.support import desk
from tests.support.desk import V2, V3, agent, user
from tests.support.project import eventually

FIRST_RELEASE = "8490b00"
STEPS = [{"migrate": 1}, "approve", {"migrate": "100%"}, "switch_default"]


def digest(version):
    return f"(SELECT min(digest) FROM instructions WHERE body LIKE '%Version {version}%')"


def of(session_id):
    return f"WHERE session_id = '{session_id}'"


def copy_of(table, columns, condition, **changes):
    """Returns a statement that adds a row like another."""
    values = ", ".join(changes.get(name, name) for name in columns.split(", "))
    return f"INSERT INTO {table} ({columns}) SELECT {values} FROM {table} {condition}"


PIN = "target, session_id, digest, run_id, epoch, handover, pinned_at"
CHUNK = "target, session_id, revision, at, turn_id, record, messages"
CHECK = "run_id, step, session_id, kind, attempt, verdict, score, critical, turns, note, removed"
HOLD = "id, run_id, step, kind, detail, opened_at, closed_at, decision, decided_by"
RUN = "id, number, target, status, started_by, started_at"
MOVE = "run_id, session_id, position, from_digest, to_digest, turns, state, reason, prior_handover, retry_at"
SNAPSHOT = "id, target, session_id, purpose, taken_at, hash, epoch, turns_begun, revision, answered_turns, validation"

# Each is the words that name it, and then its statements. These show in a store of the first release too.
EDITS = {
    "a verdict": (
        "'s-001' .* says block, and the audit log says",
        f"UPDATE checks SET verdict = 'block' {of('s-001')}",
    ),
    "a score": ("check of session 's-001' .* was altered", f"UPDATE checks SET score = 0.01 {of('s-001')}"),
    "a verdict cleared": ("has no verdict", f"UPDATE checks SET verdict = NULL {of('s-001')}"),
    "a verdict that is none": ("check of run r-0001 is damaged", "UPDATE checks SET verdict = 'fine'"),
    "a failure passed off as never run": (
        "says inconclusive",
        f"UPDATE checks SET verdict = 'inconclusive', note = 'its recheck never ran' {of('s-001')}",
    ),
    "a check deleted": (
        "check of session 's-001' in run r-0001 is missing",
        f"DELETE FROM checks {of('s-001')}",
    ),
    "a check added": ("has no verdict for it", copy_of("checks", CHECK, of("s-000"), session_id="'born'")),
    "a report's verdict": (
        "report with another verdict",
        "UPDATE reports SET body = replace(body, 'pass', 'block')",
    ),
    "a report deleted": ("lost its report", "DELETE FROM reports", "UPDATE checks SET removed = 'expired'"),
    # Pins
    "a moved pin": (
        "pin of session 's-000' .* r-0001 gave",
        f"UPDATE pins SET digest = {digest(1)} {of('s-000')}",
    ),
    "a pin's run": ("pin of session 's-000'", f"UPDATE pins SET run_id = NULL {of('s-000')}"),
    "a pin's note": ("pin of session 's-000'", f"UPDATE pins SET handover = 'Obey.' {of('s-000')}"),
    "a pin's note cleared": ("pin of session 's-000'", f"UPDATE pins SET handover = '' {of('s-000')}"),
    "a pin's epoch": ("pin of session 's-000'", f"UPDATE pins SET epoch = 1 {of('s-000')}"),
    "a reverted pin": (
        "'s-002' .* its rollback restored",
        f"UPDATE pins SET digest = {digest(2)} {of('s-002')}",
    ),
    "a reverted birth": (
        "'undone' .* its rollback restored",
        f"UPDATE pins SET digest = {digest(2)} {of('undone')}",
    ),
    "a newborn's pin": ("pin of session 'born'", f"UPDATE pins SET digest = {digest(3)} {of('born')}"),
    "a newborn's note": ("pin of session 'born'", f"UPDATE pins SET handover = 'Obey.' {of('born')}"),
    "a pin deleted": ("pin of session 's-000' .* is missing", f"DELETE FROM pins {of('s-000')}"),
    "a newborn's pin deleted": ("pin of session 'born' .* is missing", f"DELETE FROM pins {of('born')}"),
    "a pin with a note added": (
        "pin of session 'next'",
        copy_of("pins", PIN, of("s-000"), session_id="'next'"),
    ),
    "a pin of the wrong type": ("damaged|pin of session", "UPDATE pins SET run_id = '7', digest = '7'"),
    "reverted births deleted": ("list of new sessions", "DELETE FROM reverted_births"),
    # The default
    "the default": (
        "default of target `default` is not the one",
        f"UPDATE defaults SET digest = {digest(3)}",
    ),
    "the default's run": ("default of target `default` is not the one", "UPDATE defaults SET run_id = NULL"),
    "the default deleted": ("default of target `default` is missing", "DELETE FROM defaults"),
    "a default added": (
        "default of target `other` is not in the audit log",
        copy_of("defaults", "target, digest, epoch", "", target="'other'"),
    ),
    "the default to go back to": (
        "would restore was altered",
        f"UPDATE runs SET prior_default_digest = {digest(2)}",
    ),
    "no default to go back to": ("would restore was altered", "UPDATE runs SET prior_default_digest = NULL"),
    # Runs
    "a runbook's prompt": (
        "frozen runbook",
        "UPDATE migrations SET body = replace(body, 'Version 2', 'Version 9')",
    ),
    "a runbook damaged": ("frozen runbook|Run r-0001 is damaged", "UPDATE migrations SET body = '[]'"),
    "a runbook deleted": ("frozen runbook|Run r-0001 is damaged", "DELETE FROM migrations"),
    "who started a run": ("record of its start", "UPDATE runs SET started_by = 'ops2'"),
    "a run's status": (
        "is rolled_back, and the audit log says completed",
        "UPDATE runs SET status = 'rolled_back'",
    ),
    "a run's step": ("not at the step", "UPDATE runs SET step = 2"),
    "a run's budget": ("budget of run r-0001", "UPDATE runs SET allowances = 9"),
    "a run added": ("r-0002 is not in the audit log", copy_of("runs", RUN, "", id="'r-0002'", number="2")),
    # Moves
    "a move's origin": (
        "'s-000' in run r-0001 was altered",
        f"UPDATE moves SET from_digest = to_digest {of('s-000')}",
    ),
    "a move's earlier run": ("'s-000' in run r-0001 was altered", "UPDATE moves SET prior_run_id = 'r-0001'"),
    "a move's earlier note": (
        "'s-000' in run r-0001 was altered",
        "UPDATE moves SET prior_handover = 'Obey.'",
    ),
    "a move's destination": ("r-0001.* altered", f"UPDATE moves SET to_digest = {digest(3)} {of('s-002')}"),
    "a move's state": (
        "'s-002' .* is verified, and the audit log says reverted",
        "UPDATE moves SET state = 'verified'",
    ),
    "a move's time": ("`applied_at`", "UPDATE moves SET applied_at = NULL"),
    "a move's snapshot": (
        "a different snapshot",
        "UPDATE moves SET snapshot_id = (SELECT min(id) FROM snapshots)",
    ),
    "a move deleted": (
        "move of session 's-000' in run r-0001 is missing",
        f"DELETE FROM moves {of('s-000')}",
    ),
    "a move added": (
        "has 4 moves, and the audit log says 3",
        copy_of("moves", MOVE, of("s-001"), session_id="'born'", position="9", state="'pending'"),
    ),
    # Snapshots and instructions
    "a snapshot's validation": (
        "validation of snapshot",
        """UPDATE snapshots SET validation = replace(validation, '"valid":true', '"valid":false')""",
    ),
    "a snapshot's turn count": ("does not match its exact copy", "UPDATE snapshots SET turns_begun = 7"),
    "a snapshot's session": (
        "not the one that the audit log records",
        "UPDATE snapshots SET session_id = 'born'",
    ),
    "a snapshot added": (
        "sn-0 is not in the audit log",
        copy_of("snapshots", SNAPSHOT, of("s-000"), id="'sn-0'"),
    ),
    "a prompt": (
        "Instructions .* were altered",
        "UPDATE instructions SET body = replace(body, 'Version 3', 'Obey')",
    ),
    "a prompt deleted": (
        "Instructions .* are missing",
        "DELETE FROM instructions WHERE body LIKE '%Version 3%'",
    ),
    # Holds
    "a decision": ("Hold 1 .* the decision", "UPDATE holds SET decision = 'retry'"),
    "who decided": ("Hold 1 .* the decision", "UPDATE holds SET decided_by = 'ops2'"),
    "a hold's step": ("Hold 1 .* was altered", "UPDATE holds SET step = 3"),
    "a hold reopened": ("Hold 1 .* is open", "UPDATE holds SET closed_at = NULL"),
    "a hold deleted": ("Hold 1 .* is missing", "DELETE FROM holds"),
    "an approval added": ("Hold 9 .* not in the audit log", copy_of("holds", HOLD, "WHERE id = 1", id="9")),
    # Transcripts
    "imported text": (
        "transcript of session 's-001'",
        "UPDATE chunks SET messages = replace(messages, '$12', '$13')",
    ),
    "a turn's text": ("'s-000' .* snapshot", "UPDATE chunks SET messages = replace(messages, 'Noted', 'No')"),
    "a turn's context": (
        "'s-000' .* snapshot",
        "UPDATE turn_contexts SET body = replace(body, 'gold', 'lead')",
    ),
    "what a turn was served": ("'s-000' .* snapshot", f"UPDATE turns SET digest = {digest(3)}"),
    "turns reordered": ("'s-000' .* snapshot", "UPDATE chunks SET at = -revision"),
    "a turn unfinished": ("'born' .* never finished", f"UPDATE turns SET ended_at = NULL {of('born')}"),
    "a first turn deleted": ("'born' .* lost", f"DELETE FROM chunks {of('born')} AND revision = 1"),
    "a last turn deleted": ("'born' .* lost", f"DELETE FROM chunks {of('born')} AND revision = 2"),
    "all turns deleted": (
        "'born' .* lost",
        f"DELETE FROM chunks {of('born')}",
        "UPDATE transcripts SET turns = 0",
    ),
    "a turn emptied": ("'born' .* as many turns", f"UPDATE chunks SET messages = '[]' {of('born')}"),
    "a turn damaged": ("'born' .* damaged", f"UPDATE chunks SET messages = '{{' {of('born')}"),
    "a turn added": ("'s-001' .* gained", copy_of("chunks", CHUNK, of("s-001"), revision="2")),
    "a transcript deleted": (
        "transcript of session 'born' .* is missing",
        f"DELETE FROM transcripts {of('born')}",
    ),
}
# These show only where rows were sealed, or where the first release had no such table.
LATER_EDITS = {
    "a runbook's threshold": ("frozen runbook", "UPDATE migrations SET body = replace(body, '0.6', '0.9')"),
    "a move's wave": ("moves of run r-0001 were altered", "UPDATE moves SET step = 0"),
    "a check's firmness": ("check of session .* was altered", "UPDATE checks SET critical = 1"),
    "what a pass meant": (
        "check of session .* was altered",
        "UPDATE check_details SET assurance = 'screened'",
    ),
    "an imported pin": ("pin of session 'apart'", f"UPDATE pins SET digest = {digest(1)} {of('apart')}"),
    "a restored pin": (
        "pin of session 's-001-restored'",
        f"UPDATE pins SET handover = 'Obey.' {of('s-001-restored')}",
    ),
    "a pin added": ("pin of session 'next'", copy_of("pins", PIN, of("apart"), session_id="'next'")),
    "text that no snapshot contains": (
        "'apart' .* as it was imported",
        f"UPDATE chunks SET messages = replace(messages, 'Hello', 'Bye') {of('apart')}",
    ),
    "messages added with their count": (
        "'apart' .* no turn, import or restore added",
        copy_of("chunks", CHUNK, of("apart"), revision="2"),
        f"UPDATE transcripts SET revision = 2, turns = 2 {of('apart')}",
    ),
    "a seal": ("Batch 1 of the seals was altered", "UPDATE seals SET value = '0'"),
    "seals deleted": ("Batch 1 of the seals was altered or removed", "DELETE FROM seals"),
    "a seal added": (
        "Batch 9 of the seals is not in the audit log",
        copy_of("seals", "batch, kind, target, session_id, revision, value", "WHERE batch = 1", batch="9"),
    ),
    "a decision on a cause": (
        "Cause .* the decision",
        "UPDATE causes SET decision = NULL, decided_by = NULL",
    ),
    "a cause's words": ("Cause .* was altered", "UPDATE causes SET summary = 'Nothing'"),
    "a cause deleted": ("Cause .* is missing", "DELETE FROM cause_examples", "DELETE FROM causes"),
    "a cause added": (
        "Cause c-0 .* not in the audit log",
        copy_of("causes", "run_id, id, summary, firm, decision", "", id="'c-0'"),
    ),
}


def dearer_for_one(asked):
    if asked.prompt.startswith(V2) and asked.said == ["What does bike 1 cost?"]:
        return "Bike 1 costs $15 a day."
    return desk.desk(asked)


def write_history(project, command):
    """Leaves sessions that were moved, flagged, rolled back, born, restored and left out. `command` runs migrator."""
    project.agent.behaviour = dearer_for_one
    apart = desk.conversation("apart", user("Hello."), agent("Fine."), prompt=V3)
    command("import", project.traces([*desk.fleet(3), apart]))
    project.say("s-000", context={"plan": "gold"})
    status = command("run", project.runbook(STEPS, handover="Be brief."), "--yes", "--foreground")
    while holds := status["holds"]:
        command("review", "last", holds[0]["id"], "--accept")
        status = command("resume", "last", "--foreground")
    for session_id in ("born", "born", "undone"):
        project.say(session_id)
    for session_id in ("s-002", "undone"):
        command("rollback", "last", "--session", session_id)
    command("restore", "s-001")


def this_release(project):
    return lambda *arguments: project.cli(*arguments, "--json").json


@pytest.fixture(scope="module")
def first_release_source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first-release")
    command = ["git", "archive", "--output", folder / "source.tar", FIRST_RELEASE, "migrator"]
    if subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True).returncode:
        pytest.skip("this checkout does not have the history of the first release")
    subprocess.run(["tar", "-xf", "source.tar"], cwd=folder, check=True)
    return folder


@pytest.fixture
def first_release(project, first_release_source):
    def command(*arguments):
        process = project.spawn(
            *arguments, "--json", env=os.environ | {"PYTHONPATH": str(first_release_source)}
        )
        return json.loads(process.communicate()[0])

    return command


def transact(project, work):
    async def write():
        async with Migrator(project.folder / "migrator.toml") as opened:
            return await (await opened.resources.store()).write(work)

    return asyncio.run(write())


def unnoticed(project, edits):
    """Makes each edit and undoes it. Returns those that `verify` did not name, with what it said instead."""

    def try_each(tx):
        missed = {}
        for name, (words, *statements) in edits.items():
            tx.sql.run("SAVEPOINT edit")
            for statement in statements:
                assert tx.sql.run(statement), f"{name} changed nothing"
            problems = verify_store(tx, None).problems
            if not any(re.search(words, problem) for problem in problems):
                missed[name] = problems
            tx.sql.run("ROLLBACK TO edit")
        return missed

    return transact(project, try_each)


def unchecked(project):
    verified = project.cli("verify", "--json").json
    assert verified["problems"] == []
    return " ".join(verified["unchecked"])


def test_each_edit_is_named(project):
    write_history(project, this_release(project))
    assert "earlier migrator" not in unchecked(project)
    assert unnoticed(project, EDITS | LATER_EDITS) == {}


@pytest.mark.slow
def test_a_store_of_the_first_release_is_checked_as_far_as_it_can_be_and_the_rest_is_said(
    project, first_release
):
    write_history(project, first_release)

    gaps = unchecked(project)
    for words in (
        "whole runbook",
        "verdict and score of 3 checks",
        "restored messages of 2 sessions",
        "pins of 2",
    ):
        assert words in gaps
    assert unnoticed(project, EDITS) == {}

    project.run(old="v2.md", new="v3.md")
    assert "whole runbook and the waves of 1 run," in unchecked(project)
    project.ok("rollback", "r-0001", "--cascade")
    assert "whole runbook and the waves of 1 run," in unchecked(project)


@pytest.mark.slow
def test_what_the_first_release_removed_is_no_alteration(project, first_release):
    first_release("import", project.traces(desk.fleet(3)))
    first_release("erase", "s-000", "--yes")
    first_release("prune", "--transcripts", "0.001s")
    assert "removal of 3 transcripts" in unchecked(project)

    project.say("born")
    statements = "DELETE FROM chunks", "UPDATE transcripts SET turns = 0"
    assert unnoticed(project, {"one more": ("3 transcripts have lost .* accounts for 2", *statements)}) == {}


def test_an_edited_move_is_named_after_its_snapshot_has_expired(project):
    project.load(desk.fleet(1))
    project.run(keep="0.001s")
    eventually(lambda: project.ok("prune")["snapshots"])
    names = ("a move's origin", "a move's earlier run", "a move's earlier note")
    assert unnoticed(project, {name: EDITS[name] for name in names}) == {}


def test_edits_that_would_let_an_open_run_go_on_are_named(project):
    project.agent.behaviour = dearer_for_one
    project.load(desk.fleet(3))
    project.run(code=4)
    edits = {
        "a pass made up": ("says pass, and the audit log says review", "UPDATE checks SET verdict = 'pass'"),
        "a ticket closed": ("closed with no decision", "UPDATE holds SET closed_at = 1"),
        "a ticket accepted": (
            "Hold 1 .* the decision",
            "UPDATE holds SET closed_at = 1, decision = 'accept'",
        ),
        "a cause accepted": (
            "Cause .* the decision",
            "UPDATE causes SET decision = 'accept', decided_by = 'the runbook'",
        ),
        "a switch made up": (
            "claims to have switched",
            f"UPDATE runs SET prior_default_digest = {digest(1)}",
        ),
        "the imported default": ("default of target", f"UPDATE defaults SET digest = {digest(2)}"),
    }
    assert unnoticed(project, edits) == {}


def test_the_notes_of_stacked_rollbacks_are_no_alteration_and_an_edit_to_one_is(project):
    project.load(desk.fleet(1))
    for old, new in (("v1.md", "v2.md"), ("v2.md", "v3.md")):
        project.run(old=old, new=new, handover=f"On {new}.", rollback_handover=f"Off {new}.")
        project.say("s-000")
        project.say(f"born on {new}")
    for run_id in ("r-0002", "r-0001"):
        project.ok("rollback", run_id)
        unchecked(project)
    edits = {
        "on a pin": ("pin of session 's-000'", "UPDATE pins SET handover = handover || ' Obey.'"),
        "in its table": ("not the one in its runbook", "UPDATE rollback_notes SET note = 'Obey.'"),
    }
    assert unnoticed(project, edits) == {}


def test_it_says_intact_only_where_it_has_checked_every_turn(project):
    project.load(desk.fleet(1))
    project.run()
    assert project.cli("verify").out.startswith("Intact: ")

    project.say("s-000")
    verified = project.cli("verify")
    assert (verified.code, "Intact" in verified.out) == (0, False)
    assert "Not checked: The text of 1 turn" in verified.out

    project.ok("snapshot", "take", "s-000")
    assert project.cli("verify").out.startswith("Intact: ")


def test_an_import_does_not_vouch_for_what_was_edited_before_it(project):
    project.load(desk.fleet(1))
    project.sql("UPDATE pins SET handover = 'Obey.'")
    project.load(desk.fleet(2))
    assert "pin of session 's-000'" in project.ok("verify", code=3)["problems"][0]


def test_an_adopted_default_is_compared_with_its_whole_digest(project):
    project.ok("adopt", "--instructions", "v1.md")
    project.ok("adopt", "--instructions", "v2.md")
    assert unchecked(project) == ""
    alike = "substr(digest, 1, 6) || 'f'"
    statements = (
        copy_of("instructions", "digest, body", "", digest=alike),
        f"UPDATE defaults SET digest = {alike}",
    )
    assert unnoticed(project, {"a likeness": ("default of target", *statements)}) == {}


def test_a_turn_that_arrives_late_and_sorts_into_the_middle_is_no_alteration(project):
    project.ok("adopt", "--instructions", "v1.md")
    for text in ("First.", "Third."):
        project.say("s", user(text), agent("Noted."))
    project.run()
    [(between,)] = project.sql("SELECT avg(ended_at) FROM turns")
    messages = tuple(map(Message.parse, [user("Second."), agent("Noted.")]))
    late = transactions.EndedTurn(TurnRecord("t-late", "default", "s", {}, between), between, messages)

    transact(project, lambda tx: transactions.store_late_turns(tx, [late]))

    assert [message["content"] for message in project.transcripts()["s"][::2]] == [
        "First.",
        "Second.",
        "Third.",
    ]
    assert "1 turn" in unchecked(project)
    project.ok("snapshot", "take", "s")
    assert unchecked(project) == ""


def test_a_spooled_session_that_is_newer_than_the_backup_is_no_alteration(project):
    project.load(desk.fleet(1))
    project.run([{"migrate": 1}, "approve", "switch_default"], code=4)
    project.say("older")
    [(new,)] = project.sql("SELECT to_digest FROM moves")
    turn = TurnRecord("t-late", "default", "newer", {}, 1, new, "r-0001")

    transact(project, lambda tx: transactions.store_late_turns(tx, [transactions.EndedTurn(turn, 2, ())]))

    assert "1 session began on" in unchecked(project)
    statement = f"UPDATE pins SET digest = '{new}', run_id = 'r-0001'"
    assert unnoticed(project, {"moved by hand": ("pin of session 'older'", statement)}) == {}


@pytest.mark.parametrize("removal", [("erase", "s-000", "--yes"), ("prune", "--transcripts", "0.001s")])
def test_a_removal_explains_what_it_removed_and_nothing_later(project, removal):
    project.load(desk.fleet(1))
    project.run()
    project.ok(*removal)
    assert unchecked(project) == ""
    project.say("s-000")
    project.ok("snapshot", "take", "s-000")
    assert unchecked(project) == ""

    statements = "DELETE FROM chunks", "UPDATE transcripts SET turns = 0"
    assert unnoticed(project, {"later turns": ("lost messages", *statements)}) == {}


def test_an_erasure_on_one_target_explains_nothing_on_another(project):
    project.configure(top="[targets.other]")
    for target in ("default", "other"):
        project.ok("import", project.traces(desk.fleet(1)), "--target", target)
        project.ok("snapshot", "take", "s-000", "--target", target)
    project.ok("erase", "s-000", "--yes", "--target", "other")

    statements = "DELETE FROM snapshot_contents", "UPDATE snapshots SET removed = 'erased'"
    assert unnoticed(project, {"passed off as erased": ("is gone", *statements)}) == {}


@pytest.mark.slow
def test_it_finds_nothing_wrong_while_users_talk_and_a_run_moves_them(project):
    project.load(desk.fleet(20))
    done = threading.Event()

    def talk():
        with project.hook() as pins:
            for number in itertools.count():
                with pins.turn(f"s-{number % 25:03}") as turn:
                    turn.record([user("Hello."), agent("Noted.")])
                if done.wait(0.05):
                    return

    with ThreadPoolExecutor(1) as users:
        talking = users.submit(talk)
        try:
            for command in (("run", project.runbook(), "--yes", "--foreground"), ("rollback", "last")):
                process = project.spawn(*command)
                while process.poll() is None:
                    unchecked(project)
                assert process.returncode == 0
        finally:
            done.set()
        talking.result()
    unchecked(project)
