-- A signature of the words in each transcript, as of one revision. No hook knows of it, so a row may be behind or missing.
-- It has no text, but a guess can be tested against it, so it counts as conversation content.
CREATE TABLE search_index (
    target     TEXT NOT NULL,
    session_id TEXT NOT NULL,
    revision   BIGINT NOT NULL,
    signature  TEXT NOT NULL,
    PRIMARY KEY (target, session_id)
);
