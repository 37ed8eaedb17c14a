-- A database role for each worker, with the least that it needs. The coordinator's user owns the
-- tables, and executors get no role. Run this after each migration, as compose.yaml does. Without
-- that, also give each role a password with \password.

DO $$
DECLARE name text;
BEGIN
    FOREACH name IN ARRAY ARRAY['evolve_evaluator', 'evolve_optimizer', 'evolve_gating'] LOOP
        BEGIN
            EXECUTE format('CREATE ROLE %I LOGIN', name);
        EXCEPTION WHEN duplicate_object OR unique_violation THEN
            NULL;
        END;
    END LOOP;
END $$;

GRANT SELECT ON settings TO evolve_evaluator, evolve_optimizer, evolve_gating;
GRANT INSERT ON results TO evolve_evaluator, evolve_optimizer, evolve_gating;

GRANT SELECT ON tasks, blobs, parcels, trajectories TO evolve_evaluator;
GRANT INSERT ON trajectories, scores TO evolve_evaluator;

GRANT SELECT ON blobs, train_tasks, train_trajectories TO evolve_optimizer, evolve_gating;
GRANT INSERT ON blobs TO evolve_optimizer;
