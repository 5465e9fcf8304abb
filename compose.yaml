x-evalplatform: &evalplatform
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    database:
      condition: service_healthy
  environment:
    DATABASE_URL: postgres://evalplatform:${POSTGRES_PASSWORD:?see docs/deployment.md}@database/evalplatform
    EVALPLATFORM_SECRET_KEY: ${EVALPLATFORM_SECRET_KEY:?see docs/deployment.md}
    EVALPLATFORM_URL: ${EVALPLATFORM_URL:-}
    EVALPLATFORM_ALLOWED_PRIVATE_HOSTS: ${EVALPLATFORM_ALLOWED_PRIVATE_HOSTS:-}
    # The port is published on loopback only, so whatever reaches it is on this machine.
    EVALPLATFORM_TRUSTED_PROXY: "*"

services:
  web:
    <<: *evalplatform
    command: [serve, --host, 0.0.0.0, --no-worker]
    ports: ["127.0.0.1:8000:8000"]
  worker:
    <<: *evalplatform
    command: [worker]
  database:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: evalplatform
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see docs/deployment.md}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --username, evalplatform]
      interval: 5s

volumes:
  database:
