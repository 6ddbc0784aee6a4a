-- A hook works without these tables. They hold no conversation text, but `erase` removes a session's rows.

-- Short facts about a session, such as its tenant, which choose a cohort. A value is as `attribute_text` writes it.
-- `set_at` is when it was last stated, so that a turn that arrives late cannot bring back an older value.
CREATE TABLE attributes (
    target     TEXT NOT NULL,
    session_id TEXT NOT NULL,
    name       TEXT NOT NULL,
    value      TEXT NOT NULL,
    set_at     DOUBLE PRECISION NOT NULL DEFAULT 0,
    PRIMARY KEY (target, session_id, name)
);

-- What users got. A turn's failure is in `failed_turns`, and its duration is in `turns`. True is 1, and false is 0.
-- A signal that was sent outside a turn has no `turn_id`, and is about the last turn that began before it.
CREATE TABLE signals (
    id         TEXT PRIMARY KEY,
    target     TEXT NOT NULL,
    session_id TEXT NOT NULL,
    turn_id    TEXT,
    name       TEXT NOT NULL,
    value      DOUBLE PRECISION NOT NULL,
    at         DOUBLE PRECISION NOT NULL
);
CREATE INDEX signals_of_session ON signals (target, session_id);
CREATE INDEX signals_by_name ON signals (target, name, at);
