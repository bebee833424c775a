apiVersion: v2
name: inlay
description: Enriches Kafka records from Elasticsearch and OpenSearch
type: application
# `make dist` replaces both with the version in Cargo.toml.
version: 0.0.0
appVersion: dev
