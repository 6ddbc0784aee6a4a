-- What an import, a restore, an adoption or a removal left in the hook's tables. The audit log holds each batch's hash.
-- Nothing here holds conversation text, and the hook needs none of it.
CREATE TABLE seals (
    batch      BIGINT NOT NULL,
    kind       TEXT NOT NULL,
    target     TEXT NOT NULL,
    session_id TEXT NOT NULL,
    revision   BIGINT NOT NULL,
    value      TEXT NOT NULL,
    PRIMARY KEY (batch, kind, target, session_id, revision)
);
CREATE INDEX seals_of_session ON seals (target, session_id);
