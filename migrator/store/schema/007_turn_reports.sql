-- What a hook adds to a turn when it ends. A hook works without these tables.

-- The turns that ended in an exception or were cancelled, and so may have stored no message.
CREATE TABLE failed_turns (
    turn_id TEXT PRIMARY KEY
);

-- No conversation text. `unhooked` is 1 from when a request lacks its pin until the target is next adopted.
CREATE TABLE turn_reports (
    turn_id    TEXT PRIMARY KEY,
    target     TEXT NOT NULL,
    session_id TEXT NOT NULL,
    at         DOUBLE PRECISION NOT NULL,
    host       TEXT NOT NULL,
    unhooked   INTEGER NOT NULL,
    body       TEXT NOT NULL
);
CREATE INDEX turn_reports_by_time ON turn_reports (target, at);
CREATE INDEX unhooked_turn_reports ON turn_reports (target, session_id) WHERE unhooked = 1;

-- Conversation content: the slots that were recovered from the app's own prompt, after `turn_contexts` was written.
CREATE TABLE turn_slots (
    turn_id TEXT PRIMARY KEY,
    body    TEXT NOT NULL
);

-- Conversation content: each distinct request that shadow mode saw in a session, without its messages.
CREATE TABLE observations (
    target     TEXT NOT NULL,
    session_id TEXT NOT NULL,
    digest     TEXT NOT NULL,
    at         DOUBLE PRECISION NOT NULL,
    body       TEXT NOT NULL,
    PRIMARY KEY (target, session_id, digest)
);
CREATE INDEX observations_by_time ON observations (target, at);
