# docker compose up --scale worker=3 --scale serve=2
#
# With nothing set, this is a demo. Set DRIFTLINE_BOOTSTRAP and DRIFTLINE_INPUT, in the shell or in
# .env, and the same workers read your own topic instead. See docs/deploying.md.
name: driftline

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # which rotates

x-driftline: &driftline
  <<: *service
  build:
    context: .
    dockerfile: deploy/Dockerfile
  init: true
  read_only: true
  tmpfs: [/tmp]

# All of .env is passed on, so that a mistyped name in it gets a warning.
x-env-file: &env-file [{ path: .env, required: false }]

x-settings: &settings
  DRIFTLINE_BOOTSTRAP: ${DRIFTLINE_BOOTSTRAP:-kafka:19092}
  DRIFTLINE_NAME: ${DRIFTLINE_NAME:-driftline}
  # Options without a value are passed on from the shell too.
  DRIFTLINE_CONFIG:
  DRIFTLINE_GROUP:
  DRIFTLINE_PREDICTIONS_TOPIC:
  DRIFTLINE_DEAD_LETTER_TOPIC:
  DRIFTLINE_DRIFT_TOPIC:
  DRIFTLINE_UPDATES_TOPIC:
  DRIFTLINE_SNAPSHOTS_TOPIC:
  DRIFTLINE_REVIEW_TOPIC:
  DRIFTLINE_LABELS_TOPIC:
  DRIFTLINE_ACTIVITY_TOPIC:
  DRIFTLINE_CLIENT:
  DRIFTLINE_SECURITY_PROTOCOL:
  DRIFTLINE_SSL_CA_FILE:
  DRIFTLINE_SSL_CERT_FILE:
  DRIFTLINE_SSL_KEY_FILE:
  DRIFTLINE_SSL_KEY_PASSWORD:
  DRIFTLINE_SSL_KEY_PASSWORD_FILE:
  DRIFTLINE_SASL_MECHANISM:
  DRIFTLINE_SASL_USERNAME:
  DRIFTLINE_SASL_PASSWORD:
  DRIFTLINE_SASL_PASSWORD_FILE:
  DRIFTLINE_OAUTH_TOKEN_URL:
  DRIFTLINE_OAUTH_SCOPE:
  DRIFTLINE_OAUTH_EXTENSION:
  DRIFTLINE_AWS_REGION:
  DRIFTLINE_CLIENT_SETTING:
  DRIFTLINE_FIELD:
  DRIFTLINE_KEEP:
  DRIFTLINE_LOG_FORMAT:
  DRIFTLINE_LOG_LEVEL:
  # For the token server and for MSK. A path must be the container's, under /run/secrets.
  REQUESTS_CA_BUNDLE:
  AWS_ACCESS_KEY_ID:
  AWS_SECRET_ACCESS_KEY:
  AWS_SESSION_TOKEN:
  AWS_PROFILE:
  AWS_CONFIG_FILE:
  AWS_SHARED_CREDENTIALS_FILE:
  AWS_ROLE_ARN:
  AWS_ROLE_SESSION_NAME:
  AWS_WEB_IDENTITY_TOKEN_FILE:
  AWS_CONTAINER_CREDENTIALS_RELATIVE_URI:
  AWS_CONTAINER_CREDENTIALS_FULL_URI:
  AWS_CONTAINER_AUTHORIZATION_TOKEN:
  AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE:
  AWS_REGION:
  AWS_DEFAULT_REGION:
  AWS_CA_BUNDLE:
  AWS_ENDPOINT_URL_STS:
  AWS_EC2_METADATA_DISABLED:

services:
  worker:
    <<: *driftline
    command: [worker]
    stop_grace_period: 30s
    depends_on:
      kafka: { condition: service_healthy, required: false }
      feed: { condition: service_healthy, required: false }
    healthcheck: &readiness
      test: [CMD, probe, /readyz]
      interval: 10s
      start_period: 2m
    volumes:
      - /var/tmp # each replica's own disk space, for the late-label buffer
      - ./deploy/secrets:/run/secrets:ro
    env_file: *env-file
    environment:
      <<: *settings
      DRIFTLINE_METRICS_HOST: 0.0.0.0
      DRIFTLINE_METRICS_PORT: 9108 # where Prometheus asks
      DRIFTLINE_INPUT: ${DRIFTLINE_INPUT:-demo}
      # The options of `driftline worker` alone.
      DRIFTLINE_START:
      DRIFTLINE_SHADOW_OF:
      DRIFTLINE_LABEL_MAP:
      DRIFTLINE_LABELS_ARE:
      DRIFTLINE_ENVELOPE:
      DRIFTLINE_KEEP_HEADER:
      DRIFTLINE_SCHEMA_REGISTRY:
      DRIFTLINE_SCHEMA_REGISTRY_USERNAME:
      DRIFTLINE_SCHEMA_REGISTRY_PASSWORD:
      DRIFTLINE_SCHEMA_REGISTRY_PASSWORD_FILE:
      DRIFTLINE_SCHEMA_REGISTRY_CA_FILE:
      DRIFTLINE_SCHEMA_REGISTRY_CERT_FILE:
      DRIFTLINE_SCHEMA_REGISTRY_KEY_FILE:
      DRIFTLINE_MODEL:
      DRIFTLINE_SOLVER:
      DRIFTLINE_BETA:
      DRIFTLINE_RIDGE:
      DRIFTLINE_MAX_FPR:
      DRIFTLINE_BENIGN:
      DRIFTLINE_LABEL_WINDOW:
      DRIFTLINE_LABEL_CAPACITY:
      DRIFTLINE_LABELS:
      DRIFTLINE_AUDIT_RATE:
      DRIFTLINE_REVIEW_RATE:
      DRIFTLINE_HISTORY:
      DRIFTLINE_HISTORY_MB:
      DRIFTLINE_ENTITY:
      DRIFTLINE_TIME:
      DRIFTLINE_LABEL_BUFFER_MB:
      DRIFTLINE_SNAPSHOT_INTERVAL:
      DRIFTLINE_SESSION_TIMEOUT:

  serve:
    <<: *driftline
    command: [serve]
    stop_grace_period: 30s
    depends_on:
      worker: { condition: service_healthy } # which creates the pipeline
    healthcheck: *readiness
    ports: ["127.0.0.1:8080-8089:9108"] # one for each replica
    volumes:
      - ./deploy/secrets:/run/secrets:ro
    env_file: *env-file
    environment:
      <<: *settings
      DRIFTLINE_METRICS_PORT: 9108 # where the image's probe asks
      DRIFTLINE_HOST: 0.0.0.0
      DRIFTLINE_PORT: 9108
      # Only this machine and these services reach it. A token that is set is still required.
      DRIFTLINE_NO_AUTH: "true"
      # The options of `driftline serve` alone.
      DRIFTLINE_TOKEN:
      DRIFTLINE_TOKEN_FILE:
      DRIFTLINE_FORWARD:
      DRIFTLINE_ALLOW_HOST:

  console:
    <<: *driftline
    command: [console]
    stop_grace_period: 45s
    depends_on:
      worker: { condition: service_healthy }
    healthcheck: *readiness
    ports: ["127.0.0.1:8090:9108"] # 8080 to 8089 are the servers'
    volumes:
      - console:/var/tmp # the index and the accounts
      - ./deploy/secrets:/run/secrets:ro
    environment:
      <<: *settings
      DRIFTLINE_HOST: 0.0.0.0
      DRIFTLINE_PORT: 9108
      # Only this machine and these services reach it. Accounts or a provider still turn sign-in on.
      DRIFTLINE_NO_AUTH: "true"
      DRIFTLINE_ALLOW_HOST:
      DRIFTLINE_OIDC_ISSUER:
      DRIFTLINE_OIDC_CLIENT_ID:
      DRIFTLINE_OIDC_CLIENT_SECRET:
      DRIFTLINE_OIDC_CLIENT_SECRET_FILE:
      DRIFTLINE_INDEX_MB:
      DRIFTLINE_ENVELOPE:
      DRIFTLINE_SCHEMA_REGISTRY:
      DRIFTLINE_SCHEMA_REGISTRY_USERNAME:
      DRIFTLINE_SCHEMA_REGISTRY_PASSWORD:
      DRIFTLINE_SCHEMA_REGISTRY_PASSWORD_FILE:
      DRIFTLINE_SCHEMA_REGISTRY_CA_FILE:
      DRIFTLINE_SCHEMA_REGISTRY_CERT_FILE:
      DRIFTLINE_SCHEMA_REGISTRY_KEY_FILE:

  # Its broker and topic are fixed, so no setting can point it at yours.
  feed:
    <<: *driftline
    # The empty profile is the default one: this runs only while neither variable is set.
    profiles: &demo ["${DRIFTLINE_BOOTSTRAP:+off}${DRIFTLINE_INPUT:+off}"]
    command: >-
      send --demo --unlabelled --forever --rate 100
      --bootstrap kafka:19092 --topic demo --create-topic 6
    depends_on:
      kafka: { condition: service_healthy }
    healthcheck: # the topic exists, so the workers can start
      test:
        - CMD
        - python
        - -c
        - |
          from kafka import KafkaAdminClient
          assert "demo" in KafkaAdminClient(bootstrap_servers="kafka:19092").list_topics()
      interval: 10s
      start_period: 1m

  # Stands in for a team: it turns on audits and review, and labels what the model asks about.
  labeller:
    <<: *driftline
    profiles: *demo
    command: review --demo --bootstrap kafka:19092 --name ${DRIFTLINE_NAME:-driftline}
    depends_on:
      worker: { condition: service_healthy }
    healthcheck: { disable: true } # it has no port for the image's probe

  kafka:
    <<: *service
    profiles: ["${DRIFTLINE_BOOTSTRAP:+off}"]
    image: apache/kafka:4.3.0
    stop_grace_period: 30s
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 15s
      start_period: 2m
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: SERVICES://0.0.0.0:19092,HOST://0.0.0.0:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: SERVICES://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: SERVICES:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: SERVICES
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 1
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      # The feed never ends, and must not fill the disk. The model's topics set their own retention.
      KAFKA_LOG_RETENTION_HOURS: 24
      KAFKA_LOG_ROLL_HOURS: 1

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    <<: *service
    image: grafana/grafana:12.3.1
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/datasource.yml:/etc/grafana/provisioning/datasources/driftline.yml:ro
      - ./deploy/grafana/provider.yml:/etc/grafana/provisioning/dashboards/driftline.yml:ro
      - ./deploy/grafana/dashboard.json:/etc/grafana/dashboards/driftline.json:ro
    environment:
      # Anyone on this machine may look, and nobody can sign in: there is no password to forget.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/driftline.json

volumes:
  console:
  kafka:
  prometheus:
