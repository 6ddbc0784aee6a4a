"""Makes sessions whose snapshots have pieces, and reads and edits stored snapshots with plain SQL."""

import re

from tests.support import desk


def stored_pieces(project):
    return dict(project.sql("SELECT hash, body FROM snapshot_pieces"))


def joined(layout, pieces):
    return re.sub("\x1f(.*?)\x1f", lambda found: pieces[found[1]], layout)


def exact_copies(project):
    """Returns the whole text of every exact copy."""
    pieces = stored_pieces(project)
    return [joined(layout, pieces) for (layout,) in project.sql("SELECT exact FROM snapshot_contents")]


def store_whole(project):
    """Rewrites every snapshot in one piece, as earlier releases stored them."""
    pieces = stored_pieces(project)
    for snapshot_id, exact, summary in project.sql(
        "SELECT snapshot_id, exact, summary FROM snapshot_contents"
    ):
        project.sql(
            "UPDATE snapshot_contents SET exact = ?, summary = ? WHERE snapshot_id = ?",
            *(joined(exact, pieces), summary and joined(summary, pieces), snapshot_id),
        )
    project.sql("DELETE FROM snapshot_pieces")
    project.sql("DELETE FROM piece_uses")


def long_text(word):
    """Returns a text that is long enough to be a piece, and has `word` all through it."""
    return " ".join(f"{word}-{number}" for number in range(150))


def long_fleet(size, prompt=desk.V1):
    """Returns sessions whose messages and summaries are long enough to be stored in pieces."""

    def messages(number):
        for turn in range(10):
            yield desk.user(long_text(f"s{number}t{turn}"))
            yield desk.agent("Noted.")

    return [desk.conversation(f"s-{number:03}", *messages(number), prompt=prompt) for number in range(size)]
