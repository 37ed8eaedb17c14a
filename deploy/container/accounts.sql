-- For psql: the services' logins and their database. Safe to run again. The workers get their
-- rights from roles.sql, once there are tables.

-- A statement that fails would be logged with its password.
SET log_min_error_statement = panic;
\ir passwords.sql

SELECT format('CREATE ROLE %I LOGIN', name) FROM accounts WHERE to_regrole(name) IS NULL \gexec
SELECT format('ALTER ROLE %I PASSWORD %L', name, password) FROM accounts \gexec

SELECT 'CREATE DATABASE evolve OWNER evolve_coordinator'
WHERE NOT EXISTS (SELECT FROM pg_database WHERE datname = 'evolve') \gexec
