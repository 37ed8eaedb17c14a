-- Why each patch was asked for.
CREATE TABLE grounds (
    run    TEXT NOT NULL,
    id     TEXT NOT NULL,
    number BIGINT NOT NULL,
    body   TEXT NOT NULL,
    PRIMARY KEY (run, id)
);

-- The patches that a person was asked about. Any process may write the answer.
CREATE TABLE reviews (
    run      TEXT NOT NULL,
    id       TEXT NOT NULL,
    question TEXT NOT NULL,
    answer   TEXT,
    PRIMARY KEY (run, id)
);

-- A page of tasks finds its rollouts through these two, however many are stored.
CREATE INDEX tasks_in_order ON tasks (run, split, position, id);
CREATE INDEX trajectories_by_task ON trajectories (task);
