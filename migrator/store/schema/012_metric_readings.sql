-- Each reading of a runbook's outside metrics. `value` is NULL if there was no evidence, and `problem` says why.
CREATE TABLE metric_readings (
    run_id     TEXT NOT NULL REFERENCES runs,
    metric     TEXT NOT NULL,
    number     BIGINT NOT NULL,
    step       INTEGER NOT NULL,
    at         DOUBLE PRECISION NOT NULL,
    verdict    TEXT NOT NULL,
    value      DOUBLE PRECISION,
    problem    TEXT NOT NULL,
    in_a_row   BIGINT NOT NULL,
    failures   BIGINT NOT NULL,
    after_wait INTEGER NOT NULL,
    PRIMARY KEY (run_id, metric, number)
);
