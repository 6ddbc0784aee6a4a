-- The long parts of snapshots, each stored once. `snapshot_contents` names them by hash. This is conversation text.
CREATE TABLE snapshot_pieces (
    hash TEXT PRIMARY KEY,
    body TEXT NOT NULL
);

-- Which sessions have a snapshot that needs a piece. A piece is deleted with its last row here.
CREATE TABLE piece_uses (
    target     TEXT NOT NULL,
    session_id TEXT NOT NULL,
    hash       TEXT NOT NULL,
    PRIMARY KEY (target, session_id, hash)
);
CREATE INDEX uses_of_piece ON piece_uses (hash);
