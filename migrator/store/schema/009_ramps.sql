-- A hook works without these tables, and then gives every new session the default.

-- Which new sessions start on a run's instructions. A row never changes: the run's next row replaces it, and the
-- run's status says whether it is in force. `switch_default` adds one that is `lasting`, and outlives its run.
-- `cohort` is the runbook's `sessions` as JSON. `changes` is a JSON list of [old digest, its run, new digest].
CREATE TABLE ramps (
    run_id         TEXT NOT NULL REFERENCES runs,
    step           INTEGER NOT NULL,
    target         TEXT NOT NULL,
    percent        TEXT NOT NULL,
    salt           TEXT NOT NULL,
    lasting        INTEGER NOT NULL,
    since          DOUBLE PRECISION NOT NULL,
    closes_at      DOUBLE PRECISION,
    cohort         TEXT NOT NULL,
    default_digest TEXT,
    default_run_id TEXT,
    changes        TEXT NOT NULL,
    PRIMARY KEY (run_id, step)
);
CREATE INDEX ramps_of_target ON ramps (target);

-- Each new session that a ramp could have chosen, with the pin that it gets without that ramp.
-- A rollback gives that pin to the chosen. The others are the ramp's control group.
CREATE TABLE ramp_draws (
    run_id       TEXT NOT NULL,
    session_id   TEXT NOT NULL,
    step         INTEGER NOT NULL,
    chosen       INTEGER NOT NULL,
    prior_digest TEXT NOT NULL,
    prior_run_id TEXT,
    drawn_at     DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (run_id, session_id)
);
