"""The store's tables as a whole: which hold conversations, and in what order they fill."""

CONTENT_TABLES = ("turn_contexts", "chunks", "snapshot_contents", "reports", "model_replies", "aftermaths")
# Each comes after those that it refers to. Leases and paces are of the moment, and are not carried over.
TABLES = (
    *("instructions", "defaults", "pins", "turns", "transcripts", "baselines"),
    *("runs", "migrations", "steps", "snapshots", "moves", "checks", "holds", "reverted_births"),
    *("suspects", "causes", "cause_examples", "check_details", "cause_rollbacks"),
    *("rollback_notes", "store_id", "turn_hooks", "watched_turns"),
    *("events", "audit_head", "seals", "operations", "outlets"),
    *CONTENT_TABLES,
)
