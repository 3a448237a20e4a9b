# Put POSTGRES_PASSWORD and ASKTELL_TOKEN in a file named .env, then: docker compose up --detach
# docs/deploying.md explains the profiles.

x-image: &image
  build: .
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]

x-environment: &environment
  ASKTELL_DATABASE: postgresql://asktell@postgres/asktell
  PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
  ASKTELL_TOKEN: ${ASKTELL_TOKEN:?set ASKTELL_TOKEN in .env}
  ASKTELL_WORKERS: ${ASKTELL_WORKERS:-2}
  ASKTELL_DASK: ${ASKTELL_DASK:-}
  ASKTELL_DATA_FOLDER: /datasets
  TMPDIR: /data  # uploads wait here, and can be larger than memory

# Dask's workers open the files in /datasets for themselves.
x-volumes: &volumes ["data:/data", "${ASKTELL_DATASETS:-datasets}:/datasets:ro"]

x-server: &server
  <<: *image
  init: true
  environment: *environment
  ports: ["${ASKTELL_PUBLISH:-127.0.0.1:8000}:8000"]
  volumes: *volumes
  depends_on:
    postgres: {condition: service_healthy}

x-beside-the-server: &beside
  <<: *image
  volumes: *volumes
  healthcheck: {disable: true}

services:
  postgres:
    image: postgres:17-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: asktell
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=asktell]
      interval: 5s
      retries: 12

  asktell: *server

  # In place of the service above: docker compose up --detach asktell-gpu
  asktell-gpu:
    <<: *server
    profiles: [gpu]
    build:
      context: .
      args: {EXTRAS: "postgres,dask,cuda"}
    environment:
      <<: *environment
      ASKTELL_DEVICE: cuda
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}

  # Dask has no access control, so its ports are never published.
  dask-scheduler:
    <<: *beside
    profiles: [dask]
    command: [dask, scheduler, --no-dashboard]

  dask-worker:
    <<: *beside
    profiles: [dask]
    command: [dask, worker, "tcp://dask-scheduler:8786", --no-dashboard]
    depends_on: [dask-scheduler]

  example-worker:
    <<: *image
    profiles: [example]
    restart: "no"
    healthcheck: {disable: true}
    working_dir: /opt/asktell/examples/shell
    command: [asktell, run, jump.toml, --, ./jump.sh, "{gravity}", "{impulse}", "{fall_boost}"]
    environment:
      ASKTELL_URL: http://asktell:8000
      ASKTELL_TOKEN: ${ASKTELL_TOKEN:?set ASKTELL_TOKEN in .env}
    depends_on:
      asktell: {condition: service_healthy}

volumes:
  data:
  datasets:
  postgres:
