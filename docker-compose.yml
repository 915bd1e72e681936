# campusgate on Airflow's Celery executor. docs/deployment.md explains each step:
#
#   make .env
#   docker compose build
#   docker compose up --detach --scale worker=2
name: campusgate

x-airflow: &airflow
  image: campusgate:local
  pull_policy: never  # `prepare` builds it, once for all.
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment: &environment
    CAMPUSGATE_HOME: /opt/campusgate/workspace
    CAMPUSGATE_POLICY: /opt/campusgate/include/policy.yml
    CAMPUSGATE_LEDGER: postgresql+psycopg://ledger:${LEDGER_DB_PASSWORD:?run make .env}@postgres/ledger
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg://airflow:${AIRFLOW_DB_PASSWORD:?run make .env}@postgres/airflow
    AIRFLOW__CELERY__RESULT_BACKEND: db+postgresql+psycopg://airflow:${AIRFLOW_DB_PASSWORD:?run make .env}@postgres/airflow
    AIRFLOW__CELERY__BROKER_URL: redis://:${REDIS_PASSWORD:?run make .env}@redis:6379/0
    AIRFLOW__CELERY__WORKER_CONCURRENCY: ${WORKER_CONCURRENCY:-2}
    AIRFLOW__CELERY__EXTRA_CELERY_CONFIG: '{"imports": ["campusgate.airflow.preload"]}'
    AIRFLOW__CORE__EXECUTOR: CeleryExecutor
    AIRFLOW__CORE__AUTH_MANAGER: airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager
    AIRFLOW__CORE__DAGS_FOLDER: /opt/campusgate/dags
    AIRFLOW__CORE__LOAD_EXAMPLES: "false"
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
    AIRFLOW__CORE__FERNET_KEY: ${FERNET_KEY:?run make .env}
    AIRFLOW__API__BASE_URL: ${BASE_URL:-http://localhost:8080}
    AIRFLOW__API__SECRET_KEY: ${API_SECRET_KEY:?run make .env}
    AIRFLOW__API_AUTH__JWT_SECRET: ${JWT_SECRET:?run make .env}
    AIRFLOW__SCHEDULER__ENABLE_HEALTH_CHECK: "true"
  volumes:
    - workspace:/opt/campusgate/workspace
    - outbox:/opt/campusgate/outbox
    - logs:/opt/campusgate/airflow/logs
    - ./dags:/opt/campusgate/dags:ro
    - ./include:/opt/campusgate/include:ro
    - ${EXPORTS:-sample}:/opt/campusgate/exports:ro
  depends_on: &prepared
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}
    prepare: {condition: service_completed_successfully}

x-health: &health
  interval: 30s
  timeout: 30s
  retries: 5
  start_period: 90s

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make .env}
      AIRFLOW_DB_PASSWORD: ${AIRFLOW_DB_PASSWORD:?run make .env}
      LEDGER_DB_PASSWORD: ${LEDGER_DB_PASSWORD:?run make .env}
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./docker/databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    healthcheck:
      <<: *health
      # Over TCP, which stays closed until the databases have been made.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, postgres]
      interval: 5s

  redis:
    image: redis:7.2
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --requirepass, "${REDIS_PASSWORD:?run make .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run make .env}
    volumes:
      - redis:/data
    healthcheck:
      <<: *health
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s

  prepare:
    <<: *airflow
    build:
      context: .
      args:
        TORCH_INDEX_URL: ${TORCH_INDEX_URL:-}
    restart: "no"
    command:
      - sh
      - -ec
      - |
        airflow db migrate
        airflow users create --username admin --firstname Airflow --lastname Admin --email admin@localhost \
          --role Admin --password "$$ADMIN_PASSWORD"
        airflow roles add-perms Viewer User --action can_read --resource Plugins
        campusgate init
        [ -z "$$EXPORTS" ] || exit 0
        # Invented students must never stand in for real exports by oversight.
        [ -z "$$(ls -A own-exports)" ] || { echo "./exports has files: set EXPORTS=./exports in .env"; exit 1; }
        [ -e exports/students.csv ] || campusgate sample exports
    environment:
      <<: *environment
      ADMIN_PASSWORD: ${ADMIN_PASSWORD:?run make .env}
      EXPORTS: ${EXPORTS:-}
    volumes:
      - workspace:/opt/campusgate/workspace
      - ./include:/opt/campusgate/include:ro
      - sample:/opt/campusgate/exports
      - ${EXPORTS:-./exports}:/opt/campusgate/own-exports:ro
    depends_on:
      postgres: {condition: service_healthy}

  api-server:
    <<: *airflow
    command: [airflow, api-server, --proxy-headers]
    environment:
      <<: *environment
      FORWARDED_ALLOW_IPS: "*"
    # On loopback alone: put a proxy with TLS in front of it.
    ports: ["127.0.0.1:${PORT:-8080}:8080"]
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, --silent, "http://localhost:8080/api/v2/version"]

  scheduler:
    <<: *airflow
    command: [airflow, scheduler]
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, --silent, "http://localhost:8974/health"]

  dag-processor:
    <<: *airflow
    command: [airflow, dag-processor]
    healthcheck:
      <<: *health
      test: [CMD, airflow, jobs, check, --job-type, DagProcessorJob, --local]

  triggerer:
    <<: *airflow
    command: [airflow, triggerer, --skip-serve-logs]
    healthcheck:
      <<: *health
      test: [CMD, airflow, jobs, check, --job-type, TriggererJob, --local]

  worker:
    <<: *airflow
    command: [airflow, celery, worker, --skip-serve-logs, --pid, /run/campusgate/worker.pid]
    # A restarted container must not find the last one's pid file.
    tmpfs: ["/run/campusgate:mode=1777"]
    stop_grace_period: 5m
    depends_on:
      <<: *prepared
      api-server: {condition: service_healthy}
    healthcheck:
      <<: *health
      test:
        - CMD-SHELL
        - celery --broker "$$AIRFLOW__CELERY__BROKER_URL" inspect ping --timeout 10 --destination "celery@$$(hostname)"

volumes:
  postgres:
  redis:
  workspace:
  outbox:
  sample:
  logs:
