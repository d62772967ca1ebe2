# One container:  docker compose up
# A cluster:      docker compose --profile cluster up proxy
# The cluster has no default secrets. Set BETALINE_API_KEYS, POSTGRES_PASSWORD and S3_SECRET: see docs/guides/scaling.md.

x-s3: &s3
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_REGION: us-east-1
  AWS_ACCESS_KEY_ID: betaline
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:-}

x-cluster: &cluster
  profiles: [cluster]
  networks: [private]
  restart: unless-stopped

x-with-extras: &with-extras
  <<: *cluster
  build:
    context: .
    args:
      EXTRAS: "[postgres,s3,dask]"

services:
  betaline:
    build: .
    user: ${MODELS_OWNER:-1000:1000}
    environment:
      BETALINE_API_KEYS: ${BETALINE_API_KEYS:-}
      BETALINE_ALLOW_NO_AUTH: "true" # the port is published on loopback alone
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["./models:/app/models"]
    stop_grace_period: 5m
    restart: unless-stopped

  proxy:
    <<: *cluster
    image: nginx:1.28-alpine
    networks: [default, private]
    ports: ["127.0.0.1:8080:8080"]
    configs:
      - source: proxy
        target: /etc/nginx/conf.d/default.conf
    depends_on:
      replica: {condition: service_healthy}

  replica:
    <<: *with-extras
    command: [betaline, serve]
    deploy: {replicas: 2}
    environment:
      <<: *s3
      BETALINE_API_KEYS: ${BETALINE_API_KEYS:-}
      BETALINE_DATABASE_URL: postgresql://betaline@postgres:5432/betaline
      PGPASSWORD: ${POSTGRES_PASSWORD:-}
      BETALINE_STORE: s3://betaline/store
      BETALINE_DASK_SCHEDULER: tcp://scheduler:8786
    stop_grace_period: 5m
    depends_on:
      postgres: {condition: service_healthy}
      s3: {condition: service_healthy}
      worker: {condition: service_started}

  scheduler:
    <<: *with-extras
    command: [dask, scheduler, --host, scheduler, --port, "8786", --no-dashboard, --dashboard-address, "127.0.0.1:0"]
    healthcheck: {disable: true}

  worker:
    <<: *with-extras
    command: [dask, worker, "tcp://scheduler:8786", --no-dashboard, --dashboard-address, "127.0.0.1:0"]
    deploy: {replicas: 2}
    environment: *s3
    healthcheck: {disable: true}
    depends_on: [scheduler]

  postgres:
    <<: *cluster
    image: postgres:15
    environment:
      POSTGRES_USER: betaline
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
    volumes: ["registry:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, betaline]
      interval: 5s
      start_period: 1m

  s3:
    <<: *cluster
    image: chrislusf/seaweedfs:4.18
    entrypoint: [sh, -c]
    # With no secret it would let anyone in. Its master, volume and filer ports stay inside the container.
    command:
      - >-
        : "$${AWS_SECRET_ACCESS_KEY:?Set S3_SECRET}";
        exec weed server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false
        -master.volumeSizeLimitMB=1024 -volume.max=0 -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0
    environment: *s3
    volumes: ["files:/data"]
    healthcheck: # also makes the bucket
      test:
        - CMD-SHELL
        - >-
          printf 's3.bucket.create -name betaline\n' | weed shell -master=127.0.0.1:9333;
          echo s3.bucket.list | weed shell -master=127.0.0.1:9333 | grep betaline
      interval: 10s
      start_period: 2m

configs:
  proxy:
    content: |
      resolver 127.0.0.11 valid=5s;
      server {
        listen 8080;
        client_max_body_size 0;
        location / {
          set $$replicas replica:8000;
          proxy_pass http://$$replicas;
          proxy_http_version 1.1;
          proxy_set_header Host $$http_host;
          proxy_request_buffering off;
          proxy_connect_timeout 3s;
          proxy_read_timeout 1h;
        }
      }

networks:
  private:
    internal: true # Dask runs whatever code it is sent

volumes:
  registry:
  files:
