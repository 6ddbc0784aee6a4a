-- A runbook's `rollback_handover`. It has a table of its own because a rollback never reads the runbook.
CREATE TABLE rollback_notes (
    run_id TEXT PRIMARY KEY REFERENCES runs,
    note   TEXT NOT NULL
);
