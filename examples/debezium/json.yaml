kafka:
  brokers: 127.0.0.1:9092
  group: shop-json
  input: shop.json.public.orders
  output: shop.json.enriched

elasticsearch:
  url: http://127.0.0.1:9200

# The sink writes the fields of `after` as columns. A delete has no `after`, so it gains no values.
lookups:
  - name: customer
    index: shop-customers
    coordinates: /payload/after/customer_id => id
    copy:
      - $.name => /payload/after/customer
      - {from: $.credit, to: /payload/after/credit, type: "decimal(19,2)"}
      - $.since => /payload/after/since

  - name: rate                      # the rate that was valid when the order was placed
    index: shop-rates
    coordinates:
      - /payload/after/currency => currency
      - {path: /payload/after/placed_at, field: valid_from, op: lte}
      - {path: /payload/after/placed_at, field: valid_to, op: gt, or_missing: true}
    copy:
      - {from: $.rate, to: /payload/after/rate, type: "decimal(10,6)"}

output:
  set:
    - round(multiply(/payload/after/amount, /payload/after/rate), 2) => /payload/after/amount_eur
    - format(/payload/after/due_on, 'yyyy-MM') => /payload/after/due_month
    - {from: /payload/after/weight > 10, to: /payload/after/is_heavy, when: /payload/op != 'd'}
    - /payload/after/placed_at => /payload/after/rated_at
    - /payload/after/weight => /payload/after/billed_weight
