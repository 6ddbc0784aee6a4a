-- The label in a prompt source that a run has begun to move. A rollback moves it back from this row, without the runbook.
CREATE TABLE label_moves (
    run_id        TEXT PRIMARY KEY REFERENCES runs,
    reference     TEXT NOT NULL,
    address       TEXT NOT NULL,
    prompt        TEXT NOT NULL,
    label         TEXT NOT NULL,
    old_version   TEXT NOT NULL,
    new_version   TEXT NOT NULL,
    state         TEXT NOT NULL,
    problem       TEXT NOT NULL,
    writing_until DOUBLE PRECISION NOT NULL
);
