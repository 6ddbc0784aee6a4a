-- Hashes of the unanswered messages on which an imported transcript ended, as of one revision. The gateway reads them.
-- They have no text, but a guess can be tested against them, so they are erased with the transcript.
CREATE TABLE transcript_ends (
    target     TEXT NOT NULL,
    session_id TEXT NOT NULL,
    revision   BIGINT NOT NULL,
    hashes     TEXT NOT NULL,
    PRIMARY KEY (target, session_id)
);
