# Kafka, the five services, Prometheus and Grafana on one host. Every port is published on loopback only.
name: chartstream

x-environment: &environment
  CHARTSTREAM_BROKER: kafka:19092
  CHARTSTREAM_HOST: 0.0.0.0
  CHARTSTREAM_PORT: "8470"
  CHARTSTREAM_TOKEN_FILE: /run/secrets/token

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service: &service
  <<: *confined
  image: chartstream:0.1.0
  # The monitor's entry builds it. No registry has it, and one that did would hold a stranger's.
  pull_policy: never
  init: true
  environment: *environment
  secrets: [token]
  volumes: ["bundles:/var/lib/chartstream/bundles:ro"]
  depends_on: [kafka]
  mem_limit: 1g
  stop_grace_period: 30s
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8470/readyz')"]
    interval: 15s
    start_period: 2m

services:
  kafka:
    <<: *confined
    image: apache/kafka:4.4.0
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LISTENERS: HOST://:9092,SERVICES://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,SERVICES://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,SERVICES:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: SERVICES
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      # With no replica, a record must be on disk before it is acknowledged.
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: "1"
      KAFKA_LOG_MESSAGE_TIMESTAMP_TYPE: LogAppendTime
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"

  intake:
    <<: *service
    command: [serve, intake]
    environment:
      <<: *environment
      CHARTSTREAM_HTTP_PORT: "8471"
    ports: ["127.0.0.1:8471:8471"]

  featurizer:
    <<: *service
    command: [serve, featurizer]

  clusterer:
    <<: *service
    command: [serve, clusterer]

  tagger:
    <<: *service
    command: [serve, tagger]

  monitor:
    <<: *service
    build: {context: .., dockerfile: deploy/Dockerfile}
    pull_policy: build
    command: [serve, monitor]
    ports: ["127.0.0.1:8470:8470"]
    volumes: ["bundles:/var/lib/chartstream/bundles"]

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    secrets: [token]
    volumes:
      - ./prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.1
    ports: ["127.0.0.1:3000:3000"]
    secrets: [grafana_password]
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana_password
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/chartstream.json
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/chartstream.yml:ro
      - ./grafana/provider.yml:/etc/grafana/provisioning/dashboards/chartstream.yml:ro
      - ./grafana/chartstream.json:/etc/grafana/dashboards/chartstream.json:ro
      - grafana:/var/lib/grafana

secrets:
  token: {environment: CHARTSTREAM_TOKEN}
  grafana_password: {environment: GRAFANA_PASSWORD}

volumes:
  bundles:
  grafana:
  kafka:
  prometheus:
