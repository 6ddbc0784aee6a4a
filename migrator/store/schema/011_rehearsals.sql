-- A rehearsal changes no pin, so it may be open beside the run that owns its target.
-- The runs of earlier releases all owned theirs.
ALTER TABLE runs ADD COLUMN owns_target INTEGER NOT NULL DEFAULT 1;
DROP INDEX one_open_run_per_target;
CREATE UNIQUE INDEX one_open_run_per_target ON runs (target)
    WHERE owns_target = 1 AND status IN ('running', 'waiting', 'paused');

-- The sessions that `migrator copy` made, each with its original.
CREATE TABLE session_copies (
    target          TEXT NOT NULL,
    session_id      TEXT NOT NULL,
    original_target TEXT NOT NULL,
    original_id     TEXT NOT NULL,
    PRIMARY KEY (target, session_id)
);
CREATE INDEX copies_of_a_session ON session_copies (original_target, original_id);
