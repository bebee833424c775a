kafka:
  brokers: 127.0.0.1:9092
  group: inlay-orders
  input: orders
  output: orders.enriched
  unmatched: orders.unmatched
  dead_letter: orders.dead

elasticsearch:
  url: http://127.0.0.1:9200

lookups:
  - name: customer
    index: customers-*              # an index for each tenant
    coordinates:
      - concat('customers-', /tenant) => _index
      - /email => email
    copy:
      - $.id => /customer/id
      - $.name => /customer/name
      - {from: $.tier, to: /customer/tier, default: standard}
    wait_for: 5s                    # a new customer may be indexed just after their first order
    on_miss: unmatched

  - name: product
    index: products
    each: /items[*]                 # `./` is the line item, `/` the order
    coordinates:
      - ./sku => sku
    copy:
      - $.name => ./name

  - name: price
    index: prices
    each: /items[*]
    coordinates:                    # valid_from <= placed_at < valid_to, which the current price lacks
      - ./sku => sku
      - {path: /placed_at, field: valid_from, op: lte}
      - {path: /placed_at, field: valid_to, op: gt, or_missing: true}
    hits: only                      # overlapping prices are an error, not a guess
    copy:
      - $.price => ./price
    on_miss: unmatched

  - name: rate                      # what a euro is in the order's currency
    index: rates
    coordinates:
      - /currency => currency
    copy:
      - $.rate => /rate
    on_miss: unmatched

output:
  set:
    - {each: "/items[*]", from: "multiply(./quantity, ./price)", to: ./total}
    - from: sum(/items[*]/total)
      to: /total
      when:                         # only if there are lines, and each has a total
        - count(/items[*]) > 0
        - count(/items[*]/total) = count(/items[*])
    - round(multiply(/total, /rate), 2) => /charged
    - substring(/card, -5, -1) => /card_ending
  remove: /card                     # dead letters keep it, so guard orders.dead as you do orders
  key: /customer/id
  headers:
    customer-lookup: outcome('customer')
