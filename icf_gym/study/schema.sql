-- Version 2. docs/formats.md describes it. A change needs a new version and a migration.
CREATE TABLE settings (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL  -- JSON
);
CREATE TABLE participants (
    participant INTEGER PRIMARY KEY AUTOINCREMENT,  -- never reused, even after a row is deleted by hand
    token_hash TEXT NOT NULL UNIQUE,
    arm TEXT NOT NULL,
    seed INTEGER NOT NULL,
    joined_at REAL NOT NULL,
    code TEXT NOT NULL UNIQUE,
    panel_id TEXT,
    withdrawn_at REAL
);
CREATE INDEX participants_by_time ON participants (joined_at);
CREATE TABLE shown (
    participant INTEGER NOT NULL REFERENCES participants,
    round INTEGER NOT NULL,
    position INTEGER NOT NULL,
    item TEXT NOT NULL,
    title TEXT NOT NULL,
    shown_at REAL NOT NULL,
    answer TEXT CHECK (answer IN ('liked', 'disliked', 'wanted', 'unwanted')),
    answered_at REAL,
    submitted_at REAL,
    PRIMARY KEY (participant, round, position),
    UNIQUE (participant, item)
);
