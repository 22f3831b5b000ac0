BEGIN TRANSACTION;
CREATE TABLE answers (
    id INTEGER PRIMARY KEY,
    question TEXT NOT NULL,  -- What makes it the same question
    kind TEXT NOT NULL,
    context TEXT NOT NULL,   -- JSON: the columns that say what was asked
    answer TEXT,             -- NULL for a skip
    undone INTEGER NOT NULL DEFAULT 0,
    time TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ'))
);
INSERT INTO "answers" VALUES(1,'q1','rating','{"group": "007", "candidate": "x"}','4.0',0,'2027-01-02T13:20:46Z');
INSERT INTO "answers" VALUES(2,'q2','rating','{"group": "007", "candidate": "y"}','1.0',1,'2027-01-02T13:20:46Z');
CREATE UNIQUE INDEX once ON answers (question) WHERE NOT undone;
COMMIT;
PRAGMA application_id = 1667785074;
PRAGMA user_version = 1;
