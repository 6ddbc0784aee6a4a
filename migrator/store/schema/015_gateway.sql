-- What the replicas of `migrator gateway` share. No other hook uses these tables.

-- `state` is conversation content: the messages of a turn that is still open, and hashes of earlier ones.
-- `requests` lists those that await the model, which keep the session busy until `busy_until`.
-- `due_at` is when an open turn is to be recorded, if no request goes on with it.
CREATE TABLE gateway_sessions (
    target     TEXT NOT NULL,
    session_id TEXT NOT NULL,
    requests   TEXT NOT NULL DEFAULT '{}',
    busy_until DOUBLE PRECISION NOT NULL DEFAULT 0,
    due_at     DOUBLE PRECISION,
    state      TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (target, session_id)
);
CREATE INDEX gateway_sessions_due ON gateway_sessions (target, due_at) WHERE due_at IS NOT NULL;

-- How many requests had each outcome in an hour. `slot` is the hour of the day, so each row is used again a day later.
CREATE TABLE gateway_counts (
    target   TEXT NOT NULL,
    outcome  TEXT NOT NULL,
    slot     INTEGER NOT NULL,
    hour     BIGINT NOT NULL,
    requests BIGINT NOT NULL,
    PRIMARY KEY (target, outcome, slot)
);

-- The instructions that a run moves sessions from or to. The app may send either, even after a rollback.
CREATE TABLE run_instructions (
    run_id TEXT NOT NULL,
    digest TEXT NOT NULL,
    is_new INTEGER NOT NULL,
    PRIMARY KEY (run_id, digest)
);
INSERT INTO run_instructions (run_id, digest, is_new)
    SELECT run_id, digest, max(is_new) FROM (
        SELECT run_id, to_digest AS digest, 1 AS is_new FROM moves UNION SELECT run_id, from_digest, 0 FROM moves
    ) AS both_sides GROUP BY run_id, digest;
