# A whole cluster on one host: `docker compose up`. See docs/deploy.md, and deploy/env.example for
# every variable below.

x-unprivileged: &unprivileged
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  logging:
    driver: json-file
    options: {max-size: 20m, max-file: "5"}

x-health: &health
  interval: 5s
  timeout: 5s
  retries: 5
  start_period: 2m

x-service: &service
  <<: *unprivileged
  # `setup` builds it.
  image: &image ${EVOLVE_IMAGE:-harness-evolve:local}
  pull_policy: never
  environment:
    HARNESS_EVOLVE_LOG_FORMAT: ${HARNESS_EVOLVE_LOG_FORMAT:-json}
    OTEL_EXPORTER_OTLP_ENDPOINT: ${EVOLVE_TRACES:-http://jaeger:4318}
  networks: [default, database]
  # Long enough to finish the jobs in hand. An idle service stops at once.
  stop_grace_period: ${EVOLVE_DRAIN:-10m}

x-worker: &worker
  <<: *service
  # Older versions of Compose know no optional file, so .env names itself.
  env_file: ${EVOLVE_WORKER_ENV:-deploy/env.example}
  extra_hosts: ["host.docker.internal:host-gateway"]
  # A service is stopped before those that it names. Compose 1 does not follow that order through a
  # step that has exited, so each names all that it needs while it drains.
  depends_on:
    grants: {condition: service_completed_successfully}
    coordinator: {condition: service_started}

x-postgres: &postgres
  <<: *unprivileged
  image: postgres:17.9-bookworm
  user: postgres

# Runs one file as the superuser, who can log in through the server's socket alone.
x-sql: &sql
  <<: *postgres
  entrypoint: [psql, --quiet, --set, ON_ERROR_STOP=1]
  restart: "no"
  network_mode: none
  volumes: ["postgres-secrets:/secrets:ro", "postgres-socket:/var/run/postgresql"]
  # The image would leave an unnamed volume here.
  tmpfs: [/var/lib/postgresql/data]

services:
  coordinator:
    <<: *service
    command: serve coordinator --listen 0.0.0.0:7400 --jaeger ${EVOLVE_JAEGER_URL:-http://127.0.0.1:16686}
    ports: ["${EVOLVE_API_LISTEN:-127.0.0.1:7400}:7400"]
    volumes: ["coordinator-secrets:/secrets:ro"]
    depends_on:
      accounts: {condition: service_completed_successfully}
      postgres: {condition: service_healthy}
      nats: {condition: service_healthy}
      jaeger: {condition: service_started}

  executor:
    <<: *worker
    command: serve executor ${EVOLVE_WORKER_FLAGS:-}
    volumes: ["executor-secrets:/secrets:ro", "models:/models"]
    networks: [default]
    deploy:
      replicas: ${EVOLVE_EXECUTORS:-1}
    # Services stop in reverse order, and a draining executor hands its work to the evaluator.
    depends_on:
      evaluator: {condition: service_started}

  evaluator:
    <<: *worker
    command: serve evaluator ${EVOLVE_WORKER_FLAGS:-}
    volumes: ["evaluator-secrets:/secrets:ro", "models:/models"]

  optimizer:
    <<: *worker
    command: serve optimizer ${EVOLVE_WORKER_FLAGS:-}
    volumes: ["optimizer-secrets:/secrets:ro", "models:/models"]

  gating:
    <<: *worker
    command: serve gating ${EVOLVE_WORKER_FLAGS:-}
    volumes: ["gating-secrets:/secrets:ro", "models:/models"]

  postgres:
    <<: *postgres
    command: >-
      postgres -c hba_file=/secrets/pg_hba.conf
      -c ssl=on -c ssl_cert_file=/secrets/tls.crt -c ssl_key_file=/secrets/tls.key
    environment:
      POSTGRES_PASSWORD_FILE: /secrets/password
    volumes:
      - postgres-secrets:/secrets:ro
      - postgres-socket:/var/run/postgresql
      - postgres-data:/var/lib/postgresql/data
    networks: [database]
    stop_grace_period: 1m
    healthcheck:
      <<: *health
      # Over TCP, because the server that the image runs while it initialises has only a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=evolve_coordinator, --dbname=evolve]
    depends_on:
      setup: {condition: service_completed_successfully}

  nats:
    <<: *unprivileged
    image: nats:2.12.6-alpine
    user: "10001:10001"
    command: nats-server --config /secrets/nats.conf
    ports: ["${EVOLVE_NATS_LISTEN:-127.0.0.1:4222}:4222"]
    volumes: ["nats-secrets:/secrets:ro", "nats-data:/data"]
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -Y, "off", -O, /dev/null, "http://127.0.0.1:8222/healthz"]
    depends_on:
      setup: {condition: service_completed_successfully}

  jaeger:
    <<: *unprivileged
    image: jaegertracing/jaeger:2.19.0
    ports: ["${EVOLVE_JAEGER_LISTEN:-127.0.0.1:16686}:16686"]
    # It keeps traces in memory, and must not starve the runs.
    mem_limit: 2g
    tmpfs: [/tmp]
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -Y, "off", -O, /dev/null, "http://127.0.0.1:13133/status"]

  # The last three run at every `up`, and exit.

  # Makes the secrets. It is root so that it can give each file to its reader.
  setup:
    <<: *unprivileged
    image: *image
    pull_policy: never
    build:
      context: .
      dockerfile: deploy/Dockerfile
      args:
        # Unless it is set, the Dockerfile's default holds.
        RUST_IMAGE:
        APT_PACKAGES: ${EVOLVE_APT_PACKAGES:-}
        PIP_PACKAGES: ${EVOLVE_PIP_PACKAGES:-}
    entrypoint: [/opt/deploy/setup]
    environment:
      NATS_NAMES: ${EVOLVE_NATS_NAMES:-}
    user: root
    cap_add: [CHOWN]
    restart: "no"
    network_mode: none
    healthcheck: {disable: true}
    volumes:
      - authority:/authority
      - coordinator-secrets:/issued/coordinator
      - executor-secrets:/issued/executor
      - evaluator-secrets:/issued/evaluator
      - optimizer-secrets:/issued/optimizer
      - gating-secrets:/issued/gating
      - postgres-secrets:/issued/postgres
      - nats-secrets:/issued/nats
      - nats-data:/nats-data

  accounts:
    <<: *sql
    command: --file /secrets/accounts.sql
    depends_on:
      postgres: {condition: service_healthy}

  # The coordinator is healthy only once it has migrated the database.
  grants:
    <<: *sql
    command: --single-transaction --file /secrets/roles.sql evolve
    depends_on:
      coordinator: {condition: service_healthy}

networks:
  database:
    internal: true

volumes:
  postgres-data:
  postgres-socket:
  nats-data:
  models:
  authority:
  coordinator-secrets:
  executor-secrets:
  evaluator-secrets:
  optimizer-secrets:
  gating-secrets:
  postgres-secrets:
  nats-secrets:
