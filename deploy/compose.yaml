# The flights demo for people who have Docker. It has no security, and keeps no data.
#
#   docker compose --file deploy/compose.yaml up --build
name: inlay

services:
  kafka:
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, localhost:9092, --list]
      interval: 10s
      retries: 30

  elasticsearch:
    image: elasticsearch:8.19.4
    environment:
      discovery.type: single-node
      xpack.security.enabled: "false"
      ES_JAVA_OPTS: -Xms512m -Xmx512m
    healthcheck:
      test: [CMD, curl, --fail, --silent, "localhost:9200/_cluster/health?wait_for_status=yellow"]
      interval: 5s
      retries: 60

  # The flights are plain JSON. Avro, Protobuf and JSON Schema records in the same topic need this registry.
  registry:
    image: apicurio/apicurio-registry-mem:2.3.1.Final

  load-topics:
    image: apache/kafka:4.4.0
    depends_on:
      kafka: {condition: service_healthy}
    volumes: ["../examples/flights:/flights:ro"]
    entrypoint: [bash, -euc]
    command:
      - |
        for topic in flights flights.enriched flights.dead; do
          /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9092 --create --if-not-exists --topic $$topic --partitions 4
        done
        /opt/kafka/bin/kafka-console-producer.sh --bootstrap-server kafka:9092 --topic flights </flights/flights.jsonl

  load-indices:
    image: elasticsearch:8.19.4
    depends_on:
      elasticsearch: {condition: service_healthy}
    volumes: ["../examples/flights:/flights:ro"]
    entrypoint: [bash, -euc]
    command:
      # Line numbers are the ids, so a second run adds nothing.
      - |
        for index in airlines airports planes; do
          sed = /flights/$$index.jsonl | sed 's/^[0-9]*$$/{"index":{"_id":"&"}}/' |
            curl --fail --silent --show-error --header 'Content-Type: application/x-ndjson' --data-binary @- \
              "elasticsearch:9200/$$index/_bulk?refresh=true&filter_path=errors"
        done

  inlay:
    build: {context: .., dockerfile: deploy/Dockerfile}
    depends_on:
      load-topics: {condition: service_completed_successfully}
      load-indices: {condition: service_completed_successfully}
      registry: {condition: service_started}
    volumes: ["../config.yaml:/etc/inlay/config.yaml:ro"]
    environment:
      INLAY__KAFKA__BROKERS: kafka:9092
      INLAY__ELASTICSEARCH__URL: http://elasticsearch:9200
      INLAY__SCHEMA_REGISTRY__URL: http://registry:8080/apis/ccompat/v6
    ports: ["127.0.0.1:9464:9464"]
    read_only: true
    stop_grace_period: 30s
