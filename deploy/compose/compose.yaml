# ./new-env.sh boundwatch.example.org admin@example.org && docker compose up --detach --build
name: boundwatch

x-broker: &broker redis://:${REDIS_PASSWORD:?run new-env.sh}@redis:6379/0

x-site: &site
  image: boundwatch-site
  pull_policy: build
  build: {context: ../.., dockerfile: deploy/images/site.Dockerfile}
  restart: unless-stopped
  env_file:
    - {path: site.env, required: false} # mail, single sign-on and other settings
  environment:
    BOUNDWATCH_URL: https://${BOUNDWATCH_HOST:?run new-env.sh}
    BOUNDWATCH_HOSTS: site
    BOUNDWATCH_PROXIES: "1"
    BOUNDWATCH_DATABASE_URL: postgres://boundwatch:${POSTGRES_PASSWORD:?run new-env.sh}@postgres:5432/boundwatch
    BOUNDWATCH_BROKER_URL: *broker
    BOUNDWATCH_SITE_BROKER_URL: redis://site-redis:6379/0
    BOUNDWATCH_SECRET_KEY: ${BOUNDWATCH_SECRET_KEY:?run new-env.sh}
    BOUNDWATCH_ENCRYPTION_KEY: ${BOUNDWATCH_ENCRYPTION_KEY:?run new-env.sh}
    BOUNDWATCH_WORKER_TOKEN: ${BOUNDWATCH_WORKER_TOKEN:?run new-env.sh}
  volumes: [site:/var/lib/boundwatch]
  cap_drop: [ALL]
  security_opt: [no-new-privileges]
  stop_grace_period: 30s
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}
    site-redis: {condition: service_started}

x-worker: &worker
  restart: unless-stopped
  environment:
    BOUNDWATCH_URL: http://site:8000
    BOUNDWATCH_BROKER_URL: *broker
    BOUNDWATCH_WORKER_TOKEN: ${BOUNDWATCH_WORKER_TOKEN:?run new-env.sh}
    BOUNDWATCH_QUEUES: ${BOUNDWATCH_QUEUES:-default}
  # Docker's own filters refuse the namespaces and the /proc that bubblewrap makes for each build.
  security_opt: [seccomp=unconfined, apparmor=unconfined, systempaths=unconfined, no-new-privileges]
  cap_drop: [ALL]
  pids_limit: 20000
  stop_grace_period: 30s
  networks: [workers]
  depends_on:
    site: {condition: service_healthy}

services:
  proxy:
    image: docker.io/library/caddy:2
    restart: unless-stopped
    ports: ["80:80", "443:443"]
    environment:
      BOUNDWATCH_HOST: ${BOUNDWATCH_HOST:?run new-env.sh}
      BOUNDWATCH_TLS: ${BOUNDWATCH_TLS:?run new-env.sh}
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - ./certificates:/certificates:ro
      - proxy:/data
    networks: [front]

  site:
    <<: *site
    command: [boundwatch, web, --host, 0.0.0.0, --port, "8000", --production]
    deploy: {replicas: "${WEB_REPLICAS:-2}"}
    networks: [front, database, workers]

  background:
    <<: *site
    command: [boundwatch, background, --production]
    deploy: {replicas: "${BACKGROUND_REPLICAS:-2}"}
    healthcheck: {disable: true} # the image's asks a web server
    networks: [database, workers]

  # The site's own tasks. No worker is on its network.
  site-redis:
    image: docker.io/library/redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""]
    networks: [database]

  postgres:
    image: docker.io/library/postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: boundwatch
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run new-env.sh}
    volumes: [postgres:/var/lib/postgresql/data]
    shm_size: 256m
    healthcheck:
      # Over TCP, since the server that sets up a new database listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, boundwatch]
      interval: 5s
      retries: 20
    networks: [database]

  redis:
    image: docker.io/library/redis:7
    restart: unless-stopped
    # It holds only wake-ups, which the site sends again, so nothing is saved.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?run new-env.sh}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run new-env.sh}
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 5s
      retries: 20
    networks: [workers]

  worker-cuda:
    <<: *worker
    profiles: [cuda]
    hostname: compose-cuda
    image: boundwatch-worker-cuda
    pull_policy: build
    build: {context: ../.., dockerfile: deploy/images/worker-cuda.Dockerfile}
    # It mounts a spare /proc, since NVIDIA's runtime covers part of the first, and then gives up all of these.
    entrypoint: [/opt/boundwatch/bin/start-worker.sh, tini, --]
    user: "0:10001"
    cap_add: [SYS_ADMIN, SETUID, SETGID, SETPCAP]
    command: [boundwatch, worker, --gpu, "0"]
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, device_ids: ["${NVIDIA_GPU:-0}"], capabilities: [gpu]}

  worker-rocm:
    <<: *worker
    profiles: [rocm]
    hostname: compose-rocm
    image: boundwatch-worker-rocm
    pull_policy: build
    build: {context: ../.., dockerfile: deploy/images/worker-rocm.Dockerfile}
    command: [boundwatch, worker, --gpu, "0"]
    devices: [/dev/kfd, "${AMD_GPU:-/dev/dri/renderD128}"]
    group_add: ["${RENDER_GROUP_ID:-video}"]

networks:
  front:
  workers:
  database: {internal: true}

volumes:
  proxy:
  site:
  postgres:
