# Needs POSTGRES_PASSWORD and TARE_BASE_URL, in the environment or in .env. See docs/deployment.md.
name: tare

x-tare: &tare
  build: .
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["data:/data"]
  depends_on:
    database:
      condition: service_healthy
  environment:
    TARE_DATABASE_URL: postgresql://tare@database/tare
    # Kept out of the URL, where some characters would need escaping.
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD to a long random value}
    TARE_BASE_URL: ${TARE_BASE_URL:?Set TARE_BASE_URL to the address that people will open}
    TARE_PROCESSES: ${TARE_PROCESSES:-2}
    # The proxy's requests arrive from Docker's own network.
    TARE_TRUSTED_PROXIES: 10.0.0.0/8,172.16.0.0/12,192.168.0.0/16
    TARE_IDLE_MINUTES:
    TARE_SMTP_HOST:
    TARE_SMTP_PORT:
    TARE_SMTP_USERNAME:
    TARE_SMTP_PASSWORD:
    TARE_SMTP_STARTTLS:
    TARE_MAIL_FROM:

services:
  web:
    <<: *tare
    command: [tare, serve, --no-worker]
    # Only the HTTPS proxy on this machine can reach it.
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 15s
      timeout: 10s
      start_period: 60s

  worker:
    <<: *tare
    command: [tare, worker]
    healthcheck:
      test: [CMD, tare, doctor, worker]
      interval: 60s
      timeout: 30s
      start_period: 60s

  database:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: tare
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD to a long random value}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, because the server that first sets the database up answers only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, tare]
      interval: 5s
      start_period: 60s

volumes:
  data:
  database:
