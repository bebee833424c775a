apiVersion: v2
name: inlay
description: Enriches Kafka records from Elasticsearch and OpenSearch
type: application
version: 0.1.0
appVersion: 0.1.0
