"""Lists the tables that contain conversations, and all tables in the order in which a copy must fill them."""

CONTENT_TABLES = (
    *("turn_contexts", "turn_slots", "observations", "chunks", "search_index"),
    *("snapshot_contents", "snapshot_pieces", "reports", "model_replies", "aftermaths"),
)
SCRUBBED_TABLES = (*CONTENT_TABLES, "gateway_sessions", "transcript_ends")
"""Those, which an app's role cannot read, and the gateway's, which have open turns and hashes of messages."""
# Each comes after those that it refers to. `leases` and `paces` are short-lived, so a copy leaves them out.
TABLES = (
    *("instructions", "defaults", "pins", "turns", "transcripts", "baselines"),
    *("runs", "migrations", "steps", "snapshots", "moves", "checks", "holds", "reverted_births"),
    *("suspects", "causes", "cause_examples", "check_details", "cause_rollbacks"),
    *("rollback_notes", "store_id", "turn_hooks", "turn_reports", "failed_turns", "watched_turns"),
    *("attributes", "signals", "metric_readings"),
    *("watch_results", "derived_turns"),
    *("ramps", "ramp_draws", "rehearsals", "session_copies", "label_moves"),
    *("events", "audit_head", "seals", "operations", "outlets"),
    "piece_uses",
    *("run_instructions", "gateway_counts"),
    *SCRUBBED_TABLES,
)
