kafka:
  brokers: 127.0.0.1:9092
  group: shop-avro
  input: shop.avro.public.orders
  output: shop.avro.enriched

schema_registry:
  url: http://127.0.0.1:8081/apis/ccompat/v6   # Apicurio's address; Confluent's has no path

elasticsearch:
  url: http://127.0.0.1:9200

# The sink writes the fields of `after` as columns. A delete has no `after`, so it gains no values.
lookups:
  - name: customer
    index: shop-customers
    coordinates: /after/customer_id => id
    copy:
      - $.name => /after/customer
      - {from: $.credit, to: /after/credit, type: "decimal(19,2)"}
      - $.since => /after/since

  - name: rate                      # the rate that was valid when the order was placed
    index: shop-rates
    coordinates:
      - /after/currency => currency
      - {path: /after/placed_at, field: valid_from, op: lte}
      - {path: /after/placed_at, field: valid_to, op: gt, or_missing: true}
    copy:
      - {from: $.rate, to: /after/rate, type: "decimal(10,6)"}

output:
  set:
    - round(multiply(/after/amount, /after/rate), 2) => /after/amount_eur
    - format(/after/due_on, 'yyyy-MM') => /after/due_month
    - {from: /after/weight > 10, to: /after/is_heavy, when: /op != 'd'}
    - /after/placed_at => /after/rated_at
    - /after/weight => /after/billed_weight
