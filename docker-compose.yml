# Temporal on PostgreSQL, its UI, an S3 store and one worker, for one machine:
#
#   export RESPAWN_TOKEN=$(openssl rand -hex 16) RESPAWN_URL=http://127.0.0.1:7280
#   GOOS=linux make build && docker compose up --build --wait
#
# Temporal and the store take no login here, so their ports are on loopback or not published at all.
name: respawn

x-health: &health
  interval: 5s
  timeout: 10s
  retries: 24

services:
  postgres:
    image: postgres:16.10-alpine
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: temporal
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      <<: *health
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, temporal]
    restart: unless-stopped

  # This job makes Temporal's databases, or brings them up to date, and ends.
  schema:
    image: &admin-tools temporalio/admin-tools:1.30.1
    environment:
      SQL_PLUGIN: postgres12
      SQL_HOST: postgres
      SQL_PORT: "5432"
      SQL_USER: temporal
      SQL_PASSWORD: temporal
    entrypoint: [sh, -ec]
    command:
      - |
        prepare() {
          temporal-sql-tool --database "$$1" create
          temporal-sql-tool --database "$$1" setup-schema --version 0.0
          temporal-sql-tool --database "$$1" update-schema --schema-dir "/etc/temporal/schema/postgresql/v12/$$2/versioned"
        }
        prepare temporal temporal
        prepare temporal_visibility visibility
    depends_on:
      postgres: {condition: service_healthy}

  temporal:
    image: temporalio/server:1.30.1
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: temporal
      BIND_ON_IP: 0.0.0.0
      # The server needs this file to exist, and the image has none.
      DYNAMIC_CONFIG_FILE_PATH: /dev/null
    ports: ["127.0.0.1:7233:7233"]
    depends_on:
      schema: {condition: service_completed_successfully}
    healthcheck:
      <<: *health
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
    restart: unless-stopped

  # This job makes the namespace if it is not there yet, and ends.
  namespace:
    image: *admin-tools
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    entrypoint: [sh, -c]
    command:
      - |
        for try in $$(seq 60); do
          temporal operator namespace describe --namespace default && exit 0
          temporal operator namespace create --namespace default --retention 720h
          sleep 2
        done
        exit 1
    depends_on:
      temporal: {condition: service_healthy}

  ui:
    image: temporalio/ui:2.42.1
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports: ["127.0.0.1:8233:8080"]
    depends_on:
      temporal: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO-, "http://127.0.0.1:8080/healthz"]
    restart: unless-stopped

  s3:
    image: chrislusf/seaweedfs:4.18
    command: [server, -s3, -dir=/data, -ip.bind=0.0.0.0]
    environment: &keys
      AWS_ACCESS_KEY_ID: respawn
      AWS_SECRET_ACCESS_KEY: ${RESPAWN_TOKEN:?choose a token}
    volumes: [bucket:/data]
    # The check makes the bucket if it is not there yet.
    healthcheck:
      <<: *health
      test: [CMD-SHELL, "printf 's3.bucket.create -name respawn\\ns3.bucket.list\\n' | weed shell | grep -q 'respawn.*size'"]
    restart: unless-stopped

  worker:
    build: .
    environment:
      <<: *keys
      TEMPORAL_ADDRESS: temporal:7233
      RESPAWN_TOKEN: ${RESPAWN_TOKEN:?choose a token}
      RESPAWN_HOST: compose
      RESPAWN_LISTEN: :7280
      RESPAWN_BUCKET: s3://respawn?endpoint=http://s3:8333&use_path_style=true&region=us-east-1&response_checksum_validation=when_required
      RESPAWN_TEMPORAL_UI: http://127.0.0.1:8233
      RESPAWN_REQUIRE_GATEWAY:
      ANTHROPIC_API_KEY:
      OPENAI_API_KEY:
      GEMINI_API_KEY:
    ports: ["127.0.0.1:7280:7280"]
    volumes:
      - /var/run/docker.sock:/var/run/docker.sock
      - worker:/var/lib/respawn
    depends_on:
      namespace: {condition: service_completed_successfully}
      s3: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, respawn, doctor]
    restart: unless-stopped

volumes:
  postgres:
  bucket:
  worker:
