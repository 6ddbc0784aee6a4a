"""Tests that snapshots share their content, and that each is still whole, checked and removable."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.exports.test_audit import on_disk
from tests.support import desk
from tests.support.promises import assert_promises_kept
from tests.support.stepper import SESSION, Stepper
from tests.support.stored_snapshots import exact_copies, long_fleet, long_text, stored_pieces

UNCHECKED = {"replay": {"sample": "0%"}}
PROMPT = long_text("prompt")
DAMAGE = {
    "missing": "DELETE FROM snapshot_pieces WHERE body LIKE ?",
    "altered": "UPDATE snapshot_pieces SET body = replace(body, '-7 ', '-8 ') WHERE body LIKE ?",
    "cut short": "UPDATE snapshot_pieces SET body = substr(body, 1, 600) WHERE body LIKE ?",
}
PIECES = {"messages": '[{"role"%', "prompt": '"prompt-%'}
IN_THE_SUMMARY = '["Turn 1:%'


@pytest.fixture
def fleet(project):
    project.write("v1.md", PROMPT)
    project.load(long_fleet(2, PROMPT))
    return project


@pytest.fixture
def stepper(fleet):
    with closing(Stepper(fleet)) as made:
        yield made.open()


def take(project, session_id=SESSION):
    return project.ok("snapshot", "take", session_id)["snapshot"]


def stored_size(project):
    layouts = project.sql("SELECT exact || summary FROM snapshot_contents")
    return sum(len(layout) for (layout,) in layouts) + sum(map(len, stored_pieces(project).values()))


def times_stored(project, text):
    return "".join(stored_pieces(project).values()).count(text)


def age(project, snapshot_id):
    project.sql("UPDATE snapshots SET taken_at = 1 WHERE id = ?", snapshot_id)


# Sharing


def test_the_prompt_is_stored_once_for_all_sessions_and_a_transcript_once_for_all_runs(fleet):
    fleet.run(**UNCHECKED)
    fleet.run(old="v2.md", new="v3.md", **UNCHECKED)

    assert len(exact_copies(fleet)) == 4
    assert times_stored(fleet, PROMPT) == times_stored(fleet, long_text("s0t3")) == 1
    assert_promises_kept(fleet)


def test_each_snapshot_of_a_busy_session_adds_about_its_new_turn(fleet):
    take(fleet)
    for number in range(10):
        before = stored_size(fleet)
        said = long_text(f"later{number}")
        fleet.say(SESSION, desk.user(said), desk.agent("Noted."))
        take(fleet)

        assert stored_size(fleet) - before < len(said) + 4000
        assert times_stored(fleet, said) == 1
    assert_promises_kept(fleet)


def test_a_snapshot_outlives_the_transcript_and_instructions_that_it_copied(fleet):
    take(fleet)
    take(fleet)
    messages = fleet.ok("show", SESSION)["messages"]
    fleet.sql("DELETE FROM chunks")
    fleet.sql("UPDATE instructions SET body = replace(body, 'prompt-', 'other-')")

    fleet.ok("restore", SESSION, "--out", "copy.json")

    copy = json.loads((fleet.folder / "copy.json").read_text())
    assert (copy["messages"], copy["instructions"]["prompt"]) == (messages, PROMPT)


# Damage


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
@pytest.mark.parametrize("piece", PIECES.values(), ids=PIECES)
def test_a_damaged_piece_stops_the_apply_and_the_next_snapshot_mends_it(fleet, stepper, damage, piece):
    move = stepper.begin([{"migrate": "100%"}]).ready()
    fleet.sql(damage, piece)

    stepper.apply(move)

    assert (stepper.prompt(), stepper.move().reason) == (PROMPT, "its stored snapshot is not valid")
    complaint = f"The exact copy in snapshot {move.snapshot_id} does not match its hash."
    assert fleet.ok("verify", code=3)["problems"] == [complaint]
    restored = fleet.cli("restore", SESSION)
    assert (restored.code, complaint in restored.err) == (3, True)

    assert stepper.migrate(SESSION).prompt() == desk.V2
    assert_promises_kept(fleet)


def test_sound_pieces_in_the_wrong_order_stop_the_apply(fleet, stepper):
    move = stepper.begin([{"migrate": "100%"}]).ready()
    [(layout,)] = fleet.sql("SELECT exact FROM snapshot_contents")
    parts = layout.split("\x1f")
    parts[1::2] = reversed(parts[1::2])
    fleet.sql("UPDATE snapshot_contents SET exact = ?", "\x1f".join(parts))

    stepper.apply(move)

    assert stepper.prompt() == PROMPT


def test_a_session_that_has_moved_on_from_a_damaged_piece_gets_a_sound_snapshot(fleet):
    take(fleet)
    fleet.sql(DAMAGE["altered"], PIECES["messages"])
    fleet.say(SESSION)

    take(fleet)

    restored = fleet.ok("restore", SESSION)["id"]
    assert fleet.ok("show", restored)["messages"] == fleet.ok("show", SESSION)["messages"]


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_summary_stops_the_apply_and_is_found_but_stops_no_restore(fleet, stepper, damage):
    move = stepper.begin([{"migrate": "100%"}]).ready()
    fleet.sql(damage, IN_THE_SUMMARY)

    stepper.apply(move)

    assert stepper.prompt() == PROMPT
    assert fleet.ok("verify", code=3)["problems"] == [
        f"A piece of the summary in snapshot {move.snapshot_id} is missing or altered."
    ]
    assert fleet.ok("restore", SESSION)["id"]


@pytest.mark.parametrize(
    ("edit", "complaint"),
    [
        ("DELETE FROM piece_uses WHERE hash = (SELECT min(hash) FROM piece_uses)", "The pieces recorded for"),
        ("INSERT INTO piece_uses SELECT target, 'other', hash FROM piece_uses", "session 'other'"),
        ("INSERT INTO snapshot_pieces VALUES ('0', 'Text that no erasure would reach.')", "has 1 piece"),
    ],
    ids=["a use deleted", "a use added", "a piece added"],
)
def test_verify_finds_an_edit_that_would_mislead_a_removal(fleet, edit, complaint):
    take(fleet)
    fleet.sql(edit)

    assert complaint in fleet.ok("verify", code=3)["problems"][0]


# Removal


def test_an_erasure_clears_the_files_of_a_sessions_pieces_and_leaves_those_of_others(fleet):
    twin = fleet.ok("restore", SESSION, "--snapshot", take(fleet))["id"]
    take(fleet, twin)
    fleet.say(SESSION, desk.user(long_text("Zx81Qw")), desk.agent("Noted."))
    take(fleet)
    fleet.sql("ANALYZE")
    assert times_stored(fleet, long_text("Zx81Qw")) == times_stored(fleet, long_text("s0t3")) == 1

    fleet.ok("erase", SESSION, "--yes")

    assert b"Zx81Qw" not in on_disk(fleet)
    assert fleet.ok("restore", twin, "--out", "twin.json")
    assert_promises_kept(fleet)

    fleet.ok("erase", twin, "--yes")

    assert b"s0t3" not in on_disk(fleet)
    assert stored_pieces(fleet) == {}


def test_an_erasure_reaches_the_pieces_of_a_snapshot_that_has_lost_its_layout(fleet):
    take(fleet)
    fleet.sql("DELETE FROM snapshot_contents")

    fleet.ok("erase", SESSION, "--yes")

    assert stored_pieces(fleet) == {}


def test_pruning_removes_what_only_the_expired_snapshot_had(fleet):
    kept = take(fleet)
    fleet.say(SESSION, desk.user(long_text("later")), desk.agent("Noted."))
    age(fleet, take(fleet))

    assert fleet.ok("prune")["snapshots"] == 1

    assert times_stored(fleet, "later-") == 0
    assert fleet.ok("restore", SESSION, "--snapshot", kept)["id"]
    assert_promises_kept(fleet)


def test_a_snapshot_is_whole_though_the_one_before_it_was_pruned_while_it_was_taken(fleet, stepper):
    age(fleet, take(fleet))
    captured = stepper.begin([{"migrate": "100%"}]).capture()
    fleet.ok("prune")
    assert stored_pieces(fleet) == {}

    stepper.apply(*stepper.store_snapshots(captured))

    assert stepper.prompt() == desk.V2
    assert_promises_kept(fleet)


def test_removals_that_race_the_storing_of_snapshots_take_nothing_that_those_need(fleet, stepper):
    """Two connections take and expire the snapshots of two sessions, which share the prompt's piece."""
    stepper.begin([{"migrate": "100%"}])

    def churn(session_id):
        with closing(Stepper(fleet)) as own:
            own.open()
            for _ in range(25):
                taken = own.capture(session_id)
                own.write(lambda tx, taken=taken: tx.snapshots.add(taken.snapshot, taken.content))
                assert own.read(lambda tx, taken=taken: tx.snapshots.intact([taken.snapshot.id]))
                own.write(lambda tx, taken=taken: tx.removals.expire_snapshots([taken.snapshot.id]))

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(churn, ["s-000", "s-001"]))

    assert stored_pieces(fleet) == {}


@pytest.mark.sqlite
def test_storing_and_erasing_look_up_pieces_and_snapshots_by_index(fleet, stepper):
    take(fleet)
    taken = stepper.begin([{"migrate": "100%"}]).capture()
    statements = []

    def store_and_erase(tx):
        tx.sql._open_file().set_trace_callback(statements.append)
        tx.snapshots.add(taken.snapshot, taken.content)
        tx.removals.erase("default", SESSION)

    stepper.write(store_and_erase)

    theirs = [statement for statement in statements if "snapshot" in statement or "piece" in statement]
    plans = [row[-1] for statement in theirs for row in fleet.sql(f"EXPLAIN QUERY PLAN {statement}")]
    assert any("uses_of_piece" in plan for plan in plans)
    assert [plan for plan in plans if plan.startswith("SCAN")] == []
