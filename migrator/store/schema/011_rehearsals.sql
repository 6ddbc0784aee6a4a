-- The runs that change no pin, and so may be open beside the run that owns their target.
-- The runs of earlier releases all owned theirs.
CREATE TABLE rehearsals (
    run_id TEXT PRIMARY KEY REFERENCES runs
);

-- The sessions that `migrator copy` made, each with its original.
CREATE TABLE session_copies (
    target          TEXT NOT NULL,
    session_id      TEXT NOT NULL,
    original_target TEXT NOT NULL,
    original_id     TEXT NOT NULL,
    PRIMARY KEY (target, session_id)
);
CREATE INDEX copies_of_a_session ON session_copies (original_target, original_id);
