# A Redis Cluster, two instances behind one port, Prometheus and Grafana. See docs/monitoring.md.
name: seckill

x-admin-token: &admin-token ${SECKILL_ADMIN_TOKEN:-local-admin-token}

x-health-timing: &health-timing
  interval: 2s
  timeout: 2s
  retries: 45

x-redis: &redis
  image: &redis-image redis:8.2.2-alpine
  command: [redis-server, /etc/seckill/redis.conf]
  restart: unless-stopped
  healthcheck:
    <<: *health-timing
    test: [CMD-SHELL, redis-cli ping | grep -q PONG]

x-redis-conf: &redis-conf ./deploy/redis.conf:/etc/seckill/redis.conf:ro

x-instance: &instance
  build: .
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  environment:
    SECKILL_REDIS: &redis-urls redis://redis-1:6379,redis://redis-2:6379,redis://redis-3:6379
    SECKILL_ADMIN_TOKEN: *admin-token
    SECKILL_TRUST_USER_ID: "true"
    SECKILL_SIMULATE_WORK: ${SECKILL_SIMULATE_WORK:-0ms}
  depends_on:
    cluster: &completed {condition: service_completed_successfully}

services:
  # The servers remember each other by address, in their volumes. So each keeps its address from one
  # `up` to the next.
  redis-1:
    <<: *redis
    volumes: [*redis-conf, "redis-1:/data"]
    networks: {default: {ipv4_address: "${SECKILL_SUBNET:-10.213.7}.11"}}
  redis-2:
    <<: *redis
    volumes: [*redis-conf, "redis-2:/data"]
    networks: {default: {ipv4_address: "${SECKILL_SUBNET:-10.213.7}.12"}}
  redis-3:
    <<: *redis
    volumes: [*redis-conf, "redis-3:/data"]
    networks: {default: {ipv4_address: "${SECKILL_SUBNET:-10.213.7}.13"}}
  redis-4:
    <<: *redis
    volumes: [*redis-conf, "redis-4:/data"]
    networks: {default: {ipv4_address: "${SECKILL_SUBNET:-10.213.7}.14"}}
  redis-5:
    <<: *redis
    volumes: [*redis-conf, "redis-5:/data"]
    networks: {default: {ipv4_address: "${SECKILL_SUBNET:-10.213.7}.15"}}
  redis-6:
    <<: *redis
    volumes: [*redis-conf, "redis-6:/data"]
    networks: {default: {ipv4_address: "${SECKILL_SUBNET:-10.213.7}.16"}}

  cluster:
    image: *redis-image
    entrypoint: [sh, /etc/seckill/form-cluster.sh]
    command: ["redis-1:6379", "redis-2:6379", "redis-3:6379", "redis-4:6379", "redis-5:6379", "redis-6:6379"]
    volumes: ["./deploy/form-cluster.sh:/etc/seckill/form-cluster.sh:ro"]
    # The image declares /data as a volume, which would be left behind with no name.
    tmpfs: [/data]
    depends_on:
      redis-1: &healthy {condition: service_healthy}
      redis-2: *healthy
      redis-3: *healthy
      redis-4: *healthy
      redis-5: *healthy
      redis-6: *healthy

  seckill-1: *instance
  seckill-2: *instance

  balancer:
    image: haproxy:3.2.4-alpine
    command: [haproxy, -f, /etc/seckill/haproxy.cfg]
    restart: unless-stopped
    volumes: ["./deploy/haproxy.cfg:/etc/seckill/haproxy.cfg:ro"]
    ports: ["127.0.0.1:${SECKILL_PORT:-8080}:8080"]
    healthcheck:
      <<: *health-timing
      test: [CMD-SHELL, "wget -q -O /dev/null http://127.0.0.1:8080/readyz"]
    depends_on: {seckill-1: *healthy, seckill-2: *healthy}

  # Repeating it changes nothing, so a second `up` leaves the sale as it is.
  product:
    <<: *instance
    restart: "no"
    command: [product, create, "101", --stock, "100", --segments, "5"]
    environment:
      SECKILL_SERVER: http://balancer:8080
      SECKILL_ADMIN_TOKEN: *admin-token
    healthcheck: {disable: true}
    depends_on: {balancer: *healthy}

  prometheus:
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=2d
    restart: unless-stopped
    volumes:
      - ./deploy/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./grafana/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    configs: [{source: admin-token, target: /etc/prometheus/admin-token}]
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    healthcheck:
      <<: *health-timing
      # It is ready seconds before its first scrape, and would miss the start of k6's sale.
      test: [CMD-SHELL, "wget -q -O - http://127.0.0.1:9090/api/v1/targets | grep -q 'health.:.up'"]
    depends_on:
      seckill-1: *healthy
      seckill-2: *healthy
      # `up --wait` takes the end of a container for a failure, unless a lasting service waits for that end.
      product: *completed

  grafana:
    image: grafana/grafana:12.1.1
    restart: unless-stopped
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/sale.json
      GF_DASHBOARDS_MIN_REFRESH_INTERVAL: 1s
      # Escapes the quotes in a product's id.
      GF_FEATURE_TOGGLES_ENABLE: prometheusSpecialCharsInLabelValues
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
    volumes:
      - ./grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    healthcheck:
      <<: *health-timing
      test: [CMD-SHELL, "wget -q -O /dev/null http://127.0.0.1:3000/api/health"]
    depends_on: {prometheus: *healthy}

  postgres:
    profiles: [sink]
    image: postgres:17.6-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: shop
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-local-password}
    volumes: ["postgres:/var/lib/postgresql/data"]
    ports: ["127.0.0.1:${POSTGRES_PORT:-5432}:5432"]
    healthcheck:
      <<: *health-timing
      # Over TCP, since the server that first sets up the files listens on a socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, shop]

  sink:
    <<: *instance
    profiles: [sink]
    command: [sink]
    environment:
      SECKILL_REDIS: *redis-urls
      SECKILL_POSTGRES: postgres://shop:${POSTGRES_PASSWORD:-local-password}@postgres/shop
      SECKILL_METRICS_LISTEN: 0.0.0.0:8080
    healthcheck:
      <<: *health-timing
      # The image's own check asks for /readyz, which a sink does not have.
      test: [CMD, bash, /usr/local/bin/is-ready.sh, /healthz]
    depends_on:
      cluster: *completed
      postgres: *healthy

  k6:
    profiles: [load]
    image: grafana/k6:1.2.3
    command: [run, "/loadtest/${SCRIPT:-flash-sale.js}"]
    environment:
      BASE_URL: http://balancer:8080
      SECKILL_ADMIN_TOKEN: *admin-token
      K6_NO_USAGE_REPORT: "true"
    volumes: ["./loadtest:/loadtest:ro"]
    depends_on: {balancer: *healthy, prometheus: *healthy}

configs:
  # For Prometheus, since /metrics needs a token.
  admin-token: {content: *admin-token}

networks:
  default:
    ipam:
      config:
        - subnet: ${SECKILL_SUBNET:-10.213.7}.0/24
          # Other containers draw from here, so none takes a Redis server's address.
          ip_range: ${SECKILL_SUBNET:-10.213.7}.128/25

volumes:
  redis-1:
  redis-2:
  redis-3:
  redis-4:
  redis-5:
  redis-6:
  prometheus:
  postgres:
