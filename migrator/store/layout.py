"""The store's tables as a whole: which hold conversations, which the hook needs, and in what order they fill."""

CONTENT_TABLES = ("turn_contexts", "chunks", "snapshot_contents", "reports", "model_replies", "aftermaths")
# Each comes after those that it refers to. Leases and paces are of the moment, and are not carried over.
TABLES = (
    *("instructions", "defaults", "pins", "turns", "transcripts", "baselines"),
    *("runs", "migrations", "steps", "snapshots", "moves", "checks", "holds", "reverted_births"),
    *("suspects", "causes", "cause_examples", "check_details", "cause_rollbacks"),
    *("events", "audit_head", "seals", "operations", "outlets"),
    *CONTENT_TABLES,
)
HOOK_GRANTS = (
    "SELECT ON migrator_schema, instructions, defaults",
    "SELECT (id, status, switched_at, prior_default_digest, prior_default_run_id) ON runs",
    "SELECT, INSERT ON pins",
    "SELECT, INSERT, UPDATE ON turns, transcripts",
    "INSERT ON turn_contexts, chunks",
)
