-- Nothing here holds conversation text or names a session. A hook does not use these tables.

-- The latest look at each comparison of a run's signals. `step` is the step that began the comparison.
-- `blocked_for` lists the signals whose harm has already blocked the run.
CREATE TABLE watch_results (
    run_id       TEXT NOT NULL REFERENCES runs,
    step         INTEGER NOT NULL,
    body         TEXT NOT NULL,
    next_look_at DOUBLE PRECISION NOT NULL,
    blocked_for  TEXT NOT NULL DEFAULT '[]',
    PRIMARY KEY (run_id, step)
);

-- The turns whose transcript a watch has read for refusals and tool errors.
CREATE TABLE derived_turns (
    turn_id TEXT PRIMARY KEY
);
