-- Nothing here holds conversation text. A hook works without these tables.

-- One row, which spool files quote.
CREATE TABLE store_id (
    id TEXT PRIMARY KEY
);

-- The hook that served a turn. The first released hook adds no row.
CREATE TABLE turn_hooks (
    turn_id TEXT PRIMARY KEY,
    version INTEGER NOT NULL,
    host    TEXT NOT NULL
);

-- The watch step that took each live turn. By id, since a turn may reach the store long after it ended.
CREATE TABLE watched_turns (
    turn_id TEXT PRIMARY KEY,
    step    INTEGER NOT NULL
);
