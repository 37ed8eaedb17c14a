-- Bodies are JSON in TEXT: jsonb would refuse \u0000 and reorder keys.

CREATE TABLE settings (
    id   TEXT PRIMARY KEY,
    body TEXT NOT NULL
);

CREATE TABLE runs (
    id         TEXT PRIMARY KEY,
    created_ms BIGINT NOT NULL,
    status     TEXT NOT NULL,
    running    BIGINT NOT NULL,
    -- Each new owner raises the fence, which shuts out the writes of the one before.
    fence      BIGINT NOT NULL,
    lease_ms   BIGINT NOT NULL,
    -- What a user has asked of the owner, who may be another process.
    wish       TEXT
);

CREATE TABLE tasks (
    run      TEXT NOT NULL,
    id       TEXT NOT NULL,
    split    TEXT NOT NULL,
    position BIGINT NOT NULL,
    body     TEXT NOT NULL,
    PRIMARY KEY (run, id)
);

-- Pieces of harnesses. Each run has its own copy, so that pruning one cannot harm another.
CREATE TABLE blobs (
    id    TEXT NOT NULL,
    run   TEXT NOT NULL,
    bytes BYTEA NOT NULL,
    PRIMARY KEY (id, run)
);

-- Pieces of large messages. They may hold test tasks, so they are kept apart from harnesses.
CREATE TABLE parcels (
    run   TEXT NOT NULL,
    id    TEXT NOT NULL,
    bytes BYTEA NOT NULL,
    PRIMARY KEY (run, id)
);

-- Any run may use a trajectory; `payer` is the one that paid for it.
CREATE TABLE trajectories (
    id      TEXT PRIMARY KEY,
    payer   TEXT NOT NULL,
    task    TEXT NOT NULL,
    rollout TEXT NOT NULL,
    body    TEXT NOT NULL
);
CREATE INDEX trajectories_by_payer ON trajectories (payer);

CREATE TABLE scores (
    id         TEXT PRIMARY KEY,
    trajectory TEXT NOT NULL,
    body       TEXT NOT NULL
);
CREATE INDEX scores_by_trajectory ON scores (trajectory);

-- The rollouts that each run asked for, whoever paid for them.
CREATE TABLE run_rollouts (
    run   TEXT NOT NULL,
    id    TEXT NOT NULL,
    score TEXT NOT NULL,
    PRIMARY KEY (run, id)
);
CREATE INDEX run_rollouts_by_id ON run_rollouts (id);

-- Its one row is locked by whoever adds to run_rollouts, and by whoever deletes what that leaves out.
CREATE TABLE pruning_lock (turns BIGINT NOT NULL);
INSERT INTO pruning_lock VALUES (0);

-- The results of all other jobs.
CREATE TABLE results (
    id       TEXT PRIMARY KEY,
    run      TEXT NOT NULL,
    proposal BIGINT NOT NULL,
    body     TEXT NOT NULL
);
CREATE INDEX results_by_run ON results (run, proposal);

-- One row a call to a model or command. Until it is settled, its cost is its reservation.
CREATE TABLE calls (
    run           TEXT NOT NULL,
    ticket        TEXT NOT NULL,
    account       TEXT NOT NULL,
    nanodollars   BIGINT NOT NULL,
    input_tokens  BIGINT NOT NULL DEFAULT 0,
    output_tokens BIGINT NOT NULL DEFAULT 0,
    settled       BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (run, ticket)
);

-- All that a run's policy has observed, in order.
CREATE TABLE journal (
    run      TEXT NOT NULL,
    position BIGINT NOT NULL,
    body     TEXT NOT NULL,
    PRIMARY KEY (run, position)
);

CREATE TABLE final_tests (
    run    TEXT NOT NULL,
    number BIGINT NOT NULL,
    plan   TEXT NOT NULL,
    result TEXT,
    PRIMARY KEY (run, number)
);

-- How many final tests, of any run, have used each input.
CREATE TABLE openings (
    input TEXT PRIMARY KEY,
    times BIGINT NOT NULL
);

-- Its one row names the run that is counting openings for a new test.
CREATE TABLE opening_lock (
    run      TEXT NOT NULL,
    until_ms BIGINT NOT NULL
);
INSERT INTO opening_lock VALUES ('', 0);

-- The services that have lately said that they are there.
CREATE TABLE members (
    name    TEXT NOT NULL,
    role    TEXT NOT NULL,
    seen_ms BIGINT NOT NULL,
    body    TEXT NOT NULL,
    PRIMARY KEY (name, role)
);

CREATE TABLE set_aside (
    seen_ms BIGINT NOT NULL,
    body    TEXT NOT NULL
);

-- The optimizer and the gates read tasks, trajectories and scores through these alone.
CREATE VIEW train_tasks AS
SELECT run, position, body FROM tasks WHERE split = 'train';

CREATE VIEW train_trajectories AS
SELECT tasks.run, trajectories.id, tasks.body AS task, trajectories.body AS trajectory,
       scores.id AS score_id, scores.body AS score
FROM trajectories
JOIN tasks ON tasks.id = trajectories.task AND tasks.split = 'train'
JOIN scores ON scores.trajectory = trajectories.id;
