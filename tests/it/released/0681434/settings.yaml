kafka:
  brokers: [localhost:9092]
  group: orders
  input: [orders, returns]
  output: orders.enriched
  dead_letter: orders.dead
  unmatched: orders.unmatched
  instance: first
  delivery: exactly_once
  partitioning: same
  properties:
    security.protocol: sasl_ssl
    sasl.mechanisms: OAUTHBEARER
    sasl.oauthbearer.method: oidc
    sasl.oauthbearer.token.endpoint.url: https://localhost/token
    sasl.oauthbearer.client.id: inlay
    sasl.oauthbearer.client.secret: secret
    sasl.oauthbearer.scope: kafka
    sasl.oauthbearer.extensions: logicalCluster=main
    https.ca.location: probe
  consumer: {group.protocol: consumer, fetch.max.bytes: 2000000, auto.offset.reset: earliest}
  producer: {compression.codec: zstd, message.max.bytes: 2000000, acks: all}
elasticsearch:
  url: [http://localhost:9200, 'http://localhost:9201/prefix/']
  username: inlay
  password: '007'
  headers: {x-tenant: blue}
  timeout: 10s
  concurrency: 8
  max_lookups_per_second: 5000
  give_up_after: 10m
  fold: false
lookups:
  - name: price
    index: [prices, 'prices-*']
    each: /items[*][./qty > 0]
    when: ["not(isEmpty(./sku))", "kafkaHeader('audit') != 'no'"]
    coordinates:
      - toUpperCase(trim(./sku)) => sku
      - {path: /at, field: valid_from, op: lte, unit: s}
      - {path: /at, field: valid_to, op: gt, or_missing: true}
    filter: [{term: {live: true}}]
    sort: ['valid_from:desc']
    hits: 3
    copy:
      - $.price => ./prices
      - {from: $.currency, to: ./currency, default: EUR, required: false, overwrite: false}
    outcome: ./lookup
    on_miss: unmatched
    on_error: keep
    wait_for: 2s
    cache: {ttl: 5m, miss_ttl: 30s, max_size: 16MiB}
    source_fields: [price, currency]
    allow_unmapped: true
  - name: customer
    index: customers
    coordinates: coalesce(/customer/id, kafkaKey('/id')) => _id
    hits: only
    copy: $ => /
    on_miss: dead_letter
    preload: {refresh: 1h, max_size: 128MiB}
batch: {max_records: 500, max_size: 512KiB, linger: 20ms}
limits: {in_flight: 32MiB, record_size: 4MiB}
http: {listen: '0.0.0.0:9464'}
log: {level: debug, format: json}
