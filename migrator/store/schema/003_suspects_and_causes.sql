-- Nothing here holds conversation text, and the hook needs none of it.

-- A turn that a replay flagged, and how its confirming pairs have gone. Turn 0 is the whole session.
CREATE TABLE suspects (
    run_id     TEXT NOT NULL REFERENCES runs,
    session_id TEXT NOT NULL,
    step       INTEGER NOT NULL,
    attempt    INTEGER NOT NULL,
    turn       INTEGER NOT NULL,
    new_worse  INTEGER NOT NULL,
    old_worse  INTEGER NOT NULL,
    ties       INTEGER NOT NULL,
    causes     TEXT NOT NULL,
    firm_cause TEXT NOT NULL,
    confirmed  INTEGER NOT NULL,
    log_factor DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (run_id, session_id, step, attempt, turn)
);

CREATE TABLE causes (
    run_id       TEXT NOT NULL REFERENCES runs,
    id           TEXT NOT NULL,
    summary      TEXT NOT NULL,
    firm         INTEGER NOT NULL,
    explained_by TEXT,
    decision     TEXT,
    decided_by   TEXT,
    PRIMARY KEY (run_id, id)
);

CREATE TABLE cause_examples (
    run_id     TEXT NOT NULL,
    session_id TEXT NOT NULL,
    step       INTEGER NOT NULL,
    cause_id   TEXT NOT NULL,
    turn       INTEGER NOT NULL,
    PRIMARY KEY (run_id, session_id, step, cause_id),
    FOREIGN KEY (run_id, cause_id) REFERENCES causes
);

-- What a finished check says beyond its verdict. Checks from before this table have no row.
CREATE TABLE check_details (
    run_id     TEXT NOT NULL REFERENCES runs,
    session_id TEXT NOT NULL,
    step       INTEGER NOT NULL,
    assurance  TEXT,
    trend      INTEGER NOT NULL,
    by_chance  INTEGER NOT NULL,
    PRIMARY KEY (run_id, session_id, step)
);

-- Sessions that a firm cause rolled back, and that accepting it puts back.
CREATE TABLE cause_rollbacks (
    run_id     TEXT NOT NULL REFERENCES runs,
    session_id TEXT NOT NULL,
    PRIMARY KEY (run_id, session_id)
);
