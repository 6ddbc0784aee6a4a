-- Times are seconds since 1970. JSON is stored as ASCII text.
-- Conversation text is only ever in the tables of the last section.

-- What the hook reads and writes.

CREATE TABLE instructions (
    digest TEXT PRIMARY KEY,
    body   TEXT NOT NULL
);

CREATE TABLE defaults (
    target TEXT PRIMARY KEY,
    digest TEXT NOT NULL REFERENCES instructions,
    run_id TEXT,
    epoch  BIGINT NOT NULL
);

CREATE TABLE pins (
    target     TEXT NOT NULL,
    session_id TEXT NOT NULL,
    digest     TEXT NOT NULL,
    run_id     TEXT,
    epoch      BIGINT NOT NULL,
    handover   TEXT NOT NULL,
    pinned_at  DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (target, session_id)
);
CREATE INDEX pins_by_age ON pins (target, pinned_at);

CREATE TABLE turns (
    id          TEXT PRIMARY KEY,
    target      TEXT NOT NULL,
    session_id  TEXT NOT NULL,
    digest      TEXT,
    run_id      TEXT,
    started_at  DOUBLE PRECISION NOT NULL,
    lease_until DOUBLE PRECISION NOT NULL,
    ended_at    DOUBLE PRECISION,
    resumed     INTEGER NOT NULL
);
CREATE INDEX turns_of_session ON turns (target, session_id, started_at);
CREATE INDEX turns_of_run ON turns (run_id, session_id) WHERE run_id IS NOT NULL;

CREATE TABLE transcripts (
    target     TEXT NOT NULL,
    session_id TEXT NOT NULL,
    revision   BIGINT NOT NULL,
    turns      BIGINT NOT NULL,
    waiting    INTEGER NOT NULL,
    active_at  DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (target, session_id)
);

-- How many turns a session had without the hook when its target was last adopted.
CREATE TABLE baselines (
    target     TEXT NOT NULL,
    session_id TEXT NOT NULL,
    unhooked   BIGINT NOT NULL,
    PRIMARY KEY (target, session_id)
);

-- Runs.

CREATE TABLE runs (
    id                   TEXT PRIMARY KEY,
    number               BIGINT NOT NULL UNIQUE,
    target               TEXT NOT NULL,
    status               TEXT NOT NULL,
    started_by           TEXT NOT NULL,
    started_at           DOUBLE PRECISION NOT NULL,
    step                 INTEGER NOT NULL DEFAULT 0,
    note                 TEXT NOT NULL DEFAULT '',
    ended_at             DOUBLE PRECISION,
    failed_gate          INTEGER NOT NULL DEFAULT 0,
    rollback_due         DOUBLE PRECISION,
    rollback_by          TEXT,
    prior_default_digest TEXT,
    prior_default_run_id TEXT,
    model_calls          BIGINT NOT NULL DEFAULT 0,
    input_tokens         BIGINT NOT NULL DEFAULT 0,
    output_tokens        BIGINT NOT NULL DEFAULT 0,
    cost                 DOUBLE PRECISION NOT NULL DEFAULT 0,
    allowances           INTEGER NOT NULL DEFAULT 1
);
CREATE UNIQUE INDEX one_open_run_per_target ON runs (target) WHERE status IN ('running', 'waiting', 'paused');

CREATE TABLE migrations (
    run_id TEXT PRIMARY KEY REFERENCES runs,
    body   TEXT NOT NULL
);

CREATE TABLE leases (
    run_id     TEXT PRIMARY KEY REFERENCES runs,
    driver     TEXT NOT NULL,
    host       TEXT NOT NULL,
    pid        BIGINT NOT NULL,
    renewed_at DOUBLE PRECISION NOT NULL,
    expires_at DOUBLE PRECISION NOT NULL
);

CREATE TABLE paces (
    model       TEXT PRIMARY KEY,
    next_call   DOUBLE PRECISION NOT NULL,
    tokens_paid DOUBLE PRECISION NOT NULL,
    gap         DOUBLE PRECISION NOT NULL,
    slowed_at   DOUBLE PRECISION NOT NULL
);

CREATE TABLE steps (
    run_id     TEXT NOT NULL REFERENCES runs,
    step       INTEGER NOT NULL,
    started_at DOUBLE PRECISION NOT NULL,
    ended_at   DOUBLE PRECISION,
    prepared   INTEGER NOT NULL DEFAULT 0,
    checkable  BIGINT NOT NULL DEFAULT 0,
    note       TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (run_id, step)
);

CREATE TABLE snapshots (
    id             TEXT PRIMARY KEY,
    target         TEXT NOT NULL,
    session_id     TEXT NOT NULL,
    run_id         TEXT REFERENCES runs,
    purpose        TEXT NOT NULL,
    taken_at       DOUBLE PRECISION NOT NULL,
    hash           TEXT NOT NULL,
    epoch          BIGINT NOT NULL,
    turns_begun    BIGINT NOT NULL,
    revision       TEXT NOT NULL,
    answered_turns BIGINT NOT NULL,
    validation     TEXT NOT NULL,
    score          DOUBLE PRECISION,
    removed        TEXT NOT NULL DEFAULT ''
);
CREATE INDEX snapshots_of_session ON snapshots (target, session_id, taken_at);

CREATE TABLE moves (
    run_id         TEXT NOT NULL REFERENCES runs,
    session_id     TEXT NOT NULL,
    position       BIGINT NOT NULL,
    step           INTEGER,
    from_digest    TEXT NOT NULL,
    to_digest      TEXT NOT NULL,
    turns          BIGINT NOT NULL,
    state          TEXT NOT NULL,
    reason         TEXT NOT NULL,
    snapshot_id    TEXT REFERENCES snapshots,
    prior_run_id   TEXT,
    prior_handover TEXT NOT NULL,
    retry_at       DOUBLE PRECISION NOT NULL,
    deferred_at    DOUBLE PRECISION,
    applied_at     DOUBLE PRECISION,
    PRIMARY KEY (run_id, session_id),
    CONSTRAINT moved_with_a_snapshot CHECK (snapshot_id IS NOT NULL OR state IN ('pending', 'skipped')),
    CONSTRAINT skipped_for_a_reason CHECK (reason <> '' OR state <> 'skipped')
);
CREATE UNIQUE INDEX moves_in_order ON moves (run_id, position);
CREATE INDEX moves_to_do ON moves (run_id, step, position) WHERE applied_at IS NULL AND state <> 'skipped';
CREATE INDEX moves_on_top_of ON moves (prior_run_id) WHERE prior_run_id IS NOT NULL;

CREATE TABLE checks (
    run_id     TEXT NOT NULL REFERENCES runs,
    step       INTEGER NOT NULL,
    session_id TEXT NOT NULL,
    kind       TEXT NOT NULL,
    attempt    INTEGER NOT NULL,
    verdict    TEXT,
    score      DOUBLE PRECISION,
    critical   INTEGER NOT NULL,
    turns      INTEGER NOT NULL,
    note       TEXT NOT NULL,
    removed    TEXT NOT NULL,
    PRIMARY KEY (run_id, session_id, step)
);
CREATE INDEX checks_to_do ON checks (run_id, step) WHERE verdict IS NULL;

CREATE TABLE holds (
    id         BIGINT PRIMARY KEY,
    run_id     TEXT NOT NULL REFERENCES runs,
    step       INTEGER NOT NULL,
    kind       TEXT NOT NULL,
    detail     TEXT NOT NULL,
    session_id TEXT,
    opened_at  DOUBLE PRECISION NOT NULL,
    lifts_at   DOUBLE PRECISION,
    closed_at  DOUBLE PRECISION,
    decision   TEXT,
    decided_by TEXT
);
CREATE INDEX holds_of_run ON holds (run_id, step, decision);
CREATE INDEX open_holds ON holds (run_id, kind) WHERE closed_at IS NULL;

-- Sessions that began on a run's default and were taken back by its rollback.
CREATE TABLE reverted_births (
    run_id     TEXT NOT NULL REFERENCES runs,
    session_id TEXT NOT NULL,
    PRIMARY KEY (run_id, session_id)
);

CREATE TABLE events (
    seq        BIGINT PRIMARY KEY,
    at         DOUBLE PRECISION NOT NULL,
    run_id     TEXT,
    session_id TEXT,
    kind       TEXT NOT NULL,
    actor      TEXT NOT NULL,
    detail     TEXT NOT NULL,
    reason     TEXT NOT NULL,
    hash       TEXT NOT NULL
);
CREATE INDEX events_of_run ON events (run_id, seq);

-- One row. Without it, records cut from the end of the log would leave no trace.
CREATE TABLE audit_head (
    seq  BIGINT NOT NULL,
    hash TEXT NOT NULL
);
INSERT INTO audit_head VALUES (0, '');

-- Each model call of a run, without its words.
CREATE TABLE operations (
    seq        BIGINT PRIMARY KEY,
    run_id     TEXT NOT NULL REFERENCES runs,
    session_id TEXT NOT NULL,
    body       TEXT NOT NULL
);
CREATE INDEX operations_of_run ON operations (run_id, seq);

-- How far each webhook or collector has got through the events or operations.
CREATE TABLE outlets (
    name       TEXT PRIMARY KEY,
    seq        BIGINT NOT NULL,
    busy_until DOUBLE PRECISION NOT NULL
);

-- Content, apart from the metadata so that it can be withheld or removed.

CREATE TABLE turn_contexts (
    turn_id TEXT PRIMARY KEY REFERENCES turns,
    body    TEXT NOT NULL,
    opening TEXT NOT NULL
);

-- A transcript is its chunks in order of `at`, then `revision`. Chunks are never changed.
CREATE TABLE chunks (
    target     TEXT NOT NULL,
    session_id TEXT NOT NULL,
    revision   BIGINT NOT NULL,
    at         DOUBLE PRECISION NOT NULL,
    turn_id    TEXT UNIQUE REFERENCES turns,
    record     TEXT NOT NULL,
    messages   TEXT NOT NULL,
    PRIMARY KEY (target, session_id, revision)
);

CREATE TABLE snapshot_contents (
    snapshot_id TEXT PRIMARY KEY REFERENCES snapshots,
    summary     TEXT,
    raw_output  TEXT NOT NULL,
    exact       TEXT NOT NULL
);

CREATE TABLE reports (
    run_id     TEXT NOT NULL REFERENCES runs,
    step       INTEGER NOT NULL,
    session_id TEXT NOT NULL,
    body       TEXT NOT NULL,
    inputs     TEXT NOT NULL,
    PRIMARY KEY (run_id, session_id, step)
);

CREATE TABLE model_replies (
    run_id     TEXT NOT NULL REFERENCES runs,
    session_id TEXT NOT NULL,
    call_key   TEXT NOT NULL,
    at         DOUBLE PRECISION NOT NULL,
    body       TEXT NOT NULL,
    PRIMARY KEY (run_id, session_id, call_key)
);

CREATE TABLE aftermaths (
    run_id     TEXT NOT NULL REFERENCES runs,
    session_id TEXT NOT NULL,
    body       TEXT NOT NULL,
    PRIMARY KEY (run_id, session_id)
);
